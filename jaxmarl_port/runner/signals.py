"""Signals that would end a run, held back until it can be saved."""

import contextlib
import os
import select
import signal
import threading
import time
from collections.abc import Iterator
from contextvars import ContextVar
from types import FrameType
from typing import Any, Self

# A closed terminal, and schedulers' warnings. One that is ignored, as under nohup, stays so.
_UNLESS_HANDLED = (signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU)
_ECHO_SECONDS = 1.0  # launchers often deliver one Ctrl-C twice
_STUCK_SECONDS = 5.0
_LEAST_BUSY = 0.05  # of a core. A deadlock takes less, and compiling takes more
_CLOSE = 0  # no signal has this number
_ENDED = "Ended without saving. The last checkpoint, if there is one, is intact."

_is_a_command = ContextVar("is_a_command", default=False)


class Interrupted(KeyboardInterrupt):
    """Training stopped on a signal, and all that it had done is saved."""

    def __init__(self, signal_number: int, message: str, leaves_work_running: bool = False) -> None:
        super().__init__(message)
        self.signal_number = signal_number
        self.leaves_work_running = leaves_work_running  # Python's exit would wait for it

    def advising_to_repeat(self) -> "Interrupted":
        """For a command of many runs, which resumes them itself."""
        message = "Stopped and saved. To go on, repeat the command."
        return Interrupted(self.signal_number, message, self.leaves_work_running)


class Abandoned(KeyboardInterrupt):
    """The user will not wait for the run to be saved."""


class StoppedError(Exception):
    """Work was given up half way, as the run is stopping."""


class StopRequest:
    """While open, notes the first signal instead of acting on it. A second Ctrl-C ends the run."""

    def __init__(self) -> None:
        self.signal_number: int | None = None
        self._previous: dict[int, Any] = {}
        self._second: _SecondInterrupt | None = None

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # no other may set a handler
            fatal = [n for n in _UNLESS_HANDLED if signal.getsignal(n) is signal.SIG_DFL]
            for number in (signal.SIGINT, signal.SIGTERM, *fatal):
                self._previous[number] = signal.signal(number, self._on_signal)
            self._second = _SecondInterrupt()
        return self

    def __exit__(self, *exception: object) -> None:
        second, self._second = self._second, None
        if second is not None:
            second.close()
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def note(self, number: int) -> None:
        # Schedulers and launchers often deliver a signal twice, so a second must not cut the save.
        self.signal_number = self.signal_number or number

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        self.note(number)
        if self._second is not None:
            self._second.raise_if_due()


@contextlib.contextmanager
def as_a_command() -> Iterator[None]:
    """Within it, the process holds nothing of the user's, so it may be ended at once."""
    token = _is_a_command.set(True)
    try:
        yield
    finally:
        _is_a_command.reset(token)


class _SecondInterrupt:
    """A second Ctrl-C ends a run, even while the main thread is inside XLA.

    Python's handlers do not run there. But each signal's number is written at once to a pipe, and
    a thread reads that until it is closed. The main thread's handler must call `raise_if_due`.
    """

    def __init__(self) -> None:
        self._is_due = False
        self._ends_process = _is_a_command.get()
        self._reader, self._writer = os.pipe()
        os.set_blocking(self._writer, False)
        self._previous = signal.set_wakeup_fd(self._writer, warn_on_full_buffer=False)
        self._thread = threading.Thread(target=self._watch, name="second Ctrl-C", daemon=True)
        self._thread.start()

    def raise_if_due(self) -> None:
        if self._is_due:
            self._is_due = False
            raise Abandoned(_ENDED)

    def close(self) -> None:
        signal.set_wakeup_fd(self._previous)
        os.write(self._writer, bytes([_CLOSE]))
        self._thread.join()
        os.close(self._reader)
        os.close(self._writer)

    def _watch(self) -> None:
        with contextlib.suppress(EOFError):
            self._await_interrupt()
            _say("Stopping once the run is saved. Ctrl-C again ends it at once, without saving.")
            self._ignore_echoes()
            self._await_interrupt()
            if not self._ends_process:
                self._give_python_a_chance()
            _say(_ENDED)
            os._exit(128 + signal.SIGINT)

    def _give_python_a_chance(self) -> None:
        """A notebook outlives an exception. Returns if that cannot get through."""
        self._is_due = True
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        self._ignore_echoes()
        _say("Waiting for XLA to return. Ctrl-C again ends Python itself.")
        while True:
            before = time.process_time()
            if self._await_interrupt(_STUCK_SECONDS):
                return
            if time.process_time() - before < _LEAST_BUSY * _STUCK_SECONDS:
                return

    def _ignore_echoes(self) -> None:
        until = time.monotonic() + _ECHO_SECONDS
        while self._await_interrupt(until - time.monotonic()):
            pass

    def _await_interrupt(self, seconds: float | None = None) -> bool:
        """Whether one came in time. Raises EOFError once closed."""
        until = None if seconds is None else time.monotonic() + seconds
        pipe = select.poll()
        pipe.register(self._reader, select.POLLIN)
        while pipe.poll(None if until is None else 1000 * max(until - time.monotonic(), 0)):
            (number,) = os.read(self._reader, 1)
            if number == _CLOSE:
                raise EOFError
            if self._previous != -1:  # as asyncio's, which learns of its signals in this way
                with contextlib.suppress(OSError):
                    os.write(self._previous, bytes([number]))
            if number == signal.SIGINT:
                return True
        return False


def _say(line: str) -> None:
    """Never waits: the main thread may hold `sys.stderr`'s lock, and a pipe may be full."""
    with contextlib.suppress(OSError):
        if select.select([], [2], [], 0)[1]:
            os.write(2, f"\n{line}\n".encode())
