"""What the particle games share: discs that push themselves about a plane, among landmarks."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Discrete, Space
from jax import Array

from jaxmarl_envs.core import TimeStep, freeze_finished
from jaxmarl_envs.errors import (
    MAX_STEPS,
    InputError,
    is_number,
    read_size,
    require_choice,
    require_flag,
)
from jaxmarl_envs.spaces import mask_size

N_MOVES = 5  # rest, -x, +x, -y, +y; the paper's variant has the signs the other way

_TIME_STEP = 0.1
_DAMPING = 0.25
_THRUST = 5.0
_STIFFNESS = 100.0
_SOFTNESS = 1e-3  # the distance over which a contact sets in
_PAPER_LANDMARK_RANGE = 0.8
_CONVENTIONS = {
    "mpe2": "per agent, as in mpe2",
    "paper": "summed over the team, as in the MAPPO paper's code",
}


class World(NamedTuple):
    """M agents move and S speak, among L landmarks. Each game says which.

    Positions and velocities have JAX's default precision, so they are doubles under x64.
    """

    time: Array  # [] from 0
    position: Array  # [M, 2]
    velocity: Array  # [M, 2]
    landmarks: Array  # [L, 2]
    goals: Array  # [S] int32, the landmark that each speaker is to tell of
    said: Array  # [S, words] on the last step
    was_touched: Array | None = None  # [] bool, in tag: whether any prey has been


class ParticleGame(ABC):
    """The variant "mpe2" follows that package, and "paper" the code of Yu et al. 2022."""

    n_agents: int
    observation_space: Space
    action_space: Space

    family, version = "mpe", 1
    cooperative = True

    def __init__(self, max_steps: int, continuous_actions: bool, variant: str) -> None:
        self.max_steps = read_size("max_steps", max_steps, maximum=MAX_STEPS)
        require_flag("continuous_actions", continuous_actions)
        require_choice("variant", variant, _CONVENTIONS)
        if continuous_actions and variant == "paper":
            raise InputError(
                "continuous_actions cannot go with variant='paper', whose actions are discrete. "
                "Leave one of them out."
            )
        self.continuous_actions = continuous_actions
        self.variant = variant
        self.return_convention = _CONVENTIONS[variant]

    def reset(self, key: Array) -> tuple[World, TimeStep]:
        world = self._start(key)
        return world, self._show(world, jnp.zeros(self.n_agents, jnp.float32))

    def step(self, state: World, action: Array, key: Array) -> tuple[World, TimeStep]:
        """`action` is [A, ...]. Continuous actions are clipped to their bounds."""
        action = jnp.asarray(action)
        if self.continuous_actions:
            action = jnp.clip(action.astype(jnp.float32), 0.0, 1.0)
        moved = self._act(state, action)._replace(time=state.time + 1)
        reward = self._reward(moved).astype(jnp.float32)
        world, reward = freeze_finished(state.time >= self.max_steps, state, moved, reward)
        return world, self._show(world, reward)

    @abstractmethod
    def render(self, state: World) -> np.ndarray:
        """A uint8 RGB frame, [H, W, 3]."""

    @abstractmethod
    def _start(self, key: Array) -> World: ...

    @abstractmethod
    def _act(self, world: World, action: Array) -> World: ...

    @abstractmethod
    def _reward(self, world: World) -> Array:
        """[A]"""

    @abstractmethod
    def _observe(self, world: World) -> tuple[Array, Array]:
        """The observations, [A, ...], and the global state."""

    def _action_mask(self) -> Array:
        return jnp.ones((self.n_agents, mask_size(self.action_space)), bool)

    def _show(self, world: World, reward: Array) -> TimeStep:
        obs, global_state = self._observe(world)
        return TimeStep(
            obs=obs.astype(jnp.float32),
            global_state=global_state.astype(jnp.float32),
            action_mask=self._action_mask(),
            alive=jnp.ones(self.n_agents, bool),
            reward=reward,
            terminated=jnp.bool_(False),
            truncated=world.time >= self.max_steps,
        )

    def _choice_space(self, n: int) -> Space:
        return Box(0.0, 1.0, shape=(n,)) if self.continuous_actions else Discrete(n)

    def _weights(self, action: Array, n: int) -> Array:
        """A choice among `n` as a weight for each, [..., n], which continuous actions are."""
        if self.continuous_actions:
            return action[..., :n]
        return jax.nn.one_hot(action, n, dtype=jnp.float32)

    def _scatter(
        self, key: Array, movers: int, landmarks: int, speakers: int, words: int, shrink: bool
    ) -> World:
        """A world at rest, with a goal for each speaker. The paper may `shrink` the landmarks."""
        # Random numbers cost more than the physics, so one call draws them all.
        n_coordinates = 2 * (movers + landmarks)
        draws = jax.random.uniform(key, (n_coordinates + speakers,), float)
        places = 2 * draws[:n_coordinates].reshape(-1, 2) - 1
        reach = _PAPER_LANDMARK_RANGE if shrink and self.variant == "paper" else 1.0
        return World(
            time=jnp.int32(0),
            position=places[:movers],
            velocity=jnp.zeros((movers, 2), float),
            landmarks=reach * places[movers:],
            goals=(landmarks * draws[n_coordinates:]).astype(jnp.int32),
            said=jnp.zeros((speakers, words), jnp.float32),
        )

    def _move(
        self,
        world: World,
        moves: Array,
        contact: Array | float = 0.0,
        thrust: np.ndarray | float = _THRUST,
    ) -> World:
        """Integrates one step. `moves` is [M, N_MOVES] weights, and `contact` a force, [M, 2]."""
        push = (moves[:, 2::2] - moves[:, 1::2]).astype(float)
        is_paper = self.variant == "paper"
        force = (-thrust if is_paper else thrust) * push + contact
        velocity = (1 - _DAMPING) * world.velocity + _TIME_STEP * force
        # In mpe2 a push shows in the position one step later than in the paper.
        position = world.position + _TIME_STEP * (velocity if is_paper else world.velocity)
        return world._replace(position=position, velocity=velocity)

    def _local_ratio(self, given: float | None) -> float:
        """The weight of an agent's own reward against the team's."""
        if given is None:
            return 0.5
        if self.variant == "paper":
            raise InputError(
                "local_ratio cannot go with variant='paper', which pays everyone the team's sum. "
                "Leave one of them out."
            )
        if not (is_number(given) and 0 <= given <= 1):
            raise InputError(f"local_ratio must be a number from 0 to 1, not {given!r}.")
        return float(given)


def offsets(origins: Array, targets: Array) -> Array:
    """From each of `origins`, [N, 2], to each of `targets`, [K, 2]: [N, K, 2]."""
    return targets - origins[:, None]


def of_the_others(rows: Array | np.ndarray) -> Array:
    """[A, n] to [A, A - 1, n]. Slot k holds agent k, or k + 1 from one's own slot on."""
    before_self = np.tri(len(rows), len(rows) - 1, -1, dtype=bool)[..., None]
    return jnp.where(before_self, rows[:-1], rows[1:])


def contact_force(to_discs: Array, reach: Array | float) -> Array:
    """[M, 2], from the offsets of K discs, [M, K, 2], that push when nearer than `reach`."""
    distance = jnp.sqrt(squared_length(to_discs))[..., None]
    overlap = _SOFTNESS * jax.nn.softplus((reach - distance) / _SOFTNESS)
    # Discs in the very same place have no direction to part in. mpe2 gives NaN there.
    direction = to_discs / jnp.where(distance > 0, distance, 1.0)
    return -_STIFFNESS * fold(jnp.add, overlap * direction, axis=1)


def fold(combine: Callable[[Array, Array], Array], values: Array, axis: int = 0) -> Array:
    """Reduces a short axis slice by slice, which fuses where a reduction does not. Empty is 0."""
    if values.shape[axis] == 0:
        return values.sum(axis)
    return reduce(combine, jnp.unstack(values, axis=axis))


def squared_length(vectors: Array) -> Array:
    """[..., 2] to [...]. Written out, as a sum over two numbers compiles to a slow reduction."""
    return vectors[..., 0] ** 2 + vectors[..., 1] ** 2


def unbounded(*shape: int) -> Box:
    return Box(-np.inf, np.inf, shape=shape)
