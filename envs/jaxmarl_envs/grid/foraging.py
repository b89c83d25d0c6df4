"""Level-based foraging (Albrecht and Ramamoorthy 2013), by Jumanji's rules. F counts food."""

import re
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Discrete
from jax import Array

from jaxmarl_envs.core import TimeStep, freeze_finished
from jaxmarl_envs.errors import MAX_STEPS, InputError, read_size
from jaxmarl_envs.grid import picture
from jaxmarl_envs.grid.team import MAX_AGENTS, draw_distinct, team_step
from jaxmarl_envs.spaces import legal_choice

WAIT, UP, DOWN, LEFT, RIGHT, LOAD = range(6)

_COUNT = "([1-9][0-9]{0,5})"
_NAME = re.compile(rf"(2s-|){_COUNT}x\2-{_COUNT}p-{_COUNT}f(-coop|)")
_MAX_SIDE = 64
_MAX_LEVEL = 2  # of an agent
_MOST_LOADERS = 3  # that any food needs


class Things(NamedTuple):
    """The agents, [A], or the food, [F]."""

    row: Array
    column: Array
    level: Array


class ForagingState(NamedTuple):
    agents: Things
    food: Things
    is_eaten: Array  # [F] bool
    time: Array  # []


class Foraging:
    """Food is eaten once the levels of the agents that load it from its sides reach its own."""

    family, version = "lbf", 1
    cooperative = True
    return_convention = "the share of all food that the team eats, by level"
    frame_seconds = 0.3

    def __init__(
        self,
        scenario: str,
        side: int,
        sight: int,
        n_agents: int,
        n_food: int,
        is_coop: bool,
        max_steps: int,
    ) -> None:
        self.scenario, self.side, self.sight = scenario, side, sight
        self.n_agents, self.n_food, self.is_coop = n_agents, n_food, is_coop
        self.max_steps = read_size("max_steps", max_steps, maximum=MAX_STEPS)
        highest = max(side - 1, _MAX_LEVEL * _MOST_LOADERS)
        self.observation_space: Box = Box(-1, highest, (3 * (n_food + n_agents),), np.int8)
        self.action_space: Discrete = Discrete(6)
        self.score_scales = {"eval_return": {"low": 0, "high": 1}}

    def reset(self, key: Array) -> tuple[ForagingState, TimeStep]:
        shares = jax.random.uniform(key, (2, self.n_food + self.n_agents), jnp.float32)
        for_food, for_agents = jnp.split(shares, [self.n_food], axis=1)
        levels = 1 + jnp.int32(_MAX_LEVEL * for_agents[1])
        loaders = min(self.n_agents, _MOST_LOADERS)
        heaviest = 2 * loaders - jnp.minimum((levels == 1).sum(), loaders)  # the weakest's sum
        weights = 1 + jnp.int32(heaviest * for_food[1])
        weights = jnp.full(self.n_food, heaviest) if self.is_coop else weights
        food = Things(*self._scatter_food(for_food[0]), weights)
        agents = Things(*self._scatter_agents(for_agents[0], food), levels)
        state = ForagingState(agents, food, jnp.zeros(self.n_food, bool), jnp.int32(0))
        return state, self.show(state, jnp.float32(0))

    def step(
        self, state: ForagingState, action: Array, key: Array
    ) -> tuple[ForagingState, TimeStep]:
        """`action` is [A]. A masked one counts as waiting."""
        action, agents, food = jnp.asarray(action), state.agents, state.food
        row, column = _moved(agents.row, agents.column, action)
        is_alone = ((row[:, None] == row) & (column[:, None] == column)).sum(axis=1) == 1
        moves = is_alone & self._is_free(state, row, column)
        row, column = jnp.where(moves, row, agents.row), jnp.where(moves, column, agents.column)

        strength = jnp.where(action == LOAD, agents.level, 0)
        is_loaded = (strength[:, None] * _is_beside(state)).sum(axis=0) >= food.level
        reward = (is_loaded * food.level).sum() / food.level.sum()
        agents = Things(row, column, agents.level)
        moved = ForagingState(agents, food, state.is_eaten | is_loaded, state.time + 1)
        is_over = state.is_eaten.all() | (state.time == self.max_steps)
        state, reward = freeze_finished(is_over, state, moved, reward)
        return state, self.show(state, reward)

    def show(self, state: ForagingState, reward: Array) -> TimeStep:
        action, agents = jnp.arange(6), state.agents
        may_enter = self._is_free(
            state, *_moved(agents.row[:, None], agents.column[:, None], action)
        )
        may_load = _is_beside(state).any(axis=1, keepdims=True)
        mask = (action == WAIT) | may_enter | ((action == LOAD) & may_load)
        is_cleared = state.is_eaten.all()
        is_late = (state.time == self.max_steps) & ~is_cleared
        return team_step(self._observe(state), mask, reward, is_cleared, is_late)

    def render(self, state: ForagingState) -> np.ndarray:
        state, board = jax.device_get(state), picture.Board(self.side, self.side)
        for *cell, level in np.stack(state.food, axis=1)[~state.is_eaten]:
            board.disc(cell, picture.WANTED)
            board.number(cell, level)
        for *cell, level in np.stack(state.agents, axis=1):
            board.square(cell, picture.AGENT)
            board.number(cell, level)
        return board.frame()

    def _scatter_food(self, shares: Array) -> tuple[Array, Array]:
        """Rows and columns, [F]: off the border, and never side by side."""
        inner = self.side - 2
        rows, columns = np.divmod(np.arange(inner**2, dtype=np.int32), inner)

        def place(is_open: Array, share: Array) -> tuple[Array, tuple[Array, Array]]:
            row, column = divmod(legal_choice(is_open, share), inner)
            return is_open & (abs(rows - row) + abs(columns - column) > 1), (row + 1, column + 1)

        return jax.lax.scan(place, jnp.ones(inner**2, bool), shares)[1]

    def _scatter_agents(self, shares: Array, food: Things) -> tuple[Array, Array]:
        """Rows and columns, [A]. Jumanji bars each row whose number is a food's row or column."""
        rows = jnp.arange(self.side)[:, None]
        open_so_far = jnp.cumsum(((rows != food.row) & (rows != food.column)).all(axis=1))
        rank, column = divmod(draw_distinct(shares, self.side * open_so_far[-1]), self.side)
        return (open_so_far <= rank[:, None]).sum(axis=1), column

    def _is_free(self, state: ForagingState, row: Array, column: Array) -> Array:
        """Whether each of these cells is on the board, and holds neither an agent nor food."""

        def holds(things: Things) -> Array:
            return (row[..., None] == things.row) & (column[..., None] == things.column)

        is_taken = holds(state.agents).any(axis=-1) | (holds(state.food) & ~state.is_eaten).any(-1)
        return ~is_taken & (jnp.minimum(row, column) >= 0) & (jnp.maximum(row, column) < self.side)

    def _observe(self, state: ForagingState) -> Array:
        """[A, 3 (F + A)]: the row, column and level of each food, of oneself, and of the others."""
        agents, numbers = state.agents, range(self.n_agents)
        own_first = np.array([[own, *(n for n in numbers if n != own)] for own in numbers])
        food = state.food._replace(level=state.food.level * ~state.is_eaten)
        row, column, level = (
            jnp.concatenate([jnp.tile(of_food, (self.n_agents, 1)), of_agents[own_first]], axis=1)
            for of_food, of_agents in zip(food, agents, strict=True)
        )
        own_row, own_column = agents.row[:, None], agents.column[:, None]
        distance = jnp.maximum(abs(row - own_row), abs(column - own_column))
        # Places count from the corner of the part of the board that is in sight.
        top, left = (jnp.maximum(own - self.sight, 0) for own in (own_row, own_column))
        seen = jnp.stack([row - top, column - left, level], axis=-1)
        is_seen = (level > 0) & (distance <= self.sight)
        seen = jnp.where(is_seen[..., None], seen, jnp.array([-1, -1, 0]))
        return jnp.int8(seen).reshape(self.n_agents, -1)


