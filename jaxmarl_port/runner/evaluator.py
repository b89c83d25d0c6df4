"""The compiled programs that score every seed."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_port.core.agent_returns import part_agents
from jaxmarl_port.core.config import Config, list_seeds, list_trials
from jaxmarl_port.core.learner import Evaluation, Metrics
from jaxmarl_port.runner.devices import Layout
from jaxmarl_port.runner.programs import per_slot
from jaxmarl_port.runner.seeds import (
    PER_GAME,
    PER_SEED,
    Stream,
    evaluation_key,
    of_slot,
    over_seeds,
)
from jaxmarl_port.runner.swept import Settings
from jaxmarl_port.runner.transfer import fetch, place


class Score(NamedTuple):
    mean: np.ndarray  # [seeds]
    standard_error: np.ndarray  # [seeds] of the mean over episodes; NaN for a single episode

    @staticmethod
    @np.errstate(all="ignore")  # a seed may overflow before it turns NaN
    def sums(values: np.ndarray, so_far: np.ndarray) -> np.ndarray:
        """Of `values`, [seeds, episodes], and of their squares: [2, seeds]."""
        return so_far + np.array([values.sum(axis=1), np.square(values).sum(axis=1)])

    @classmethod
    @np.errstate(all="ignore")
    def from_sums(cls, sums: np.ndarray, count: int) -> "Score":
        mean, mean_square = sums / count
        variance = np.maximum(mean_square - mean**2, 0.0)
        return cls(mean, np.sqrt(variance / (count - 1)) if count > 1 else np.nan * mean)


class Evaluator:
    """Plays any number of episodes, in batches of one size."""

    def __init__(
        self,
        evaluation: Evaluation,
        layout: Layout,
        seeds: list[int],
        batch_size: int,
        params: Any,
        between_batches: Callable[[], None] = lambda: None,
        settings: Settings | None = None,
    ) -> None:
        """`params`, each leaf [slots, ...], gives the shapes to compile for."""
        self._layout, self._score_exactly = layout, evaluation.score_exactly
        self._between_batches = between_batches
        self._trials = place(per_slot(layout, seeds, settings or {}), layout)
        self._batch_size = math.ceil(batch_size / layout.split.count) * layout.split.count

        self._prepare: Callable[[Any, Settings], Any] = lambda params, setting: params
        if prepare := evaluation.prepare:

            def prepare_evaluation(params: Any, setting: Settings) -> Any:
                return prepare(params, **setting)

            program = over_seeds(prepare_evaluation, layout, (PER_SEED,) * 2, PER_SEED)
            self._prepare = program.lower(params, self._trials[1]).compile()
        prepared = self._prepare(params, self._trials[1])

        def play_batch(prepared: Any, seed: Array, setting: Settings, batch: Array) -> Metrics:
            stream, update, first, n_episodes = batch
            key = evaluation_key(seed, stream, update)
            # The last batch repeats the last episode, so no learner sees a number out of range.
            episodes = jnp.minimum(first + layout.split.indices(self._batch_size), n_episodes - 1)
            return evaluation.evaluate(prepared, key, episodes, **setting)

        program = over_seeds(play_batch, layout, (PER_SEED,) * 4, PER_GAME)
        lowered = program.lower(prepared, *self._trials, self._per_slot(0, 0, 0, 0))
        self.names: list[str] = list(lowered.out_info)
        self._play_batch = lowered.compile()

    def score(
        self, params: Any, n_episodes: int, stream: Stream, update: int = 0
    ) -> dict[str, Score]:
        """Each metric's mean over the first `n_episodes` of `stream` at `update`.

        The final stream also has the scores that need no sampling, if there are any.
        """
        prepared = self._prepare(params, self._trials[1])
        moments = {name: np.zeros((2, self._layout.n_seeds)) for name in self.names}
        for first in range(0, n_episodes, self._batch_size):
            self._between_batches()
            batch = self._per_slot(stream, update, first, n_episodes)
            played = fetch(self._play_batch(prepared, *self._trials, batch), self._layout)
            for name, padded in played.items():
                values = np.asarray(padded, float)[: self._layout.n_seeds, : n_episodes - first]
                moments[name] = Score.sums(values, so_far=moments[name])
        sampled = {name: Score.from_sums(sums, n_episodes) for name, sums in moments.items()}
        return sampled | (self._exact_scores(prepared) if stream == Stream.FINAL else {})

    def _exact_scores(self, prepared: Any) -> dict[str, Score]:
        if self._score_exactly is None:
            return {}
        leaves, structure = jax.tree.flatten(prepared)
        on_host = fetch({str(index): leaf for index, leaf in enumerate(leaves)}, self._layout)
        prepared, by_seed = jax.tree.unflatten(structure, on_host.values()), []
        for index in range(self._layout.n_seeds):
            self._between_batches()
            by_seed.append(self._score_exactly(of_slot(prepared, index)))
        no_error = np.zeros(self._layout.n_seeds)
        return {name: Score(np.array([s[name] for s in by_seed]), no_error) for name in by_seed[0]}

    def _per_slot(self, *numbers: int) -> Array:
        return place(np.tile(np.array(numbers, np.int32), (self._layout.n_slots, 1)), self._layout)


def trials_as_json(config: Config) -> dict[str, Any]:
    """The summary's `seeds`, and a sweep's `settings`."""
    return {"seeds": list_seeds(config)} | (
        {"settings": config.sweep.labels} if config.sweep else {}
    )


def scores_as_json(
    scores: dict[str, Score], config: Config, failed: dict[int, int]
) -> dict[str, Any]:
    """The summary's `final`, `standard_error` and `failed`. A lost seed's values are null.

    The agents' own returns are left out if they are equal.
    """

    def by_seed(values: np.ndarray) -> list[float | None]:
        return [
            float(value) if index not in failed and np.isfinite(value) else None
            for index, value in enumerate(values)
        ]

    trials = list_trials(config)
    team, agents = part_agents(scores)
    do_differ = len({tuple(by_seed(score.mean)) for score in agents.values()}) > 1
    scores = team | agents if do_differ else team
    return {
        "final": {name: by_seed(score.mean) for name, score in scores.items()},
        "standard_error": {name: by_seed(score.standard_error) for name, score in scores.items()},
        "failed": [trials[i].as_json() | {"update": update} for i, update in failed.items()],
    }
