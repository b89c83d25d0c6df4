"""The programs that start and update all seeds, before they are compiled for any device."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import PartitionSpec
from jax.stages import Compiled, Lowered

from jaxmarl_port.core.config import Config, list_trials
from jaxmarl_port.core.learner import (
    BATCH_AXIS,
    HAD_NO_DATA,
    HostLearner,
    Learner,
    Metrics,
    join_state,
    part_state,
)
from jaxmarl_port.runner.debugging.nans import explain_failure
from jaxmarl_port.runner.debugging.uncompiled import Uncompiled
from jaxmarl_port.runner.devices import SEED_AXIS, Layout
from jaxmarl_port.runner.memory import advise_on_idleness
from jaxmarl_port.runner.seeds import (
    PER_GAME,
    PER_SEED,
    Stream,
    over_devices,
    over_seeds,
    stream_key,
)
from jaxmarl_port.runner.swept import Settings, settings_of, sweeping
from jaxmarl_port.xla.eager import is_eager
from jaxmarl_port.xla.factorisations import one_matrix_at_a_time
from jaxmarl_port.xla.precision import in_precision
from jaxmarl_port.xla.trees import stacked_shapes, take
from jaxmarl_port.xla.unrolling import with_scans_unrolled

logger = logging.getLogger(__name__)

ROLLOUT_SPEC = PartitionSpec(SEED_AXIS, None, BATCH_AXIS)  # [slots, T, B, ...]


class SeedRun(NamedTuple):
    """A seed between updates. Outside the programs, each leaf has a leading axis of slots."""

    state: Any  # the learner's, without the next two
    games: Any  # [B, ...] or None
    divided: Any  # by field, [B, ...], such as a replay buffer
    update: Any  # [] updates done
    failed: Any  # [] bool: the last update gave NaN
    totals: Any  # by metric, [2]: its sum and its count since the last evaluation

    @property
    def whole_state(self) -> Any:
        """The learner's, with all its fields."""
        return join_state(self.state, self.games, self.divided)


RUN_SPECS = SeedRun(PER_SEED, PER_GAME, PER_GAME, PER_SEED, PER_SEED, PER_SEED)


def starting_run(state: Any, metric_names: Iterable[str]) -> SeedRun:
    """A seed before its first update."""
    totals = {name: jnp.zeros(2) for name in metric_names if name != HAD_NO_DATA}
    return SeedRun(*part_state(state), jnp.int32(0), jnp.bool_(False), totals)


class SeedPrograms(ABC):
    """`update` takes a state and the `inputs` described. Both take a setting by name."""

    def __init__(
        self,
        init: Callable[..., Any],
        update: Callable[..., tuple[Any, Metrics]],
        config: Config,
        layout: Layout,
        inputs: tuple[Any, ...] = (),
    ) -> None:
        self.config, self.layout = config, layout
        self.trials = trials_by_slot(config, layout)
        if layout.on_cpu and not is_eager():
            init, update = one_matrix_at_a_time(init), one_matrix_at_a_time(update)
        self._init, self._inputs = init, inputs
        update = in_precision(update, config.precision)
        # Jitted so that both programs share one trace.
        self._update = jax.jit(with_scans_unrolled(update) if layout.vmaps_seeds else update)
        self.start = over_seeds(self._start_seed, layout, (PER_SEED, PER_SEED), RUN_SPECS)
        self._trial_shapes = stacked_shapes(take(self.trials, 0), layout.n_slots)
        self.run_shapes: SeedRun = self.start.eval_shape(*self._trial_shapes)

    @abstractmethod
    def lower_update(self) -> Any:
        """From shapes alone, so that it needs no device."""

    def lower_start(self) -> Lowered:
        return self.start.lower(*self._trial_shapes)

    def advice(self, update: Compiled) -> str | None:
        """On how to make better use of the devices."""
        return None

    def _lower(self, program: Any, *of_one_slot: Any) -> Lowered:
        """For the runs, their settings, and further arguments like `of_one_slot`."""
        further = stacked_shapes(of_one_slot, self.layout.n_slots)
        return program.lower(self.run_shapes, self._trial_shapes[1], *further)

    def _start_seed(self, seed: Array, setting: Settings) -> SeedRun:
        state = self._init(stream_key(seed, Stream.TRAINING), **setting)
        if is_eager():  # the first update names the metrics, as a trace of it would have no numbers
            return starting_run(state, ())
        return starting_run(state, self._update.eval_shape(state, *self._inputs, **setting)[1])

    def _update_seed(self, run: SeedRun, setting: Settings, is_due: Array, *inputs: Any) -> SeedRun:
        """Side by side, a seed cannot sit out. If it is not due, it keeps its weights and record.

        The rest of its state goes on unread, as holding that back would cost a pass over it.
        """
        state, metrics = self._update(run.whole_state, *inputs, **setting)
        finite = [jnp.isfinite(x).all() for x in jax.tree.leaves((metrics["loss"], state.params))]
        if HAD_NO_DATA in metrics:
            finite[0] |= metrics[HAD_NO_DATA]
        failed = self.layout.split.sum(jnp.int32(~jnp.stack(finite).all())) > 0
        if is_eager() and failed:
            loss = None if finite[0] else metrics["loss"]
            logger.warning("%s", explain_failure(loss, state.params))
        totals = _accumulate(run.totals, metrics, restart=run.update % self.config.eval_every == 0)
        params, record = state.params, (run.update + 1, failed, totals)
        if self.layout.vmaps_seeds:
            before = run.state.params, (run.update, run.failed, run.totals)
            params, record = jax.tree.map(partial(jnp.where, is_due), (params, record), before)
        return SeedRun(*part_state(state._replace(params=params)), *record)


