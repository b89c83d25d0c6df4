"""Signals that would end a run, held back until it can be saved."""

import signal
import threading
from types import FrameType
from typing import Any, Self

from jaxmarl_port.runner.second_interrupt import SecondInterrupt

# A closed terminal, and schedulers' warnings. One that is ignored, as under nohup, stays so.
_UNLESS_HANDLED = (signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU)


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


class StoppedError(Exception):
    """Work was given up half way, as the run is stopping."""


class StopRequest:
    """While open, notes the first signal instead of acting on it. A second Ctrl-C ends the run."""

    def __init__(self) -> None:
        self.signal_number: int | None = None
        self._previous: dict[int, Any] = {}
        self._second: SecondInterrupt | None = None

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # no other may set a handler
            fatal = [n for n in _UNLESS_HANDLED if signal.getsignal(n) is signal.SIG_DFL]
            for number in (signal.SIGINT, signal.SIGTERM, *fatal):
                self._previous[number] = signal.signal(number, self._on_signal)
            self._second = SecondInterrupt()
        return self

    def __exit__(self, *exception: object) -> None:
        second, self._second = self._second, None
        if second is not None:
            second.close()
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def note(self, number: int, frame: FrameType | None = None) -> None:
        # Schedulers and launchers often deliver a signal twice, so a second must not cut the save.
        self.signal_number = self.signal_number or number

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        self.note(number)
        if self._second is not None:
            self._second.raise_if_due()
