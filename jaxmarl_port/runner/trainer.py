"""Holds every seed, and trains those whose games are in the compiled program."""

import time
from typing import Any

import jax
import numpy as np

from jaxmarl_port.core.config import Config
from jaxmarl_port.core.learner import Learner
from jaxmarl_port.runner.devices import Layout
from jaxmarl_port.runner.memory import require_memory_for
from jaxmarl_port.runner.programs import DevicePrograms, SeedPrograms
from jaxmarl_port.runner.states import RUN_SPECS, SeedRun
from jaxmarl_port.runner.transfer import fetch, gather, place
from jaxmarl_port.storage.checkpoint import failures_in
from jaxmarl_port.storage.kept import PARAMS
from jaxmarl_port.storage.trees import NamedArrays, from_named_arrays, name_leaves


class SeedStates:
    """Every seed's state on the devices, and what both trainers do with it."""

    call_seconds = 0.0  # what `advance` costs besides its updates

    def __init__(self, programs: SeedPrograms) -> None:
        """Compiles both programs, and starts every seed."""
        self._layout = layout = programs.layout
        seeds, self._settings = place(programs.trials, layout)
        start = programs.start.lower(seeds, self._settings).compile()
        self.program = programs.lower_update().compile()
        require_memory_for(self.program, programs.config, layout)
        layout.processes.wait()  # a collective would not wait long for one that still compiles
        self._runs: SeedRun = start(seeds, self._settings)
        self.update = 0  # of the seeds that have not failed

    @property
    def params(self) -> Any:
        """Each leaf is [slots, ...]."""
        return self._runs.state.params

    @property
    def metric_names(self) -> list[str]:
        return list(self._runs.totals)

    def failures(self) -> dict[int, int]:
        """The update at which each lost seed turned NaN, by the seed's index."""
        now = fetch({"failed": self._runs.failed, "update": self._runs.update}, self._layout)
        return failures_in(self._unpadded(now))

    def mean_metrics(self) -> dict[str, np.ndarray]:
        """The learner's metrics since the last evaluation, each [slots]."""
        totals = fetch(self._runs.totals, self._layout)
        with np.errstate(invalid="ignore"):
            return {name: total[:, 0] / total[:, 1] for name, total in totals.items()}

    def snapshot(self) -> NamedArrays:
        """Each array is [seeds, ...], so that any layout can restore it. Process 0 gets them."""
        return self._unpadded(gather(name_leaves(self._saved_part()), self._layout))

    def weights(self) -> NamedArrays:
        """The part of a snapshot that a policy needs. Every process gets it."""
        part = {PARAMS: self.params, "update": self._runs.update, "failed": self._runs.failed}
        return self._unpadded(fetch(name_leaves(part), self._layout))

    def params_from(self, weights: NamedArrays) -> Any:
        """As `params`, from what `weights` gave earlier."""
        params = from_named_arrays(weights, self._template(self.params), PARAMS)
        return place(jax.tree.map(self._layout.pad, params), self._layout)

    def restore(self, arrays: NamedArrays, update: int) -> None:
        template = self._template(self._saved_part())
        runs = jax.tree.map(self._layout.pad, from_named_arrays(arrays, template))
        runs = place(runs, self._layout, RUN_SPECS)
        self._runs = runs._replace(games=self._runs.games) if runs.games is None else runs
        self.update = update

    def _unpadded(self, arrays: NamedArrays) -> NamedArrays:
        """[slots, ...] to [seeds, ...]."""
        return {name: array[: self._layout.n_seeds] for name, array in arrays.items()}

    def _template(self, tree: Any) -> Any:
        """Without the padding."""
        return jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct((self._layout.n_seeds, *leaf.shape[1:]), leaf.dtype),
            tree,
        )

    def _saved_part(self) -> SeedRun:
        return self._runs


class Trainer(SeedStates):
    most_updates_at_once = 2**31

    def __init__(self, learner: Learner, config: Config, layout: Layout) -> None:
        super().__init__(DevicePrograms(learner, config, layout))
        # Seeds that take turns on a CPU are copied in and out, with their replay buffers.
        started = time.perf_counter()
        self.advance(0)
        self.call_seconds = time.perf_counter() - started

    def advance(self, until: int) -> None:
        """Trains every seed up to update `until`. Padding and failed seeds stand still."""
        is_seed = np.arange(self._layout.n_slots) < self._layout.n_seeds
        targets = place(np.where(is_seed, until, 0).astype(np.int32), self._layout)
        self._runs = jax.block_until_ready(self.program(self._runs, self._settings, targets))
        self.update = until
