"""The scores that a learner can give without sampling."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxmarl_port.core.config import Config
from jaxmarl_port.core.learner import Split
from jaxmarl_port.runner.compilation import lean_tracing, quick_compiling
from jaxmarl_port.runner.devices import Layout
from jaxmarl_port.runner.evaluator import Score
from jaxmarl_port.runner.seeds import of_slot
from jaxmarl_port.runner.swept import SweptLearner, settings_of
from jaxmarl_port.runner.transfer import fetch


def exact_scorer(
    learner: Any, config: Config, layout: Layout, between_seeds: Callable[[], None] = lambda: None
) -> Callable[[Any], dict[str, Score]]:
    """A function of all seeds' parameters, each leaf [slots, ...]. Most learners have no scores."""
    scoring = learner.exact_scoring() if hasattr(learner, "exact_scoring") else None
    if scoring is None:
        return lambda params: {}
    settings = settings_of(config)
    prepare = jax.jit(
        SweptLearner(config, Split(), settings).prepare_exact_scoring
        if settings
        else scoring.prepare
    )

    def score(params: Any) -> dict[str, Score]:
        leaves, structure = jax.tree.flatten(params)
        whole = fetch({str(index): leaf for index, leaf in enumerate(leaves)}, layout)
        params, by_seed = jax.tree.unflatten(structure, whole.values()), []
        for index in range(layout.n_seeds):
            between_seeds()
            with lean_tracing(), quick_compiling():
                own = prepare(of_slot(params, index), **of_slot(settings, index))
            by_seed.append(scoring.score(own))
        no_error = np.zeros(layout.n_seeds)
        return {name: Score(np.array([s[name] for s in by_seed]), no_error) for name in by_seed[0]}

    return score
