"""Cooperative navigation: cover every landmark, and do not collide."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.errors import read_size, require_flag
from jaxmarl_envs.mpe.picture import BLUE, GREY, draw
from jaxmarl_envs.mpe.world import (
    N_MOVES,
    ParticleGame,
    World,
    contact_force,
    fold,
    of_the_others,
    offsets,
    squared_length,
    unbounded,
)

RADIUS = 0.15
_ENTITY_FEATURES = 7  # position, velocity, and one-hot: oneself, landmark or other agent


class SimpleSpread(ParticleGame):
    """An agent sees its velocity and position, then the offsets of landmarks and other agents.

    With `entities` it sees the same as a set of rows, for attention.
    """

    scenario = "simple_spread"

    def __init__(
        self,
        n_agents: int = 3,
        *,
        max_steps: int = 25,
        continuous_actions: bool = False,
        variant: str = "mpe2",
        local_ratio: float | None = None,
        entities: bool = False,
    ) -> None:
        super().__init__(max_steps, continuous_actions, variant)
        require_flag("entities", entities)
        self.n_agents = n = read_size("n_agents", n_agents)
        self.local_ratio = self._local_ratio(local_ratio)
        self.entities = entities
        self.observation_space = (
            unbounded(2 * n, _ENTITY_FEATURES) if entities else unbounded(6 * n)
        )
        self.action_space = self._choice_space(N_MOVES)

    def render(self, state: World) -> np.ndarray:
        return draw(state, RADIUS, [BLUE] * self.n_agents, [GREY] * self.n_agents)

    def _start(self, key: Array) -> World:
        return self._scatter(key, self.n_agents, self.n_agents, speakers=0, words=0, shrink=True)

    def _act(self, world: World, action: Array) -> World:
        contact = contact_force(_to_others(world), 2 * RADIUS)
        return self._move(world, self._weights(action, N_MOVES), contact)

    def _reward(self, world: World) -> Array:
        nearest = fold(jnp.minimum, squared_length(offsets(world.position, world.landmarks)))
        uncovered = fold(jnp.add, jnp.sqrt(nearest))
        touching = squared_length(_to_others(world)) < (2 * RADIUS) ** 2
        collisions = fold(jnp.add, touching.astype(jnp.float32), axis=1)
        if self.variant == "paper":
            # Its code counts each agent as colliding with itself.
            return jnp.full(self.n_agents, -(uncovered + collisions + 1).sum())
        return -(1 - self.local_ratio) * uncovered - self.local_ratio * collisions

    def _observe(self, world: World) -> tuple[Array, Array]:
        n = self.n_agents
        to_others = _to_others(world)
        seen = jnp.concatenate([offsets(world.position, world.landmarks), to_others], axis=1)
        # mpe2 keeps room for messages, though nobody speaks in this game.
        silence = jnp.zeros((n, 2 * (n - 1)), jnp.float32)
        obs = jnp.concatenate([world.velocity, world.position, seen.reshape(n, -1), silence], 1)
        return _as_entities(world, seen) if self.entities else obs, obs.ravel()


def _to_others(world: World) -> Array:
    """[A, A - 1, 2]"""
    return of_the_others(world.position) - world.position[:, None]


def _as_entities(world: World, seen: Array) -> Array:
    """[A, 2A, _ENTITY_FEATURES] from the offsets `seen`, [A, 2A - 1, 2]."""
    n = len(seen)
    places = jnp.concatenate([world.position[:, None], seen], axis=1)
    velocities = jnp.zeros_like(places).at[:, 0].set(world.velocity)
    kinds = np.repeat(np.eye(3, dtype=np.float32), [1, n, n - 1], axis=0)
    return jnp.concatenate([places, velocities, jnp.broadcast_to(kinds, (n, 2 * n, 3))], axis=-1)
