"""The robot warehouse of Papoudakis et al. 2021 (arXiv 2006.07869), by Jumanji's rules.

A cell is one number: its row times `STRIDE`, plus its column. S counts shelves.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Discrete
from jax import Array

from jaxmarl_envs.core import TimeStep, freeze_finished
from jaxmarl_envs.errors import MAX_STEPS, InputError, read_size, require_choice, require_flag
from jaxmarl_envs.grid import picture
from jaxmarl_envs.grid.team import MAX_AGENTS, draw_distinct, team_step

WAIT, FORWARD, LEFT, RIGHT, TOGGLE = range(5)
UPWARDS, RIGHTWARDS, DOWNWARDS, LEFTWARDS = range(4)
STRIDE = 32  # wider than any floor, so that no row's end lies beside the next row's start
NOWHERE = -4 * STRIDE  # out of every robot's sight
# Rows and columns of racks, each of which is 8 cells by 2.
RACKS = {"tiny": (1, 3), "small": (2, 3), "medium": (2, 5), "large": (3, 5), "xlarge": (4, 5)}

_NAME = re.compile(r"([a-z]+)-([1-9][0-9]{0,5})ag(-easy|-hard|)")
_REQUESTS_PER_ROBOT = {"": 1, "-easy": 2, "-hard": 0.5}
_FLAGS_IN_WORD = (6, 20, 20, 18)  # an observation's flags are worked out as bits, lowest first
_OWN_SLOT = 4  # of the 9 cells in a robot's sight, row by row


class WarehouseState(NamedTuple):
    robots: Array  # [A] cells
    facing: Array  # [A] directions
    is_loaded: Array  # [A] bool
    is_hit: Array  # [A] bool: another robot has driven into or out of its cell after it
    shelves: Array  # [S] cells, those of the requested shelves first
    time: Array  # []
    shelves_in_sight: Any = None  # [A] words of 2 flags a cell: a shelf, and whether requested


class Warehouse:
    """Robots carry requested shelves to the goals. A collision ends the episode."""

    family, version = "rware", 1
    cooperative = True
    return_convention = "the shelves that the team delivers"
    score_names = ("collision_rate",)
    frame_seconds = 0.1

    def __init__(
        self,
        scenario: str,
        size: str,
        n_agents: int,
        n_requests: int,
        max_steps: int,
        one_hot: bool,
    ) -> None:
        self.scenario, self.n_agents, self.n_requests = scenario, n_agents, n_requests
        self.max_steps = read_size("max_steps", max_steps, maximum=MAX_STEPS)
        self.height, self.width = 9 * RACKS[size][0] + 2, 3 * RACKS[size][1] + 1
        self.n_shelves = _count_shelves(size)
        self.goals = [STRIDE * (self.height - 1) + self.width // 2 + x for x in (-1, 0)]
        require_flag("one_hot", one_hot)
        self._one_hot = one_hot
        place = [1] * (self.height + self.width) if one_hot else [self.height - 1, self.width - 1]
        highest = np.array(place + [1] * sum(_FLAGS_IN_WORD))
        self.observation_space: Box = Box(0, highest, dtype=np.int8)
        self.action_space: Discrete = Discrete(5)
        self.score_scales = {
            "eval_return": {"low": 0},
            "collision_rate": {"better": "lower", "low": 0, "high": 1},
        }

    def reset(self, key: Array) -> tuple[WarehouseState, TimeStep]:
        n_agents, n_shelves = self.n_agents, self.n_shelves
        shares = jax.random.uniform(key, (2 * n_agents + self.n_requests,), jnp.float32)
        for_cells, for_facing, for_requests = jnp.split(shares, [n_agents, 2 * n_agents])
        places = draw_distinct(for_cells, self.height * self.width)
        order = draw_distinct(for_requests, n_shelves, rest=n_shelves - self.n_requests)
        state = WarehouseState(
            robots=places // self.width * STRIDE + places % self.width,
            facing=jnp.int32(4 * for_facing),
            is_loaded=jnp.zeros(n_agents, bool),
            is_hit=jnp.zeros(n_agents, bool),
            shelves=self._home(order),
            time=jnp.int32(0),
        )
        return self.show(state, jnp.float32(0))

    def step(
        self, state: WarehouseState, action: Array, key: Array
    ) -> tuple[WarehouseState, TimeStep]:
        """`action` is [A]. A masked move counts as waiting."""
        moved = self._drive(state, jnp.asarray(action))
        shelves, reward = self._deliver(moved.shelves, key)
        moved = moved._replace(shelves=shelves)
        state, reward = freeze_finished(self._is_over(state), state, moved, reward)
        return self.show(state, reward)

    def show(self, state: WarehouseState, reward: Array) -> tuple[WarehouseState, TimeStep]:
        """Also brings `shelves_in_sight` up to date, which spares the next step a search."""
        state = jax.lax.optimization_barrier(state)  # or XLA works it out anew for each robot
        flags = jnp.where(jnp.arange(self.n_shelves) < self.n_requests, 0b11, 0b01)
        state = state._replace(shelves_in_sight=_in_sight(state.robots, state.shelves, flags, 2))
        mask = ~(_is_blocked(state)[:, None] & (jnp.arange(5) == FORWARD))
        endings = self._is_over(state), jnp.bool_(False)
        return state, team_step(self._observe(state), mask, reward, *endings)

    def scores(self, state: WarehouseState) -> dict[str, Array]:
        return {"collision_rate": jnp.float32(state.is_hit.any())}

    def render(self, state: WarehouseState) -> np.ndarray:
        state, board = jax.device_get(state), picture.Board(self.height, self.width)
        for goal in self.goals:
            board.square(divmod(goal, STRIDE), picture.GOAL, size=1)
        for number, shelf in enumerate(state.shelves.tolist()):
            colour = picture.WANTED if number < self.n_requests else picture.SHELF
            board.square(divmod(shelf, STRIDE), colour)
        for robot, facing, is_loaded, is_hit in np.stack(state[:4], axis=1).tolist():
            colour = picture.HIT if is_hit else picture.LOADED if is_loaded else picture.AGENT
            board.arrow(divmod(robot, STRIDE), colour, quarter_turns=facing)
        return board.frame()

    def _home(self, shelf: Array) -> Array:
        """The cells on which the shelves of these numbers start, rack by rack."""
        rack, place = shelf >> 4, shelf & 15
        across = self.width // 3
        rack += rack >= self.n_shelves // 16 - across // 2
        row, column = 9 * (rack // across) + (place >> 1), 3 * (rack % across) + (place & 1)
        return STRIDE * (row + 1) + column + 1

    def _is_corridor(self, cells: Array) -> Array:
        """The rack before the goals is left out, so that robots can queue there."""
        row, column, last = cells // STRIDE, cells % STRIDE, self.height - 1
        is_queue = (row > last - 10) & (column // 3 == self.width // 6)
        return (row % 9 == 0) | (column % 3 == 0) | (row == last) | is_queue

    def _is_over(self, state: WarehouseState) -> Array:
        """To Jumanji the time limit is a true ending."""
        return state.is_hit.any() | (state.time == self.max_steps)

    def _ahead(self, state: WarehouseState) -> Array:
        """[A] the cell before each robot, or its own at a wall."""
        down, right = _heading(state.facing)
        row, column = state.robots // STRIDE + down, state.robots % STRIDE + right
        return STRIDE * row.clip(0, self.height - 1) + column.clip(0, self.width - 1)

    def _drive(self, state: WarehouseState, action: Array) -> WarehouseState:
        """The robots act in the order of their numbers. Pairs of them are [robot, other]."""
        drives = (action == FORWARD) & ~_is_blocked(state)
        turn = jnp.int32(action == RIGHT) - (action == LEFT)
        before, hauls = state.robots, drives & state.is_loaded
        after = jnp.where(drives, self._ahead(state), before)

        is_other, is_later = ~np.eye(self.n_agents, dtype=bool), ~np.tri(self.n_agents, dtype=bool)
        shares_cell = after[:, None] == after
        crosses = drives & (shares_cell | (after[:, None] == before))
        is_hit = (crosses & (is_later | (is_other & ~drives[:, None]))).any(axis=1)

        # In a collision, a shelf may replace one that has just come, or be lifted by the one hit.
        is_replaced = (shares_cell & hauls & is_later).any(axis=1)
        is_brought = (shares_cell & hauls & is_later.T).any(axis=1)
        lifts = (action == TOGGLE) & (_sees_shelf(state, _OWN_SLOT) | is_brought)
        holds = drives | (turn != 0) | self._is_corridor(before)  # even waiting sets a shelf down
        is_loaded = jnp.where(state.is_loaded, holds, lifts)

        shelves, ends = state.shelves, jnp.where(is_replaced, NOWHERE, after)
        for start, end in zip(jnp.where(hauls, before, NOWHERE - 1), ends, strict=True):
            shelves = jnp.where(state.shelves == start, end, shelves)
        robots = after, (state.facing + turn) % 4, is_loaded, is_hit
        return WarehouseState(*robots, shelves, state.time + 1, state.shelves_in_sight)

    def _deliver(self, shelves: Array, key: Array) -> tuple[Array, Array]:
        """A requested shelf on a goal pays 1, and changes places in the list with a spare one."""
        shares = jax.random.uniform(key, (len(self.goals),), jnp.float32)
        spares = self.n_requests + jnp.int32(shares * (len(shelves) - self.n_requests))
        reward = jnp.float32(0)
        for goal, spare in zip(self.goals, spares, strict=True):
            pays = (shelves[: self.n_requests] == goal).any()
            swapped = jnp.where(shelves == goal, shelves.take(spare, mode="clip"), shelves)
            swapped = jnp.where(jnp.arange(len(shelves)) == spare, goal, swapped)
            shelves, reward = jnp.where(pays, swapped, shelves), reward + pays
        return shelves, reward

    def _observe(self, state: WarehouseState) -> Array:
        """[A, features]: its place and its own flags, the robots around it, and the shelves."""
        cells, shelves, heading = state.robots, state.shelves_in_sight, 2 << state.facing
        own = state.is_loaded | heading | self._is_corridor(cells) << 5
        robots = partial(_in_sight, cells, cells, jnp.where(state.is_hit, 0, 1 | heading), 5)
        before, onwards = robots(range(_OWN_SLOT)), robots(range(_OWN_SLOT, 9))
        after = jnp.where(state.is_hit, onwards, onwards >> 5)
        shelves = jnp.where(state.is_hit, _pushed_along(shelves, by=onwards >> 20), shelves)
        place = [cells[:, None] // STRIDE, cells[:, None] % STRIDE]
        if self._one_hot:
            place = [place[0] == jnp.arange(self.height), place[1] == jnp.arange(self.width)]
        words = zip((own, before, after, shelves), _FLAGS_IN_WORD, strict=True)
        flags = [word[:, None] >> jnp.arange(count) & 1 for word, count in words]
        return jnp.concatenate([jnp.int8(part) for part in place + flags], axis=1)


def _count_shelves(size: str) -> int:
    return 16 * (RACKS[size][0] * RACKS[size][1] - 1)


def _sees_shelf(state: WarehouseState, slot: Array | int) -> Array:
    return state.shelves_in_sight >> 2 * slot & 1 == 1


def _is_blocked(state: WarehouseState) -> Array:
    """[A] bool: it is loaded, and faces another shelf."""
    down, right = _heading(state.facing)
    return state.is_loaded & _sees_shelf(state, _OWN_SLOT + 3 * down + right)


def _heading(facing: Array) -> tuple[Array, Array]:
    """What a move adds to the row and to the column."""
    down = jnp.int32(facing == DOWNWARDS) - (facing == UPWARDS)
    return down, jnp.int32(facing == RIGHTWARDS) - (facing == LEFTWARDS)


def _in_sight(
    robots: Array, cells: Array, flags: Array, bits: int, slots: range = range(9)
) -> Array:
    """[A] words with the `flags` of what is on `cells`, for these of the 9 cells around a robot."""
    offset = cells - robots[:, None] + STRIDE + 1
    row, column = offset >> 5, offset & 31
    slot = 3 * row + column
    is_seen = (column < 3) & (slot >= slots.start) & (slot < slots.stop)
    return jnp.where(is_seen, flags << bits * (slot - slots.start), 0).sum(axis=1)


def _pushed_along(shelves: Array, by: Array) -> Array:
    """Jumanji's slip in the last observation of a robot that was hit, on which nobody acts.

    Its own cell takes 5 flags too, so shelves that no longer fit overwrite the last two flags.
    """
    word = by | (shelves & 0xFFF) << 5
    for slot in range(6, 9):
        shelf = shelves >> 2 * slot & 0b11
        word = jnp.where(shelf > 0, word & 0xFFFF | shelf << 16, word)
    return word


def canonical_member(name: str) -> str:
    return name.lower()


def find_factory(name: str) -> Callable[..., Warehouse]:
    if not (parts := _NAME.fullmatch(name)):
        raise InputError(
            f"There is no warehouse {name!r}. Write rware/<size>-<robots>ag, and then -easy or "
            "-hard for twice or half the requests, as in rware/tiny-2ag or rware/small-4ag-hard."
        )
    size, n_agents = parts[1], read_size("The number of robots", int(parts[2]), 1, MAX_AGENTS)
    require_choice("size of warehouse", size, RACKS)
    n_requests = int(n_agents * _REQUESTS_PER_ROBOT[parts[3]])
    n_shelves = _count_shelves(size)
    if not 0 < n_requests < n_shelves:
        raise InputError(
            f"rware/{name} would have {n_requests} requests, but its {n_shelves} shelves allow "
            f"1 to {n_shelves - 1}. Choose {'fewer' if n_requests else 'more'} robots."
        )

    def warehouse(max_steps: int = 500, one_hot: bool = False) -> Warehouse:
        return Warehouse(name, size, n_agents, n_requests, max_steps, one_hot)

    return warehouse
