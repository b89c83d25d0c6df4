"""A worker process: one engine, which obeys its pool's commands over shared memory."""

import contextlib
import pickle
import signal
import traceback
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from jaxmarl_envs.errors import InputError, describe_failure
from jaxmarl_envs.host.game import HostGame, Placement
from jaxmarl_envs.host.notes import hold_notes
from jaxmarl_envs.host.shared_memory import map_memory, views_of

DONE = b""  # the reply to a command that gives nothing back
STEP = b""  # the commonest command, which needs no pickling


class Worker:
    def __init__(
        self, game: HostGame, placement: Placement, descriptor: int, record: np.dtype
    ) -> None:
        rows = slice(placement.games.start, placement.games.stop)
        self._shared = views_of(map_memory(descriptor, record), record, rows)
        self._max_steps = game.max_steps
        self._ages = np.zeros(len(placement.games), np.int64)
        self.engine = game.make_engine(placement)

    def reset(self) -> None:
        self._start(np.arange(len(self._ages)), afresh=True)

    def step(self) -> None:
        shared, outcome = self._shared, self._shared["outcome"]
        games = np.flatnonzero(shared["active"])
        rows = slice(None) if len(games) == len(self._ages) else games  # a slice is much faster
        report = self.engine.step(games, shared["action"][games])
        _write(outcome, rows, report._asdict())
        if report.step_metrics or shared["step_metrics"]:
            _write_step_metrics(shared["step_metrics"], rows, report.step_metrics)
        self._ages[rows] += 1
        outcome["truncated"] |= self._ages >= self._max_steps
        outcome["truncated"] &= ~outcome["terminated"]
        _write(shared["upcoming"], rows, report._asdict())
        ended = games[(outcome["terminated"] | outcome["truncated"])[rows]]
        if len(ended):
            _write(shared["scores"], rows, report.scores)
            self._start(ended, afresh=False)

    def call(self, name: str, *arguments: Any) -> Any:
        return getattr(self.engine, name)(*arguments)

    def _start(self, games: np.ndarray, afresh: bool) -> None:
        report = self.engine.reset(games, self._shared["seeds"][games], afresh)
        first = report._replace(reward=0, terminated=False, truncated=False)
        _write(self._shared["upcoming"], games, first._asdict())
        self._ages[games] = 0


def _write(views: dict[str, Any], rows: Any, values: Any) -> None:
    for name, view in views.items():
        if isinstance(view, dict):
            _write(view, rows, values[name])
        else:
            view[rows] = values[name]


def _write_step_metrics(views: dict[str, Any], rows: Any, reported: Any) -> None:
    """One that is left out was not measured."""
    for name in reported.keys() - views.keys():
        raise InputError(f"The game reports {name!r}, which its step_metric_names lack. Add it.")
    for name, view in views.items():
        try:
            view[rows] = reported.get(name, np.nan)
        except (TypeError, ValueError):
            raise InputError(
                f"The game's step metric {name!r} must be one number for each game."
            ) from None


def serve(descriptor: int) -> None:
    """Runs commands until the pool hangs up. The first makes the worker."""
    # Schedulers signal every process of a job, and the trainer needs its games until it has saved.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    pool, worker, notes = Connection(descriptor), None, hold_notes()
    while (message := _receive(pool)) is not None:
        try:
            command, *arguments = ("step",) if message == STEP else pickle.loads(message)
            if worker is None:
                worker, result = Worker(*arguments), None
            else:
                result = getattr(worker, command)(*arguments)
            is_empty = result is None and not notes
            reply = DONE if is_empty else pickle.dumps(("result", (result, notes)))
            notes.clear()
        except InputError as error:
            reply = pickle.dumps(("refusal", str(error)))
        except BaseException as error:  # engines also call exit()
            reply = pickle.dumps(("failure", (describe_failure(error), traceback.format_exc())))
        with contextlib.suppress(OSError):
            pool.send_bytes(reply)
    if worker is not None:
        worker.engine.close()


def _receive(pool: Connection) -> bytes | None:
    try:
        return pool.recv_bytes()
    except (EOFError, OSError):
        return None
