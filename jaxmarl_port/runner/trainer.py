"""The compiled programs that start and advance every seed."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_port.core.learner import Learner, Metrics
from jaxmarl_port.runner.devices import Layout
from jaxmarl_port.runner.seeds import PER_GAME, PER_SEED, Stream, over_seeds, shardings, stream_key
from jaxmarl_port.storage.trees import NamedArrays, from_named_arrays, to_named_arrays


class SeedRun(NamedTuple):
    """A seed between updates. Outside the programs, each leaf has a leading axis of slots."""

    state: Any  # the learner's, without its games
    games: Any  # [B, ...] or None
    update: Any  # [] updates done
    failed: Any  # [] bool: the last update gave NaN
    totals: Any  # by metric, [2]: its sum and its count since the last evaluation


_SPECS = SeedRun(PER_SEED, PER_GAME, PER_SEED, PER_SEED, PER_SEED)


class Trainer:
    """Owns the seeds' states on the devices. Each program is compiled once, on construction."""

    def __init__(self, learner: Learner, layout: Layout, seeds: list[int], eval_every: int) -> None:
        self._learner = learner
        self._update = jax.jit(learner.update)  # so that both programs share one trace
        self._layout = layout
        self._eval_every = eval_every
        self._seeds = layout.pad(np.array(seeds, np.uint32))
        start = over_seeds(self._start_seed, layout, (PER_SEED,), _SPECS).lower(self._seeds)
        advance = over_seeds(
            self._advance_seed, layout, (_SPECS, PER_SEED), _SPECS, donate_argnums=0
        ).lower(start.out_info, np.zeros(layout.n_slots, np.int32))
        self._advance = advance.compile()
        self._runs: SeedRun = start.compile()(self._seeds)

    @property
    def params(self) -> Any:
        """Each leaf is [slots, ...]."""
        return self._runs.state.params

    def advance(self, until: int) -> None:
        """Trains every seed up to update `until`. Padding and failed seeds stand still."""
        is_seed = np.arange(self._layout.n_slots) < self._layout.n_seeds
        targets = np.where(is_seed, until, 0).astype(np.int32)
        self._runs = jax.block_until_ready(self._advance(self._runs, targets))

    def failures(self) -> dict[int, int]:
        """The update at which each lost seed turned NaN."""
        failed, update = jax.device_get((self._runs.failed, self._runs.update))
        lost = np.flatnonzero(failed[: self._layout.n_seeds])
        return {int(self._seeds[index]): int(update[index]) for index in lost}

    def mean_metrics(self) -> dict[str, np.ndarray]:
        """The learner's metrics since the last evaluation, each [slots]."""
        totals = jax.device_get(self._runs.totals)
        with np.errstate(invalid="ignore"):
            return {name: total[:, 0] / total[:, 1] for name, total in totals.items()}

    def snapshot(self) -> NamedArrays:
        """Each array is [seeds, ...], so that any layout can restore it."""
        arrays = to_named_arrays(self._runs)
        return {name: array[: self._layout.n_seeds] for name, array in arrays.items()}

    def restore(self, arrays: NamedArrays) -> None:
        template = jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct((self._layout.n_seeds, *leaf.shape[1:]), leaf.dtype),
            self._runs,
        )
        runs = jax.tree.map(self._layout.pad, from_named_arrays(arrays, template))
        self._runs = jax.device_put(runs, shardings(self._layout, _SPECS))

    def _start_seed(self, seed: Array) -> SeedRun:
        state = self._learner.init(stream_key(seed, Stream.TRAINING))
        return starting_run(state, metric_names=self._update.eval_shape(state)[1])

    def _advance_seed(self, run: SeedRun, until: Array) -> SeedRun:
        # A loop of any length, so that one program serves every chunk, budget and resume.
        return jax.lax.while_loop(lambda r: (r.update < until) & ~r.failed, self._update_seed, run)

    def _update_seed(self, run: SeedRun) -> SeedRun:
        state = run.state if run.games is None else run.state._replace(games=run.games)
        state, metrics = self._update(state)
        finite = [jnp.isfinite(x).all() for x in jax.tree.leaves((metrics["loss"], state.params))]
        failed = self._layout.split.sum(jnp.int32(~jnp.stack(finite).all())) > 0
        totals = _accumulate(run.totals, metrics, restart=run.update % self._eval_every == 0)
        return SeedRun(*_without_games(state), run.update + 1, failed, totals)


def starting_run(state: Any, metric_names: Iterable[str]) -> SeedRun:
    """A seed before its first update."""
    totals = {name: jnp.zeros(2) for name in metric_names}
    return SeedRun(*_without_games(state), jnp.int32(0), jnp.bool_(False), totals)


def _without_games(state: Any) -> tuple[Any, Any]:
    games = getattr(state, "games", None)
    return (state if games is None else state._replace(games=None)), games


def _accumulate(totals: Metrics, metrics: Metrics, restart: Array) -> Metrics:
    """Summing on the device makes the means independent of where chunks and resumes fall."""

    def add(total: Array, value: Array) -> Array:
        entry = jnp.where(jnp.isnan(value), 0.0, jnp.array([value, 1.0], jnp.float32))
        return jnp.where(restart, 0.0, total) + entry

    return {name: add(total, metrics[name]) for name, total in totals.items()}
