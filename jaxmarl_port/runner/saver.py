"""Writes checkpoints while training goes on, and spaces them by what they cost."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

Write = Callable[[], None]  # puts a copy of the state on the disk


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
        self.finish()
        if update <= self.saved_update:
            return
        started = time.monotonic()
        write = copy_state()
        self._writing = self._thread.submit(self._write, write, update, time.monotonic() - started)

    def finish(self) -> None:
        """Waits until the checkpoint that was begun is on the disk."""
        if self._writing is not None:
            wait([self._writing])
            writing, self._writing = self._writing, None
            writing.result()

    def close(self) -> None:
        self._thread.shutdown()

    def _write(self, write: Write, update: int, copying_seconds: float) -> None:
        started = time.thread_time()
        write()
        self.saved_update = update
        cost = copying_seconds + self.shares_cores * (time.thread_time() - started)
        # In proportion, so that saving takes the same small share of a run at any size.
        self._due_at = time.monotonic() + self._seconds * max(1.0, cost)
