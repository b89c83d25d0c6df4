"""Slow predators chase faster prey among obstacles."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.errors import InputError, read_size
from jaxmarl_envs.mpe.picture import GREEN, GREY, RED, draw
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

PREDATORS, PREY = 0, 1

# By side.
_RADIUS = np.array([0.075, 0.05])
_THRUST = np.array([3.0, 4.0])
_TOP_SPEED = np.array([1.0, 1.3])
_COLOUR = np.array([RED, GREEN])

_OBSTACLE_RADIUS = 0.2
_OBSTACLE_RANGE = 0.9
_PAY_FOR_A_TOUCH = 10.0


class SimpleTag(ParticleGame):
    """The predators come first. A touch pays each of them, and costs the prey that is touched.

    An agent sees its velocity and position, the offsets of obstacles and other agents, and the
    velocities of the prey. A prey's own is not repeated there, so its observation is padded.
    """

    scenario = "simple_tag"
    cooperative = False

    def __init__(
        self,
        n_predators: int = 3,
        n_prey: int = 1,
        n_obstacles: int = 2,
        *,
        max_steps: int = 25,
        continuous_actions: bool = False,
        variant: str = "mpe2",
    ) -> None:
        if variant == "paper":
            raise InputError("The MAPPO paper has no simple_tag. Leave out variant='paper'.")
        super().__init__(max_steps, continuous_actions, variant)
        self.n_predators = read_size("n_predators", n_predators)
        self.n_prey = read_size("n_prey", n_prey)
        self.n_obstacles = read_size("n_obstacles", n_obstacles, 0)
        self.sides = (PREDATORS,) * self.n_predators + (PREY,) * self.n_prey
        self.n_agents = len(self.sides)
        self.observation_space = unbounded(2 * (1 + self.n_obstacles + self.n_agents + self.n_prey))
        self.action_space = self._choice_space(N_MOVES)

    def winner(self, state: World) -> Array:
        """The predators, if they have touched a prey at all."""
        return jnp.where(jnp.asarray(state.was_touched), PREDATORS, PREY)

    def render(self, state: World) -> np.ndarray:
        radii, colours = self._by_agent(_RADIUS), self._by_agent(_COLOUR)
        return draw(state, radii, colours, [GREY] * self.n_obstacles, _OBSTACLE_RADIUS)

    def _start(self, key: Array) -> World:
        world = self._scatter(key, self.n_agents, self.n_obstacles, 0, 0, shrink=False)
        obstacles = _OBSTACLE_RANGE * world.landmarks
        return world._replace(landmarks=obstacles, was_touched=jnp.bool_(False))

    def _act(self, world: World, action: Array) -> World:
        radius = self._by_agent(_RADIUS)[:, None]
        obstacles = jnp.full((self.n_agents, self.n_obstacles, 1), _OBSTACLE_RADIUS)
        reach = radius[:, None] + jnp.concatenate([obstacles, of_the_others(radius)], axis=1)
        force = contact_force(_surroundings(world), reach)
        moves, thrust = self._weights(action, N_MOVES), self._by_agent(_THRUST)[:, None]
        world = self._move(world, moves, force, thrust)

        top_speed, speed = self._by_agent(_TOP_SPEED), jnp.sqrt(squared_length(world.velocity))
        return world._replace(
            velocity=world.velocity * (top_speed / jnp.maximum(speed, top_speed))[:, None],
            was_touched=(fold(jnp.add, self._touches(world)) > 0) | jnp.asarray(world.was_touched),
        )

    def _reward(self, world: World) -> Array:
        lost = _PAY_FOR_A_TOUCH * self._touches(world)
        # Prey would otherwise flee for ever.
        out = jnp.abs(world.position[self.n_predators :])
        fine = jnp.where(out < 1, 10 * jnp.maximum(out - 0.9, 0), jnp.exp(2 * out - 2).clip(max=10))
        won = jnp.full(self.n_predators, fold(jnp.add, lost))
        return jnp.concatenate([won, -lost - fold(jnp.add, fine, axis=1)])

    def _observe(self, world: World) -> tuple[Array, Array]:
        n, fleeing = self.n_predators, world.velocity[self.n_predators :]
        seen_by_prey = jnp.pad(of_the_others(fleeing), ((0, 0), (0, 1), (0, 0)))
        of_prey = jnp.concatenate([jnp.broadcast_to(fleeing, (n, *fleeing.shape)), seen_by_prey])
        parts = world.velocity, world.position, _surroundings(world), of_prey
        obs = jnp.concatenate([part.reshape(self.n_agents, -1) for part in parts], axis=1)
        return obs, jnp.concatenate([obs[:n].ravel(), obs[n:, :-2].ravel()])

    def _touches(self, world: World) -> Array:
        """[prey] by how many predators."""
        predators, prey = jnp.split(world.position, [self.n_predators])
        touching = squared_length(offsets(predators, prey)) < _RADIUS.sum() ** 2
        return fold(jnp.add, touching.astype(jnp.float32))

    def _by_agent(self, by_side: np.ndarray) -> np.ndarray:
        return by_side[list(self.sides)]


def _surroundings(world: World) -> Array:
    """[A, L + A - 1, 2] from each agent to the obstacles, and then to the other agents."""
    to_others = of_the_others(world.position) - world.position[:, None]
    return jnp.concatenate([offsets(world.position, world.landmarks), to_others], axis=1)
