"""A team's return over every schedule of visits.

A prisoner's choices follow from its own history alone, and a million schedules hold only some ten
thousand histories. So each history is played once. N counts schedules so far, and R histories.
"""

from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from jaxmarl_envs.switch.game import SwitchRiddle

MAX_SCHEDULES = 4**10
NOTHING = -1  # in place of a message
_MOST_AT_ONCE = 4**8  # schedules, which bounds the memory


class Prisoners(Protocol):
    """A deterministic team, whose messages are whole numbers."""

    def start(self, n_agents: int) -> Any:
        """The memory before the first day, each leaf [A, 1, ...]."""

    def play_day(
        self, day: int, memory: Any, inside: np.ndarray, heard: np.ndarray
    ) -> tuple[Any, np.ndarray, np.ndarray]:
        """The next memory, whether each would Tell, [A, R], and what it says, [A, R].

        `inside` is [A, R]. `heard` is [A, R, 1], or with broadcast [A, R, A - 1], starting from
        the listener's successor. Days count from 0.
        """


class _Schedules(NamedTuple):
    """Beginnings of schedules, on which nobody has told."""

    visited: np.ndarray  # [N, A] bool
    history: np.ndarray  # [N, A] each prisoner's row of the memory
    said: np.ndarray  # [N, A] on the last day
    occupant: np.ndarray  # [N] on the last day

    def take(self, rows: Any) -> "_Schedules":
        return _Schedules(*(column[rows] for column in self))


def count_schedules(game: SwitchRiddle) -> int:
    return game.n_agents**game.max_steps


def exact_return(game: SwitchRiddle, team: Prisoners, broadcast: bool = False) -> float:
    """As a share of the oracle's."""
    return total_return(game, team, broadcast) / count_schedules(game) / game.oracle_return


def total_return(game: SwitchRiddle, team: Prisoners, broadcast: bool = False) -> int:
    """Schedules won less schedules lost. With `broadcast` everyone hears everyone else."""
    n_agents = game.n_agents
    agents = np.arange(n_agents)

    def from_day(day: int, before: _Schedules, memory: Any) -> int:
        count = len(before.occupant)
        if day == game.max_steps or count == 0:
            return 0
        if count * n_agents > _MOST_AT_ONCE:
            parts = np.array_split(np.arange(count), n_agents)
            return sum(from_day(day, before.take(part), memory) for part in parts)

        before = before.take(np.arange(count).repeat(n_agents))
        occupant, each = np.tile(agents, count), np.arange(count * n_agents)
        inside = occupant[:, None] == agents
        if broadcast:
            heard = before.said[:, (agents[:, None] + agents[1:]) % n_agents]
        else:
            heard = np.where(inside, before.said[each, before.occupant, None], NOTHING)[..., None]

        example, history = _distinct(np.dstack([before.history, inside, heard]))
        own = example, agents[:, None]
        memory = jax.tree.map(lambda x: x[agents[:, None], before.history[own]], memory)
        memory, tells, says = team.play_day(day, memory, inside[own], heard[own])

        today = _Schedules(before.visited | inside, history, says[agents, history], occupant)
        told = tells[occupant, history[each, occupant]]
        verdicts = int(np.where(today.visited[told].all(axis=1), 1, -1).sum())
        endings = n_agents ** (game.max_steps - day - 1)
        return verdicts * endings + from_day(day + 1, today.take(~told), memory)

    blank = np.zeros((1, n_agents), int)
    start = _Schedules(blank.astype(bool), blank, blank + NOTHING, blank[:, 0])
    return from_day(0, start, team.start(n_agents))


def _distinct(facts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each prisoner's `facts`, [N, A, F]: a schedule for each distinct row, [A, R], and each
    schedule's row, [N, A]. A prisoner with fewer than R rows repeats some.
    """
    examples, rows = [], []
    for own in facts.swapaxes(0, 1):
        row = own[:, 0]
        for column in own.T[1:] - NOTHING:  # many times faster than unique along an axis
            key = row * (column.max() + 1) + column
            _, example, row = np.unique(key, return_index=True, return_inverse=True)
        examples.append(example)
        rows.append(row)
    most = max(map(len, examples))
    return np.stack([np.resize(example, most) for example in examples]), np.stack(rows, axis=1)
