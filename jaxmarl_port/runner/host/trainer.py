"""Trains every seed of a learner whose games run on the host, one update at a time."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxmarl_port.core.config import Config, list_trials
from jaxmarl_port.core.learner import HostLearner
from jaxmarl_port.runner.devices import Layout
from jaxmarl_port.runner.host.threads import SeedThreads
from jaxmarl_port.runner.programs import ROLLOUT_SPEC, HostPrograms, SeedRun
from jaxmarl_port.runner.seeds import Stream, shardings, stream_key
from jaxmarl_port.runner.trainer import Trainer
from jaxmarl_port.runner.transfer import place
from jaxmarl_port.storage.trees import NamedArrays
from jaxmarl_port.xla.eager import is_eager


class HostTrainer(Trainer):
    """The threads play, outside `shard_map`, and one program of all seeds learns.

    A learner that `overlaps` gets HTS-RL's schedule: it learns from one rollout while the next
    is played. Each process plays the games that its own devices learn from.

    The states change only when an update is whole, so they can be saved after any fault.
    """

    most_updates_at_once = 1

    def __init__(
        self,
        learner: HostLearner,
        config: Config,
        layout: Layout,
        threads: SeedThreads,
        recordings: Path,
    ) -> None:
        trials = list_trials(config)
        self._threads, self._last_update = threads, config.total_updates
        self._learner = learner
        self._learning: Future | None = None
        self._next_rollouts: dict[int, Any] = {}
        is_first = layout.processes.is_first  # which alone has the run's folder

        def open_collector(slot: int) -> Future:
            key = stream_key(np.uint32(trials[slot].seed), Stream.TRAINING)
            return threads.open(
                partial(learner.open_collector, key),
                threads.group_of(slot),
                folder=recordings / trials[slot].folder if is_first else None,
                may_show=is_first and slot == 0,
            )

        collectors = threads.results(map(open_collector, threads.slots))
        self._collectors = dict(zip(threads.slots, collectors, strict=True))
        self._rollout_shapes = learner.rollout_shapes()
        programs = HostPrograms(learner, config, layout)
        self._donates_state = programs.donates_state
        super().__init__(programs)

    @property
    def is_learning(self) -> bool:
        return self._learning is not None and not self._learning.done()

    def advance(self, until: int) -> None:
        """Makes update number `until`, which is the next."""
        rollouts, self._next_rollouts = self._next_rollouts, {}
        state = self._runs.state
        if not rollouts:
            playing = self._play(self._learner.behaviour_params(state), until - 1)
            rollouts = dict(zip(playing, self._threads.results(playing.values()), strict=True))
        overlaps = self._learner.overlaps and until < self._last_update
        playing = self._play(self._learner.latest_params(state), until) if overlaps else {}

        self._layout.processes.wait()  # a collective would not wait long for one that still plays
        self._learning = self._start_learning(rollouts, playing.values())
        try:
            played = self._threads.results([self._learning, *playing.values()])[1:]
        except BaseException:
            if self._donates_state:  # then there is no going back
                self._runs, self.update = self._learning.result(), until
            raise
        self._runs, self.update = self._learning.result(), until
        self._next_rollouts = dict(zip(playing, played, strict=True))

    def _start_learning(self, rollouts: dict[int, Any], playing: Iterable[Future]) -> Future:
        if is_eager():  # alone and in this thread, so that a debugger has the terminal to itself
            self._threads.results(playing)
            learning: Future = Future()
            learning.set_result(self._learn_from(rollouts))
            return learning
        thread = ThreadPoolExecutor(1, "learner")
        learning = thread.submit(self._learn_from, rollouts)
        thread.shutdown(wait=False)
        return learning

    def _play(self, params: Any, update: int) -> dict[int, Future]:
        """Starts a rollout of each seed that has not failed."""
        threads = self._threads
        return {
            slot: threads.start(threads.group_of(slot), self._collectors[slot].collect, own, update)
            for slot, (own, failed) in threads.own_parts((params, self._runs.failed)).items()
            if not failed
        }

    def restore(self, arrays: NamedArrays, update: int) -> None:
        shapes = self._programs.run_shapes
        if self._runs is shapes and jax.tree.leaves(shapes.games):
            self.start()  # for fresh games
        super().restore(arrays, update)

    def _learn_from(self, rollouts: dict[int, Any]) -> SeedRun:
        layout, shapes = self._layout, self._rollout_shapes
        is_due = place(np.isin(np.arange(layout.n_slots), list(rollouts)), layout)
        sharding = shardings(layout, ROLLOUT_SPEC)
        length, n_games = jax.tree.leaves(shapes)[0].shape[:2]
        indices = sharding.addressable_devices_indices_map((layout.n_slots, length, n_games))

        def part_for(device: Any) -> Any:
            slots, games = range(layout.n_slots)[indices[device][0]], indices[device][2]
            collector = self._collectors.get(slots[0])  # a device that holds only padding has none
            own = collector.games if collector else range(n_games)
            first, last = (edge - own.start for edge in games.indices(n_games)[:2])
            played = [
                rollouts[slot] if slot in rollouts else _blank(shapes, len(own))  # it stands still
                for slot in slots
            ]
            # A rollout that was played on an accelerator stays there.
            is_on_device = layout.vmaps_seeds and not self._learner.overlaps
            join = _join_on_device if is_on_device else _join_on_host
            return jax.device_put(join(played, first, last), device)

        placed = jax.tree.map(
            lambda whole, *parts: jax.make_array_from_single_device_arrays(
                (layout.n_slots, *whole.shape), sharding, list(parts)
            ),
            shapes,
            *map(part_for, indices),
        )
        return jax.block_until_ready(self.program(self._runs, self._settings, is_due, placed))

    def _saved_part(self, runs: SeedRun) -> SeedRun:
        return runs._replace(games=None)


def _blank(shapes: Any, n_games: int) -> Any:
    return jax.tree.map(lambda x: np.zeros((x.shape[0], n_games, *x.shape[2:]), x.dtype), shapes)


@partial(jax.jit, static_argnums=(1, 2))
def _join_on_device(rollouts: list[Any], first: int, last: int) -> Any:
    """These games of each seed's rollout, [T, B, ...], as [seeds, T, last - first, ...]."""
    return jax.tree.map(lambda *seeds: jnp.stack([x[:, first:last] for x in seeds]), *rollouts)


def _join_on_host(rollouts: list[Any], first: int, last: int) -> Any:
    def join(*seeds: Any) -> np.ndarray:
        parts = [np.asarray(x)[:, first:last] for x in seeds]
        return parts[0][None] if len(parts) == 1 else np.stack(parts)

    return jax.tree.map(join, *rollouts)
