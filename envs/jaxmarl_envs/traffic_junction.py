"""The traffic junction of Sukhbaatar et al. 2016, by the rules of IC3Net's code.

An agent is a slot, which holds one car after another. A cell is (row, column), from the top left.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Discrete
from jax import Array

from jaxmarl_envs.core import TimeStep, freeze_finished
from jaxmarl_envs.errors import MAX_STEPS, InputError, is_number, read_size
from jaxmarl_envs.spaces import legal_choice

Route = list[tuple[int, int]]
ADVANCE, BRAKE = 0, 1
_COST_OF_AGE = 0.01
_COST_OF_COLLISION = 10.0
VERGE, ROAD = (226, 236, 220), (90, 90, 96)
MOVING, BRAKING, COLLIDED = (110, 180, 255), (255, 200, 60), (230, 40, 40)

_PIXELS = 336
_MARGIN = 0.15  # of a cell, on each side of a car


class Roads:
    """Tables of the routes that start at each entry, which all have equally many."""

    def __init__(self, scenario: str, side: int, by_entry: list[list[Route]]) -> None:
        self.scenario = scenario
        self.side, self.n_entries, self.routes_per_entry = side, len(by_entry), len(by_entry[0])
        self.routes = [route for routes in by_entry for route in routes]
        cells = sorted({cell for route in self.routes for cell in route})
        self.cells = np.array(cells)  # [cells, 2] those of the road, which this order numbers
        self.lengths = np.array([len(route) for route in self.routes], np.int32)  # [routes]
        self.cell_at = np.zeros((len(self.routes), self.lengths.max()), np.int32)  # [route, place]
        for row, route in zip(self.cell_at, self.routes, strict=True):
            row[: len(route)] = [cells.index(cell) for cell in route]

    def surroundings(self, vision: int) -> np.ndarray:
        """[cells, (2 vision + 1)^2] the cells around each, row by row. Off the road it is -1."""
        grid = np.full((self.side, self.side), -1, np.int32)
        grid[tuple(self.cells.T)] = np.arange(len(self.cells))
        padded = np.pad(grid, vision, constant_values=-1)
        windows = np.lib.stride_tricks.sliding_window_view(padded, (2 * vision + 1,) * 2)
        return windows[tuple(self.cells.T)].reshape(len(self.cells), -1)


def one_way(side: int) -> Roads:
    """One road down and one to the right, with no turns."""
    down = [(row, side // 2) for row in range(side)]
    return Roads("easy", side, [[down], [[(column, row) for row, column in down]]])


def two_way(side: int) -> Roads:
    """Cars keep to the right, and go straight, right or left from each of four entries."""
    near, far = side // 2 - 1, side // 2
    straight = [(row, near) for row in range(side)]
    right = straight[:near] + [(near, column) for column in range(near, -1, -1)]
    left = straight[:far] + [(far, column) for column in range(near, side)]
    by_entry = [[straight, right, left]]
    for _ in range(3):  # a quarter turn of the last entry's
        by_entry.append([[(col, side - 1 - row) for row, col in route] for route in by_entry[-1]])
    return Roads("medium", side, by_entry)


class Cars(NamedTuple):
    """An empty slot is all zeros."""

    is_present: Array  # [A] bool
    route: Array  # [A]
    place: Array  # [A] along the route, from 0
    age: Array  # [A] steps since it entered
    has_braked: Array  # [A] bool, at the last step


class JunctionState(NamedTuple):
    cars: Cars
    time: Array  # []
    has_collided: Array  # [] bool: whether any cars have, so far
    arrivals: Array  # [] cars that have driven their whole route


class TrafficJunction:
    """Cars advance along their routes or brake, and pay for their age and for sharing a cell."""

    family, version = "traffic_junction", 1
    cooperative = True
    return_convention = "the mean over the cars' slots"
    score_names = ("success_rate", "arrivals")
    frame_seconds = 0.4

    def __init__(
        self, roads: Roads, n_agents: int, max_steps: int, entry_chance: float, vision: int
    ) -> None:
        if not (is_number(entry_chance) and 0 < entry_chance <= 1):
            raise InputError(f"entry_chance must be above 0 and at most 1, not {entry_chance!r}.")
        self.roads, self.scenario, self.entry_chance = roads, roads.scenario, entry_chance
        self.n_agents = read_size("n_agents", n_agents)
        self.max_steps = read_size("max_steps", max_steps, maximum=MAX_STEPS)
        self._in_sight = roads.surroundings(read_size("vision", vision, 0, roads.side - 1))
        size = 1 + len(roads.routes) + sum(self._in_sight.shape)
        self.observation_space: Box = Box(0.0, self.n_agents, (size,))
        self.action_space: Discrete = Discrete(2)

    def reset(self, key: Array) -> tuple[JunctionState, TimeStep]:
        """The roads start empty."""
        no, zero = jnp.zeros(self.n_agents, bool), jnp.zeros(self.n_agents, jnp.int32)
        cars = Cars(no, zero, zero, zero, no)
        state = JunctionState(cars, jnp.int32(0), jnp.bool_(False), jnp.int32(0))
        return state, self._observe(state, jnp.zeros(self.n_agents, jnp.float32))

    def step(
        self, state: JunctionState, action: Array, key: Array
    ) -> tuple[JunctionState, TimeStep]:
        """`action` is [A]. An empty slot's has no effect."""
        cars, arrivals = self._drive(state.cars, jnp.asarray(action) == BRAKE)
        cars = self._admit(cars, key)
        cell = self._cell(cars)
        collides = cars.is_present & ((cell[:, None] == cell).sum(axis=1) > 1)
        reward = -(_COST_OF_AGE * cars.age + _COST_OF_COLLISION * collides).astype(jnp.float32)
        so_far = state.has_collided | collides.any(), state.arrivals + arrivals
        moved = JunctionState(cars, state.time + 1, *so_far)
        state, reward = freeze_finished(state.time == self.max_steps, state, moved, reward)
        return state, self._observe(state, reward)

    def scores(self, state: JunctionState) -> dict[str, Array]:
        return {
            "success_rate": jnp.float32(~state.has_collided),
            "arrivals": jnp.float32(state.arrivals),
        }

    def render(self, state: JunctionState) -> np.ndarray:
        cars = jax.device_get(state.cars)
        cells = self.roads.cell_at[cars.route, cars.place]
        return _draw(self.roads, cells[cars.is_present], cars.has_braked[cars.is_present])

    def _drive(self, cars: Cars, brakes: Array) -> tuple[Cars, Array]:
        """The cars that remain, and how many have left."""
        moved = cars._replace(place=cars.place + ~brakes, age=cars.age + 1, has_braked=brakes)
        leaves = cars.is_present & (moved.place == jnp.asarray(self.roads.lengths)[cars.route])
        stays = cars.is_present & ~leaves
        return jax.tree.map(lambda x: x * stays, moved), leaves.sum(dtype=jnp.int32)

    def _admit(self, cars: Cars, key: Array) -> Cars:
        """Each entry in turn may put a car in a free slot, even if its cell is taken."""
        choices = self.roads.routes_per_entry
        draws = jax.random.uniform(key, (self.roads.n_entries, 3), jnp.float32)
        for entry, (for_car, for_slot, for_route) in enumerate(draws):
            is_free = ~cars.is_present
            is_chosen = jnp.arange(self.n_agents) == legal_choice(is_free, for_slot)
            is_new = is_free & is_chosen & (for_car < self.entry_chance)
            route = entry * choices + jnp.int32(for_route * choices)
            cars = cars._replace(
                is_present=cars.is_present | is_new, route=jnp.where(is_new, route, cars.route)
            )
        return cars

    def _cell(self, cars: Cars) -> Array:
        """[A]. An empty slot has one past the last, which is in nobody's sight."""
        cell = jnp.asarray(self.roads.cell_at)[cars.route, cars.place]
        return jnp.where(cars.is_present, cell, len(self.roads.cells))

    def _observe(self, state: JunctionState, reward: Array) -> TimeStep:
        cars, cell = state.cars, self._cell(state.cars)
        is_on = cell[:, None] == jnp.arange(len(self.roads.cells))
        in_sight = jnp.asarray(self._in_sight).take(cell, axis=0, mode="clip")
        seen = (
            cars.has_braked[:, None],
            cars.route[:, None] == jnp.arange(len(self.roads.routes)),
            is_on,
            (in_sight[..., None] == cell).sum(axis=-1),
        )
        by_cell = is_on.sum(axis=0), (is_on * cars.age[:, None]).sum(axis=0) / self.max_steps
        return TimeStep(
            obs=jnp.concatenate(seen, axis=-1, dtype=jnp.float32) * cars.is_present[:, None],
            global_state=jnp.concatenate(by_cell, dtype=jnp.float32),
            action_mask=jnp.ones((self.n_agents, 2), bool),
            alive=cars.is_present,
            reward=reward,
            terminated=jnp.bool_(False),
            truncated=state.time == self.max_steps,
        )


