"""The pool's end of one worker: starting it, talking to it, and making sure that it ends."""

import contextlib
import fcntl
import math
import os
import pickle
import signal
import subprocess
import sys
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

import cloudpickle

from jaxmarl_envs.errors import EngineError, InputError
from jaxmarl_envs.host.notes import say_once
from jaxmarl_envs.host.worker import DONE, STEP

# Another Python must get this package, and none of the packages that lie beside it.
_BOOT = """
import importlib.util, sys
package, descriptor, *folders = sys.argv[1:]
sys.path[:] = folders or [folder for folder in sys.path if folder]
spec = importlib.util.spec_from_file_location("jaxmarl_envs", package)
spec.loader.exec_module(sys.modules.setdefault(spec.name, importlib.util.module_from_spec(spec)))
from jaxmarl_envs.host.worker import serve
serve(int(descriptor))
"""
# A worker is one core's work, and the accelerators are the trainer's.
_ENVIRONMENT = {"JAX_PLATFORMS": "cpu", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_STANDARD_ERROR = 2


class WorkerProcess:
    def __init__(self, interpreter: str, shared_descriptor: int, games: range) -> None:
        self.games = games
        self.rows = slice(games.start, games.stop)
        self.due = math.inf  # when its reply must have come, on the pool's clock
        self._connection, theirs = Pipe()
        self._their_lifeline, self._lifeline = os.pipe()
        package = Path(__file__).parent.parent / "__init__.py"
        folders = sys.path if interpreter == sys.executable else []
        try:
            self._process = subprocess.Popen(
                [interpreter, "-P", "-c", _BOOT, package, str(theirs.fileno()), *map(str, folders)],
                stdin=subprocess.DEVNULL,
                stdout=_STANDARD_ERROR,  # engines chatter, and our output may be JSON
                env=os.environ | _ENVIRONMENT,
                pass_fds=(theirs.fileno(), shared_descriptor, self._their_lifeline),
                start_new_session=True,
            )
        finally:
            theirs.close()
        _kill_on_hang_up(self._their_lifeline, self._process.pid)

    def fileno(self) -> int:
        """Readable once the worker has replied or died."""
        return self._connection.fileno()

    def send(self, command: tuple[Any, ...], due: float) -> None:
        # cloudpickle also carries a game whose class is in a script or a notebook.
        message = STEP if command == ("step",) else cloudpickle.dumps(command)
        self.due = due
        with contextlib.suppress(OSError):  # it has died, as `receive` will say
            self._connection.send_bytes(message)

    def receive(self) -> Any:
        self.due = math.inf
        try:
            reply = self._connection.recv_bytes()
        except (EOFError, OSError):
            raise self.failure(f"died {self._cause_of_death()}") from None
        if reply == DONE:
            return None
        kind, content = pickle.loads(reply)
        if kind == "refusal":
            raise InputError(content)
        if kind == "failure":
            error = self.failure(f"raised {content[0]}")
            error.add_note(f"In the worker:\n{content[1]}")
            raise error
        result, notes = content
        for note in notes:
            say_once(note)
        return result

    def failure(self, what_happened: str) -> EngineError:
        first, last = self.games[0], self.games[-1]
        games = f"game {first}" if first == last else f"games {first} to {last}"
        return EngineError(f"The engine of {games} {what_happened}.")

    def hang_up(self) -> None:
        """Asks it to close its engine and end."""
        self._connection.close()

    def end(self, patience: float) -> None:
        """Waits for `patience` seconds, then kills it and all that it has started."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(patience)
        os.close(self._lifeline)
        os.close(self._their_lifeline)
        self._process.kill()
        self._process.wait()

    def _cause_of_death(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            status = self._process.wait(1.0)
            if status >= 0:
                return f"with exit status {status}"
            return f"of signal {-status} ({signal.strsignal(-status)})"
        return "for no known cause"


def _kill_on_hang_up(descriptor: int, group: int) -> None:
    """Has Linux kill the process `group` when the other end of this pipe closes.

    That end closes however the trainer dies, and a worker stuck in an engine could not notice.
    """
    if hasattr(fcntl, "F_SETSIG"):
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(descriptor, fcntl.F_SETOWN, -group)
        fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_ASYNC)
