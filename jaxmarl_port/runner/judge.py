"""The evaluation by which --keep best chooses, where the curve's would give away the final one."""

from collections.abc import Callable
from typing import Any, Self, cast

import numpy as np

from jaxmarl_port.core.config import Config, list_trials
from jaxmarl_port.core.learner import Learner
from jaxmarl_port.options.keep import Keep
from jaxmarl_port.runner.devices import Layout
from jaxmarl_port.runner.evaluator import Evaluator
from jaxmarl_port.runner.seeds import Stream
from jaxmarl_port.runner.swept import evaluation_of, settings_of
from jaxmarl_port.tasks.held_out import MayHoldOut


class Judge:
    def __init__(
        self, config: Config, layout: Layout, params: Any, between_batches: Callable[[], None]
    ) -> None:
        learner = cast(Learner, config.make_learner(layout.split))
        self._n_episodes = config.eval_episodes
        self._evaluator = Evaluator(
            evaluation_of(learner, config, layout.split),
            layout,
            [trial.seed for trial in list_trials(config)],
            config.eval_batch,
            params,
            between_batches,
            settings_of(config),
        )

    @classmethod
    def if_needed(
        cls, config: Config, layout: Layout, params: Any, between_batches: Callable[[], None]
    ) -> Self | None:
        """Elsewhere the curve chooses, as its episodes are not those of the final score."""
        if Keep.read(config.keep).best and isinstance(config, MayHoldOut) and config.holds_out:
            return cls(config.for_choosing(), layout, params, between_batches)
        return None

    def returns(self, params: Any, update: int) -> np.ndarray:
        """[trials]"""
        scores = self._evaluator.score(params, self._n_episodes, Stream.CHOICE, update)
        return scores["eval_return"].mean
