"""Scores every seed, and does so in compiled programs for games on the device."""

import math
from collections import defaultdict
from collections.abc import Callable, Container
from concurrent.futures import Future
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.stages import Compiled, Lowered

from jaxmarl_port.core.config import Config
from jaxmarl_port.core.learner import Evaluation, Metrics
from jaxmarl_port.runner.compilation import compile_in_thread
from jaxmarl_port.runner.devices import Layout
from jaxmarl_port.runner.memory import BUSY_BYTES, working_bytes
from jaxmarl_port.runner.programs import trials_by_slot
from jaxmarl_port.runner.seeds import PER_GAME, PER_SEED, Stream, evaluation_key, over_seeds
from jaxmarl_port.runner.swept import Settings
from jaxmarl_port.runner.transfer import fetch, place
from jaxmarl_port.tasks.agents import is_of_some_episodes
from jaxmarl_port.xla.trees import take

_LEAST_WIDENING = 16  # of a batch, for a program of its own


class Score(NamedTuple):
    mean: np.ndarray  # [seeds]
    standard_error: np.ndarray  # [seeds] of the mean over episodes; NaN for a single episode

    @staticmethod
    @np.errstate(all="ignore")  # a seed may overflow before it turns NaN
    def sums(name: str, values: np.ndarray, so_far: np.ndarray) -> np.ndarray:
        """Of the powers 0 to 2 of a metric's `values`, [seeds, episodes]: [3, seeds]."""
        counts = ~(np.isnan(values) & is_of_some_episodes(name))
        return so_far + np.array([(values**n).sum(axis=1, where=counts) for n in range(3)])

    @classmethod
    @np.errstate(all="ignore")
    def from_sums(cls, sums: np.ndarray) -> "Score":
        count, (mean, mean_square) = sums[0], sums[1:] / sums[0]
        variance = np.maximum(mean_square - mean**2, 0.0)
        return cls(mean, np.where(count > 1, np.sqrt(variance / (count - 1)), np.nan))


class Evaluator(Protocol):
    names: list[str]  # of the metrics, as far as they are known before any is scored

    def get_ready(self, final_episodes: int) -> None:
        """Returns once it can score the curve without compiling."""

    def score(
        self, params: Any, n_episodes: int, stream: Stream, update: int, failed: Container[int]
    ) -> dict[str, Score]:
        """Each metric's mean over the first `n_episodes` of `stream` at `update`.

        The scores of the trials that have `failed`, by their indices, mean nothing.
        """


class DeviceEvaluator:
    """Plays any number of episodes, in batches. Its programs compile in threads."""

    def __init__(
        self,
        evaluation: Evaluation,
        config: Config,
        layout: Layout,
        params: Any,
        between_batches: Callable[[], None],
    ) -> None:
        """`params`, each leaf [slots, ...], gives the shapes to compile for."""
        self._layout, self._evaluation = layout, evaluation
        self._between_batches = between_batches
        self._trials = place(trials_by_slot(config, layout), layout)
        self._batch_size = math.ceil(config.eval_batch / layout.split.count) * layout.split.count

        self._preparing: Future[Compiled] | None = None
        self._prepared_shapes = params
        if prepare := evaluation.prepare:

            def prepare_evaluation(params: Any, setting: Settings) -> Any:
                return prepare(params, **setting)

            program = over_seeds(prepare_evaluation, layout, (PER_SEED,) * 2, PER_SEED)
            lowered = program.lower(params, self._trials[1])
            self._preparing, self._prepared_shapes = self._compile(lowered), lowered.out_info

        lowered = self._lower_play(self._batch_size)
        self.names: list[str] = list(lowered.out_info)
        self._playing = {self._batch_size: self._compile(lowered)}  # by the size of a batch

    def get_ready(self, final_episodes: int) -> None:
        for compiling in filter(None, (self._preparing, self._playing[self._batch_size])):
            compiling.result()
        self._expect(final_episodes)

    def score(
        self, params: Any, n_episodes: int, stream: Stream, update: int, failed: Container[int]
    ) -> dict[str, Score]:
        """The final stream also has the scores that need no sampling, if there are any."""
        size = self._expect(n_episodes) if stream == Stream.FINAL else self._batch_size
        prepared = self._preparing.result()(params, self._trials[1]) if self._preparing else params
        play_batch = self._playing[size].result()
        moments: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((3, self._layout.n_seeds)))
        for first in range(0, n_episodes, size):
            self._between_batches()
            batch = self._per_slot(stream, update, first, n_episodes)
            played = fetch(play_batch(prepared, *self._trials, batch), self._layout)
            for name, padded in played.items():
                values = np.asarray(padded, float)[: self._layout.n_seeds, : n_episodes - first]
                moments[name] = Score.sums(name, values, so_far=moments[name])
        sampled = {name: Score.from_sums(sums) for name, sums in moments.items()}
        return sampled | (self._exact_scores(prepared) if stream == Stream.FINAL else {})

    def _expect(self, n_episodes: int) -> int:
        """Begins to compile for a final score of so many episodes. Returns its batches' size.

        A CPU is fastest on batches that fit its cache. An accelerator takes as many episodes at
        once as keep it busy, if that saves enough calls to pay for another program.
        """
        size, n_batches = self._batch_size, math.ceil(n_episodes / self._batch_size)
        if self._layout.vmaps_seeds:
            room = BUSY_BYTES // max(working_bytes(self._playing[size].result()), 1)
            n_calls = math.ceil(n_batches / max(min(self._layout.processes.all_gather(room)), 1))
            if n_batches >= _LEAST_WIDENING * n_calls:
                size *= math.ceil(n_batches / n_calls)
        if size not in self._playing:
            self._playing[size] = self._compile(self._lower_play(size))
        return size

    def _lower_play(self, size: int) -> Lowered:
        def play_batch(prepared: Any, seed: Array, setting: Settings, batch: Array) -> Metrics:
            stream, update, first, n_episodes = batch
            key = evaluation_key(seed, stream, update)
            # The last batch repeats the last episode, so no learner sees a number out of range.
            episodes = jnp.minimum(first + self._layout.split.indices(size), n_episodes - 1)
            return self._evaluation.evaluate(prepared, key, episodes, **setting)

        program = over_seeds(play_batch, self._layout, (PER_SEED,) * 4, PER_GAME)
        return program.lower(self._prepared_shapes, *self._trials, self._per_slot(0, 0, 0, 0))

    def _compile(self, lowered: Lowered) -> "Future[Compiled]":
        return compile_in_thread(lowered, self._layout.on_cpu, self._layout.processes.count)

    def _exact_scores(self, prepared: Any) -> dict[str, Score]:
        if (score_exactly := self._evaluation.score_exactly) is None:
            return {}
        leaves, structure = jax.tree.flatten(prepared)
        on_host = fetch({str(index): leaf for index, leaf in enumerate(leaves)}, self._layout)
        prepared, by_seed = jax.tree.unflatten(structure, on_host.values()), []
        for index in range(self._layout.n_seeds):
            self._between_batches()
            by_seed.append(score_exactly(take(prepared, index)))
        no_error = np.zeros(self._layout.n_seeds)
        return {name: Score(np.array([s[name] for s in by_seed]), no_error) for name in by_seed[0]}

    def _per_slot(self, *numbers: int) -> Array:
        return place(np.tile(np.array(numbers, np.int32), (self._layout.n_slots, 1)), self._layout)