class DevicePrograms(SeedPrograms):
    """The update takes the runs, their settings and the update at which each stops, [slots]."""

    def __init__(self, learner: Learner, config: Config, layout: Layout) -> None:
        swept = sweeping(learner, config, layout.split)
        super().__init__(swept.init, swept.update, config, layout)

    def lower_update(self) -> Any:
        if is_eager():
            return Uncompiled(self._advance_eagerly, _with_same_totals)
        # Around the loop, vmap would choose between the old and the new state at every update.
        over = over_devices if self.layout.vmaps_seeds else over_seeds
        specs = (RUN_SPECS, PER_SEED, PER_SEED)
        program = over(self._advance, self.layout, specs, RUN_SPECS, donate_argnums=0)
        return self._lower(program, np.int32(0))

    def advice(self, update: Compiled) -> str | None:
        return advise_on_idleness(update, self.config, self.layout)

    def _advance(self, run: SeedRun, setting: Settings, until: Array) -> SeedRun:
        """Of one seed, or of all a device's seeds if they run side by side."""
        update = jax.vmap(self._update_seed) if self.layout.vmaps_seeds else self._update_seed

        def is_due(run: SeedRun) -> Array:
            return (run.update < until) & ~run.failed

        # A loop of any length, so that one program serves every chunk, budget and resume.
        return jax.lax.while_loop(
            lambda run: is_due(run).any(), lambda run: update(run, setting, is_due(run)), run
        )

    def _advance_eagerly(self, run: SeedRun, setting: Settings, until: Array) -> SeedRun:
        """JAX's own loop would answer some faults in a user's code by tracing it."""
        while is_due := (run.update < until) & ~run.failed:
            run = self._update_seed(run, setting, is_due)
        return run


class HostPrograms(SeedPrograms):
    """The update takes the runs, their settings, whether each is due, [slots], and rollouts."""

    def __init__(self, learner: HostLearner, config: Config, layout: Layout) -> None:
        self._rollout = learner.rollout_shapes()
        on_device = jax.tree.map(partial(_share_of_games, layout.split.count), self._rollout)
        swept = sweeping(learner, config, layout.split)
        super().__init__(swept.init, swept.learn, config, layout, (on_device,))
        # A CPU's update may be too long to wait for, so a stop saves the state from before it.
        self.donates_state = layout.vmaps_seeds

    def lower_update(self) -> Any:
        if is_eager():
            return Uncompiled(self._learn, _with_same_totals)
        specs = (RUN_SPECS, PER_SEED, PER_SEED, ROLLOUT_SPEC)
        donated = (0,) if self.donates_state else ()
        program = over_seeds(self._learn, self.layout, specs, RUN_SPECS, donate_argnums=donated)
        return self._lower(program, np.False_, self._rollout)

    def _learn(self, run: SeedRun, setting: Settings, is_due: Array, rollout: Any) -> SeedRun:
        arguments = run, setting, is_due & ~run.failed, rollout
        if self.layout.vmaps_seeds:
            return self._update_seed(*arguments)
        return jax.lax.cond(arguments[2], self._update_seed, lambda run, *_: run, *arguments)


def trials_by_slot(config: Config, layout: Layout) -> tuple[np.ndarray, Settings]:
    """Each slot's seed and setting."""
    seeds = np.array([trial.seed for trial in list_trials(config)], np.uint32)
    return jax.tree.map(layout.pad, (seeds, settings_of(config)))


def _accumulate(totals: Metrics, metrics: Metrics, restart: Array) -> Metrics:
    """Summing on the device makes the means independent of where chunks and resumes fall."""

    def add(total: Array | float, value: Array) -> Array:
        entry = jnp.where(jnp.isnan(value), 0.0, jnp.array([value, 1.0], jnp.float32))
        return jnp.where(restart, 0.0, total) + entry

    names = sorted(metrics.keys() - {HAD_NO_DATA})
    return {name: add(totals.get(name, 0.0), metrics[name]) for name in names}


def _with_same_totals(runs: list[SeedRun]) -> list[SeedRun]:
    """A seed that stood still has not met the metrics that the others have."""
    blank = {name: jnp.zeros(2) for run in runs for name in run.totals}
    return [run._replace(totals=blank | run.totals) for run in runs]


def _share_of_games(count: int, whole: Any) -> jax.ShapeDtypeStruct:
    steps, games, *rest = whole.shape
    return jax.ShapeDtypeStruct((steps, games // count, *rest), whole.dtype)
