"""Threads for host games: one for each group of devices here, which takes its seeds in turn."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import jax

from jaxmarl_port.core.host import SeedPlacement
from jaxmarl_port.runner.devices import Layout
from jaxmarl_port.runner.machine import count_cores
from jaxmarl_port.runner.signals import StoppedError
from jaxmarl_port.xla.trees import take

Closable = TypeVar("Closable", bound=Any)
_POLL_SECONDS = 0.1


class SeedThreads:
    """Owns the threads, and the games opened through it. `poll` raises to stop them."""

    def __init__(self, layout: Layout, poll: Callable[[], None]) -> None:
        self._layout = layout
        self._poll = poll
        self._closing = threading.Event()
        self._games = ExitStack()
        # By group: which of the devices that share its seeds are this process's.
        here = jax.process_index()
        self._columns = [
            [column for column, device in enumerate(group) if device.process_index == here]
            for group in layout.mesh.devices
        ]
        self.slots = [slot for slot in range(layout.n_seeds) if self._columns[self.group_of(slot)]]
        groups = sorted({self.group_of(slot) for slot in self.slots})
        self._threads = {group: ThreadPoolExecutor(1, f"seeds-{group}") for group in groups}
        self.processes = layout.processes

    def group_of(self, slot: int) -> int:
        """The row of the mesh that holds the seed. Each has one thread."""
        return slot // self._layout.seeds_per_device

    def leads(self, slot: int) -> bool:
        """Whether this is the first of the processes that share the seed."""
        return 0 in self._columns[self.group_of(slot)]

    def own_parts(self, tree: Any) -> dict[int, Any]:
        """By slot, this process's seeds of `tree`, whose leaves are [slots, ...], on the host."""
        parts: dict[int, Any] = {}
        for group in self._threads:
            device = self._device(group)
            held = jax.device_get(jax.tree.map(partial(_shard_on, device), tree))
            own = (slot for slot in self.slots if self.group_of(slot) == group)
            parts |= {slot: take(held, slot % self._layout.seeds_per_device) for slot in own}
        return parts

    def open(
        self,
        open_games: Callable[[SeedPlacement], Closable],
        group: int,
        folder: Path | None = None,
        may_show: bool = False,
    ) -> "Future[Closable]":
        columns, cores = self._columns[group], max(1, count_cores() // len(self._threads))
        share = columns[0], columns[-1] + 1, self._layout.split.count
        device, while_waiting = self._device(group), self._raise_if_stopping
        placement = SeedPlacement(device, cores, while_waiting, folder, may_show, share)
        return self.start(group, lambda: self._games.enter_context(closing(open_games(placement))))

    def start(self, group: int, work: Callable[..., Any], *arguments: Any) -> Future:
        def unless_stopping() -> Any:
            self._raise_if_stopping()
            return work(*arguments)

        return self._threads[group].submit(unless_stopping)

    def results(self, futures: Iterable[Future]) -> list[Any]:
        """Waits for all of `futures`, but no longer than until one fails or the run stops."""
        futures = list(futures)
        while True:
            done, pending = wait(futures, _POLL_SECONDS, FIRST_EXCEPTION)
            for future in done:
                future.result()
            if not pending:
                return [future.result() for future in futures]
            self._raise_if_stopping()

    def close(self) -> None:
        self._closing.set()
        with self._games:
            for thread in self._threads.values():
                thread.shutdown(cancel_futures=True)

    def _device(self, group: int) -> Any:
        return self._layout.mesh.devices[group, self._columns[group][0]]

    def _raise_if_stopping(self) -> None:
        self._poll()
        if self._closing.is_set():
            raise StoppedError


def _shard_on(device: Any, array: jax.Array) -> jax.Array:
    return next(shard.data for shard in array.addressable_shards if shard.device == device)