def _moved(row: Array, column: Array, action: Array) -> tuple[Array, Array]:
    return row + (action == DOWN) - (action == UP), column + (action == RIGHT) - (action == LEFT)


def _is_beside(state: ForagingState) -> Array:
    """[A, F] bool, of the food that is left."""
    agents, food = state.agents, state.food
    distance = abs(agents.row[:, None] - food.row) + abs(agents.column[:, None] - food.column)
    return (distance == 1) & ~state.is_eaten


def canonical_member(name: str) -> str:
    return name.lower()


def find_factory(name: str) -> Callable[..., Foraging]:
    if not (parts := _NAME.fullmatch(name)):
        raise InputError(
            f"There is no foraging task {name!r}. Write lbf/<side>x<side>-<agents>p-<food>f for a "
            "square board, with 2s- before it for a sight of 2, and -coop after it for the "
            "heaviest food, as in lbf/10x10-3p-3f or lbf/2s-8x8-2p-2f-coop."
        )
    side = read_size("The board's side", int(parts[2]), 5, _MAX_SIDE)
    n_agents = read_size("The number of agents", int(parts[3]), 1, MAX_AGENTS)
    n_food, sight = int(parts[4]), 2 if parts[1] else side
    # A food may bar 5 cells to other food, and 2 rows to the agents.
    if 5 * n_food + n_agents >= (side - 2) ** 2 or n_agents > side * max(2, side - 2 * n_food):
        raise InputError(
            f"The board of lbf/{name} may have no room for them all. "
            "Choose a larger one, or fewer agents or less food."
        )

    def foraging(max_steps: int = 100) -> Foraging:
        return Foraging(name, side, sight, n_agents, n_food, bool(parts[5]), max_steps)

    return foraging
