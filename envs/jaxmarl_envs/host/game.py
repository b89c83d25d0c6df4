"""What a game must provide to run in workers. Its arrays are NumPy's, in the forms of `core`."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium.spaces import Space
from numpy.typing import ArrayLike

from jaxmarl_envs.errors import InputError

__all__ = ["HostGame", "Report"]


class Report(NamedTuple):
    """What N games show after a reset or a step. Each field is broadcast to its shape."""

    obs: Any  # [N, A, ...], or a dict of such
    reward: ArrayLike = 0.0  # [N, A]
    terminated: ArrayLike = False  # [N]
    truncated: ArrayLike = False  # [N]
    action_mask: ArrayLike = True  # [N, A, actions]
    alive: ArrayLike = True  # [N, A]
    global_state: Any = None  # [N, ...], if the game has a `state_space`
    scores: Mapping[str, ArrayLike] = MappingProxyType({})  # [N] by name; read at an episode's end
    step_metrics: Mapping[str, ArrayLike] = MappingProxyType({})  # [N] by name, of this step


class Placement(NamedTuple):
    """Which games an engine holds, and what they are for."""

    games: range  # their numbers in the pool. The engine's methods count from 0
    folder: Path | None  # for recordings, if they are wanted. It may not exist yet
    may_show: bool  # whether the pool's game 0 may open a window
    will_render: bool  # whether `Engine.render` will be called
    threads: int = 1  # that it may use, if the game `has_threads`

    def shown_game(self, render: bool) -> int | None:
        """The number of the game that is to open a window, if this engine holds it."""
        if not (render and self.may_show and 0 in self.games):
            return None
        has_display = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
        if sys.platform == "linux" and not has_display:
            raise InputError(
                "--render opens a window, but there is no display (DISPLAY is not set). "
                "Leave it out, and watch an episode afterwards with `replay`."
            )
        return 0


class Engine(Protocol):
    """Some games in a worker. `games`, [N], picks among them, in rising order.

    A game's steps must depend on its own seeds and actions only, so that results do not change with
    the number of workers. Actions are checked, and a game that has ended is reset before its next
    step. A report is copied at once, so its arrays may be reused.
    """

    def reset(self, games: np.ndarray, seeds: np.ndarray, afresh: bool) -> Report:
        """Starts an episode from each of `seeds`, [N] uint32.

        If `afresh`, `games` is all of them and nothing of their past may matter; the first call is
        such. Otherwise an engine that is slow to seed may go on with each game's own stream.
        """

    def step(self, games: np.ndarray, action: np.ndarray) -> Report:
        """Applies `action`, [N, A, ...]."""

    def render(self, game: int) -> np.ndarray:
        """A uint8 RGB frame, [H, W, 3]. Raises InputError if the game draws none."""

    def close(self) -> None: ...


class HostGame(ABC):
    """A game's description. It is pickled for each worker, which then makes an engine from it.

    Like an `Env`, it may have a `family`, a `scenario` and a `version`.
    """

    n_agents: int
    max_steps: int  # an episode that gets this far is truncated
    observation_space: Space  # of one agent
    action_space: Space  # of one agent
    state_space: Space | None = None  # without one, the global state joins all observations
    marks_the_mover: bool = False  # whether that join also tells who is alive
    channels_first: bool = False  # whether images are [C, H, W]
    has_threads: bool = False  # whether one engine can share its games among several cores
    leaks_when_reseeded: bool = False  # if so, each later `Pool.reset` starts new workers
    score_names: tuple[str, ...] = ()  # what evaluations report besides the return
    step_metric_names: tuple[str, ...] = ()  # what steps may report, for training to log
    return_convention: str | None = None  # as in `Env`
    cooperative: bool = False  # as in `Env`
    sides: Sequence[int] | None = None  # as in `Env`
    takes_turns: bool = False  # as in `Env`
    frame_seconds: float = 0.1  # between the frames of a replay
    recording_formats: tuple[str, ...] = ()  # file endings that `recording` can write

    @abstractmethod
    def make_engine(self, placement: Placement) -> Engine:
        """Runs in a worker."""

    @property
    def interpreter(self) -> str:
        """The Python of the workers. It needs NumPy and Gymnasium."""
        return sys.executable

    def for_evaluation(self) -> "HostGame":
        """The game that scores a policy which was trained on this one."""
        return self

    def recording(self, file_format: str) -> "HostGame":
        """The same game, whose engines write each episode to one such file in their folder."""
        raise NotImplementedError
