"""Writes checkpoints while training goes on, and spaces them by what they cost."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial

Write = Callable[[], None]  # puts a state on the disk


class Saver:
    """One checkpoint at a time, in a thread. Its error is raised by the next call."""

    def __init__(self, update: int, seconds: float) -> None:
        """`update` is saved already. Checkpoints are at least `seconds` apart."""
        self.saved_update = update  # of the last checkpoint that is whole on the disk
        self.shares_cores = False  # with training, which then pays for the thread's work too
        self._seconds = seconds
        self._due_at = math.inf  # until the first is written
        self._thread = ThreadPoolExecutor(1, "saver")
        self._writing: Future | None = None

    def is_due(self) -> bool:
        if self._writing is not None and not self._writing.done():
            return False
        self.finish()
        return time.monotonic() >= self._due_at

    def begin(self, update: int, copy_state: Callable[[], Write]) -> None:
        """Returns once the state is copied, so training may then change it."""
        if writing := self._prepare(update, copy_state):
            self._writing = self._thread.submit(writing)

    def save(self, update: int, fetch_state: Callable[[], Write]) -> None:
        """Returns once the state is on the disk, so it needs no copy."""
        if writing := self._prepare(update, fetch_state):
            writing()

    def finish(self) -> None:
        """Waits until the checkpoint that was begun is on the disk."""
        if self._writing is not None:
            wait([self._writing])
            writing, self._writing = self._writing, None
            writing.result()

    def close(self) -> None:
        self._thread.shutdown()

    def _prepare(self, update: int, fetch_state: Callable[[], Write]) -> Write | None:
        self.finish()
        if update <= self.saved_update:
            return None
        started = time.monotonic()
        write = fetch_state()
        return partial(self._write, write, update, time.monotonic() - started)

    def _write(self, write: Write, update: int, copying_seconds: float) -> None:
        started = time.thread_time()
        write()
        self.saved_update = update
        cost = copying_seconds + self.shares_cores * (time.thread_time() - started)
        # In proportion, so that saving takes the same small share of a run at any size.
        self._due_at = time.monotonic() + self._seconds * max(1.0, cost)
