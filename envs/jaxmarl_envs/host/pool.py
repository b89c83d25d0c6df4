"""Games in worker processes, stepped all together or a worker at a time."""

import itertools
import os
import select
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxmarl_envs.batch import BatchStep
from jaxmarl_envs.core import TimeStep
from jaxmarl_envs.errors import InputError, require_count, require_metric_names
from jaxmarl_envs.host.actions import check_actions
from jaxmarl_envs.host.game import HostGame, Placement
from jaxmarl_envs.host.process import WorkerProcess
from jaxmarl_envs.host.shared_memory import map_memory, nameless_file, record_type, views_of
from jaxmarl_envs.host.steps import array_shapes, reported_shapes, with_global_state

DEADLINE = 60.0
_STARTING_DEADLINES = 5  # engines load their assets when they start
_POLL_MILLISECONDS = 100
_LONGEST_POLL_SECONDS = 2 * _POLL_MILLISECONDS / 1000
_CLOSING_SECONDS = 2.0


class Pool:
    """`n_games` of `game`, each of which restarts in the step that ends it.

    The `workers` are threads of one process if the engine has them, which evens out their loads,
    unless they must be `independent` for `begin_step`.

    A worker that raises, dies or takes more than `deadline` seconds over a step raises EngineError.
    Engines may record into `folder`, and game 0 may open a window if `may_show`. `while_waiting` is
    called at each step, and ten times a second during a long one; it may raise to give up.
    """

    def __init__(
        self,
        game: HostGame,
        n_games: int,
        workers: int = 1,
        *,
        independent: bool = False,
        deadline: float = DEADLINE,
        folder: Path | None = None,
        may_show: bool = False,
        will_render: bool = False,
        while_waiting: Callable[[], None] = lambda: None,
    ) -> None:
        require_count("n_games", n_games, minimum=1)
        require_count("workers", workers, minimum=1)
        require_metric_names("step_metric_names", game.step_metric_names)
        self.game, self.n_games = game, n_games
        self.error: BaseException | None = None  # what left the workers in an unknown state
        self.workers: list[WorkerProcess] = []
        self._deadline, self._while_waiting = deadline, while_waiting
        self._games = np.arange(n_games)
        self._has_started = False
        self._waited = 0.0  # seconds so far; deadlines run on this clock
        self._record = record = record_type(_layout(game, n_games))
        with nameless_file(record.itemsize) as file:
            self.memory = map_memory(file.fileno(), record)  # [bytes] uint8
            self._descriptor = os.dup(file.fileno())
        self._close = weakref.finalize(self, _release, self.workers, self._descriptor)

        workers = min(workers, n_games)
        threads = workers if game.has_threads and not independent else 1
        edges = np.linspace(0, n_games, workers // threads + 1).astype(int).tolist()
        self._placements = [
            Placement(games, folder, may_show, will_render, threads)
            for games in itertools.starmap(range, itertools.pairwise(edges))
        ]
        self._start_workers()
        self._shared = views_of(self.memory, record)
        # Views of the workers' last reports, which their next step overwrites.
        self.latest = self.reports_in(self.memory)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.error = self.error or InputError("This pool is closed. Open another.")
        self._close()

    def reset(self, seeds: ArrayLike) -> TimeStep:
        """Starts every game from its entry of `seeds`, [B] uint32."""
        self._shared["seeds"][:] = self._check_seeds(seeds, self.n_games)
        if self._has_started and self.game.leaks_when_reseeded:
            self._require_working()
            self._start_workers()
        self._ask(self.workers, ("reset",), _STARTING_DEADLINES * self._deadline)
        self._has_started = True
        return self.read().upcoming

    def step(self, action: ArrayLike, seeds: ArrayLike) -> BatchStep:
        """Applies `action`, [B, A, ...]. A game that ends restarts from its entry of `seeds`."""
        self.advance(action, seeds)
        return self.read()

    def advance(self, action: ArrayLike, seeds: ArrayLike, active: ArrayLike = True) -> None:
        """As `step`, for the games that are `active`, [B], and without copying the result."""
        self._post(slice(None), action, seeds, active)
        chosen = self._shared["active"]
        busy = self.workers if active is True else [w for w in self.workers if chosen[w.rows].any()]
        self._ask(busy, ("step",), self._deadline)

    def begin_step(self, worker: WorkerProcess, action: ArrayLike, seeds: ArrayLike) -> None:
        """Lets one worker's games step on their own. Then `wait` for it, and `read` its rows."""
        self._post(worker.rows, action, seeds, True)
        worker.send(("step",), self._waited + self._deadline)

    def wait(self) -> dict[WorkerProcess, Any]:
        """The replies that have come, or none after a short while. One thread at a time."""
        self._require_working()
        with self.failing_on_error():
            self._while_waiting()
            started = time.monotonic()
            ready = [
                self._by_descriptor[found] for found, _ in self._poller.poll(_POLL_MILLISECONDS)
            ]
            # Time for which this process was suspended is not the workers' fault.
            self._waited += min(time.monotonic() - started, _LONGEST_POLL_SECONDS)
            replies = {worker: worker.receive() for worker in ready}
            for worker in self.workers:
                if worker.due < self._waited:
                    raise worker.failure(f"hung past the deadline ({self._deadline:g} s a step)")
        return replies

    @contextmanager
    def failing_on_error(self) -> Iterator[None]:
        """An error in this block leaves the workers in an unknown state, and so ends the pool."""
        try:
            yield
        except BaseException as error:
            self.error = self.error or error
            raise

    def read(self, rows: slice = slice(None)) -> BatchStep:
        """A copy of the last step of the games in `rows`."""
        copies = jax.tree.map(lambda view: view[rows].copy(), self.latest)
        return BatchStep(*(with_global_state(self.game, side) for side in copies))

    def reports_in(self, memory: Any) -> BatchStep:
        """The last step in `memory`, which is the pool's or a copy of it, in NumPy or JAX."""
        shared = views_of(memory, self._record)
        sides = ({"global_state": None} | shared[side] for side in BatchStep._fields)
        return BatchStep(*(TimeStep(**side) for side in sides))

    @property
    def scores(self) -> dict[str, np.ndarray]:
        """The game's own scores, each [B], of the games that the last step ended."""
        return {name: view.copy() for name, view in self._shared["scores"].items()}

    def step_metrics_in(self, memory: Any, rows: slice = slice(None)) -> dict[str, Any]:
        """What the games in `rows` reported at their last step, each [B]. As in `reports_in`."""
        record, offset = self._record.fields["step_metrics"][:2]  # type: ignore[index]
        return views_of(memory, record, rows, offset)

    def render(self, game: int) -> np.ndarray:
        """A uint8 RGB frame, [H, W, 3]. It needs `will_render`."""
        (worker,) = (worker for worker in self.workers if game in worker.games)
        return self._ask([worker], ("call", "render", game - worker.games.start), self._deadline)[0]

    def call(self, name: str, *arguments: Any) -> list[Any]:
        """Calls the method `name` of every worker's engine."""
        command = ("call", name, *arguments)
        return self._ask(self.workers, command, _STARTING_DEADLINES * self._deadline)

    def _start_workers(self) -> None:
        """In place of any that there are."""
        _end_workers(self.workers)
        self.workers.clear()
        self._poller = select.poll()
        self._by_descriptor: dict[int, WorkerProcess] = {}
        try:
            for placement in self._placements:
                worker = WorkerProcess(self.game.interpreter, self._descriptor, placement.games)
                self.workers.append(worker)
                self._by_descriptor[worker.fileno()] = worker
                self._poller.register(worker, select.POLLIN)
                command = ("start", self.game, placement, self._descriptor, self._record)
                worker.send(command, self._waited + _STARTING_DEADLINES * self._deadline)
            self._wait_for_all(self.workers)
        except BaseException:
            self.close()
            raise

    def _post(self, rows: slice, action: ArrayLike, seeds: ArrayLike, active: ArrayLike) -> None:
        self._require_working()
        if not self._has_started:
            raise InputError("Reset the pool before its first step.")
        shared, now, games = self._shared, self.latest.upcoming, self._games[rows]
        mask, acting = np.asarray(now.action_mask[rows]), np.asarray(now.alive[rows])
        if active is not True:
            acting = acting & np.asarray(active)[:, None]
        shared["action"][rows] = check_actions(self.game.action_space, action, mask, acting, games)
        shared["seeds"][rows] = self._check_seeds(seeds, len(games))
        shared["active"][rows] = active

    def _ask(self, workers: list[WorkerProcess], command: tuple, deadline: float) -> list[Any]:
        self._require_working()
        for worker in workers:
            worker.send(command, self._waited + deadline)
        return self._wait_for_all(workers)

    def _wait_for_all(self, workers: list[WorkerProcess]) -> list[Any]:
        replies: dict[WorkerProcess, Any] = {}
        while len(replies) < len(workers):
            replies |= self.wait()
        return [replies[worker] for worker in workers]

    def _require_working(self) -> None:
        if self.error is not None:
            raise self.error

    @staticmethod
    def _check_seeds(seeds: ArrayLike, count: int) -> np.ndarray:
        given = np.asarray(seeds)
        fits = given.dtype == np.uint32 or (
            given.dtype.kind in "iu" and (given == given.astype(np.uint32)).all()
        )
        if given.shape != (count,) or not fits:
            raise InputError(f"Give {count} seeds, one for each game, from 0 to 2**32 - 1.")
        return given


def _layout(game: HostGame, n_games: int) -> dict[str, Any]:
    reported = reported_shapes(game, n_games)._asdict()
    step = {name: shapes for name, shapes in reported.items() if shapes is not None}
    shapes = {
        **dict.fromkeys(BatchStep._fields, step),
        "scores": dict.fromkeys(game.score_names, np.empty(n_games, np.float32)),
        "step_metrics": dict.fromkeys(game.step_metric_names, np.empty(n_games, np.float32)),
        "action": array_shapes(game.action_space, n_games, game.n_agents),
        "seeds": np.empty(n_games, np.uint32),
        "active": np.empty(n_games, bool),
    }
    return jax.tree.map(lambda x: (x.dtype, x.shape), shapes)


def _release(workers: list[WorkerProcess], descriptor: int) -> None:
    _end_workers(workers)
    os.close(descriptor)


def _end_workers(workers: list[WorkerProcess]) -> None:
    for worker in workers:
        worker.hang_up()
    give_up_at = time.monotonic() + _CLOSING_SECONDS
    for worker in workers:
        worker.end(max(0.0, give_up_at - time.monotonic()))
