"""Holds every seed, and trains those whose games are in the compiled program."""

import time
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import jax
import numpy as np
from jax.stages import Compiled

from jaxmarl_port.core.config import Config
from jaxmarl_port.core.learner import Learner
from jaxmarl_port.runner.compilation import compile_in_thread, compile_program
from jaxmarl_port.runner.devices import Layout
from jaxmarl_port.runner.memory import keep_freed_pages, require_memory_for
from jaxmarl_port.runner.programs import RUN_SPECS, DevicePrograms, SeedPrograms, SeedRun
from jaxmarl_port.runner.transfer import fetch, gather, place, scatter
from jaxmarl_port.storage.checkpoint import failures_in
from jaxmarl_port.storage.kept import PARAMS
from jaxmarl_port.storage.trees import NamedArrays, from_named_arrays, name_leaves, require_fit
from jaxmarl_port.xla.eager import is_eager
from jaxmarl_port.xla.trees import take

_TOTALS = "totals/"  # before a metric's name, in a snapshot


class Trainer(ABC):
    """Every seed's state on the devices, wherever its games run."""

    most_updates_at_once: int

    def __init__(self, programs: SeedPrograms) -> None:
        """Begins to compile the update. There is no state until `start` or `restore`."""
        self._programs, self._layout = programs, (layout := programs.layout)
        self._seeds, self._settings = place(programs.trials, layout)
        self._compiling = compile_in_thread(
            programs.lower_update(), layout.on_cpu, layout.processes.count
        )
        if layout.on_cpu:
            keep_freed_pages()
        self._runs = programs.run_shapes
        self.update = 0  # of the seeds that have not failed

    @cached_property
    def program(self) -> Compiled:
        """The update, once it is compiled and known to fit."""
        program = self._compiling.result()
        if not is_eager():
            require_memory_for(program, self._programs.config, self._layout)
        return program

    def start(self) -> None:
        """Gives every seed its first state."""
        start = compile_program(self._programs.lower_start(), self._layout.on_cpu, runs_once=True)
        self._wait_until_all_can_train()
        self._runs = start(self._seeds, self._settings)

    def restore(self, arrays: NamedArrays, update: int) -> None:
        """From a snapshot on the first process, which it empties. Any other state goes first."""
        shapes = self._saved_part(self._programs.run_shapes)
        if is_eager():  # it knows no metric before its first update
            names = (name.removeprefix(_TOTALS) for name in arrays if name.startswith(_TOTALS))
            total = jax.ShapeDtypeStruct((self._layout.n_slots, 2), np.float32)
            shapes = shapes._replace(totals=dict.fromkeys(names, total))
        if self._layout.processes.is_first:
            for name in shapes.totals:  # a metric may be newer than the run
                arrays.setdefault(_TOTALS + name, np.zeros((self._layout.n_seeds, 2), np.float32))
            require_fit(arrays, self._template(shapes))
        self._wait_until_all_can_train()
        games = self._runs.games if shapes.games is None else None  # which no snapshot has
        self._runs = self._programs.run_shapes
        runs = scatter(arrays, shapes, self._layout, RUN_SPECS)
        self._runs = runs._replace(games=games) if runs.games is None else runs
        self.update = update

    def _wait_until_all_can_train(self) -> None:
        """A collective would not wait long for a process that still compiles."""
        _ = self.program
        self._layout.processes.wait()

    @property
    def params(self) -> Any:
        """Each leaf is [slots, ...]. Before there is a state, they are only shapes."""
        return self._runs.state.params

    @property
    def metric_names(self) -> list[str]:
        return list(self._runs.totals)

    @property
    def is_learning(self) -> bool:
        """Whether an update that was given up still runs, as a program cannot be cancelled."""
        return False

    def advice(self) -> str | None:
        return None if is_eager() else self._programs.advice(self.program)

    @abstractmethod
    def advance(self, until: int) -> None:
        """Trains every seed up to update `until`. Padding and failed seeds stand still."""

    def time_a_call(self) -> float:
        """The seconds that `advance` takes besides its updates."""
        return 0.0

    def failures(self) -> dict[int, int]:
        """The update at which each lost seed turned NaN, by the seed's index."""
        now = fetch({"failed": self._runs.failed, "update": self._runs.update}, self._layout)
        return failures_in(self._unpadded(now))

    def mean_metrics(self) -> dict[str, np.ndarray]:
        """The learner's metrics since the last evaluation, each [slots]."""
        totals = fetch(self._runs.totals, self._layout)
        with np.errstate(invalid="ignore"):
            return {name: total[:, 0] / total[:, 1] for name, total in totals.items()}

    def snapshot(self, must_last: bool = True) -> NamedArrays:
        """Each array is [seeds, ...], so that any layout can restore it. Process 0 gets them.

        Unless they `must_last`, a CPU's are views of what the next update overwrites.
        """
        arrays = gather(name_leaves(self._saved_part(self._runs)), self._layout)
        if must_last and self._layout.on_cpu:
            arrays = {name: np.require(x, requirements=["OWNDATA"]) for name, x in arrays.items()}
        return self._unpadded(arrays)

    def weights(self) -> NamedArrays:
        """The part of a snapshot that a policy needs. Every process gets it."""
        part = {PARAMS: self.params, "update": self._runs.update, "failed": self._runs.failed}
        return self._unpadded(fetch(name_leaves(part), self._layout))

    def params_from(self, weights: NamedArrays) -> Any:
        """As `params`, from what `weights` gave earlier."""
        return place(jax.tree.map(self._layout.pad, self._params_in(weights)), self._layout)

    def params_of(self, index: int) -> Any:
        """One seed's. Every process gets them."""
        return jax.tree.map(jax.numpy.array, take(self._params_in(self.weights()), index))

    def _params_in(self, weights: NamedArrays) -> Any:
        return from_named_arrays(weights, {PARAMS: self._template(self.params)})[PARAMS]

    def _unpadded(self, arrays: NamedArrays) -> NamedArrays:
        """[slots, ...] to [seeds, ...]."""
        return {name: array[: self._layout.n_seeds] for name, array in arrays.items()}

    def _template(self, tree: Any) -> Any:
        """Without the padding."""
        return jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct((self._layout.n_seeds, *leaf.shape[1:]), leaf.dtype),
            tree,
        )

    def _saved_part(self, runs: SeedRun) -> SeedRun:
        return runs


class DeviceTrainer(Trainer):
    most_updates_at_once = 2**31

    def __init__(self, learner: Learner, config: Config, layout: Layout) -> None:
        super().__init__(DevicePrograms(learner, config, layout))

    def time_a_call(self) -> float:
        """Seeds that take turns on a CPU are copied in and out, with their replay buffers."""
        started = time.perf_counter()
        self.advance(self.update)
        return time.perf_counter() - started

    def advance(self, until: int) -> None:
        is_seed = np.arange(self._layout.n_slots) < self._layout.n_seeds
        targets = place(np.where(is_seed, until, 0).astype(np.int32), self._layout)
        self._runs = jax.block_until_ready(self.program(self._runs, self._settings, targets))
        self.update = until