def easy(
    n_agents: int = 5, max_steps: int = 20, entry_chance: float = 0.3, vision: int = 0
) -> TrafficJunction:
    """Two one-way roads, at the chance with which the authors' curriculum ends."""
    return TrafficJunction(one_way(7), n_agents, max_steps, entry_chance, vision)


def medium(
    n_agents: int = 10, max_steps: int = 40, entry_chance: float = 0.2, vision: int = 0
) -> TrafficJunction:
    """Two two-way roads, at the chance with which CommNet's curriculum ends."""
    return TrafficJunction(two_way(14), n_agents, max_steps, entry_chance, vision)


def _draw(roads: Roads, cells: np.ndarray, are_braking: np.ndarray) -> np.ndarray:
    """[H, W, 3] uint8, from the cells of the cars on the road, [cars]."""
    grid = np.full((roads.side, roads.side, 3), VERGE, np.uint8)
    grid[tuple(roads.cells.T)] = ROAD
    size = _PIXELS // roads.side
    frame, margin = grid.repeat(size, axis=0).repeat(size, axis=1), round(_MARGIN * size)
    for cell, is_braking in zip(cells, are_braking, strict=True):
        (top, left), span = size * roads.cells[cell] + margin, size - 2 * margin
        colour = COLLIDED if (cells == cell).sum() > 1 else BRAKING if is_braking else MOVING
        frame[top : top + span, left : left + span] = colour
    return frame
