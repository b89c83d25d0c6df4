"""Each of two agents knows which landmark the other should go to, and has to tell it."""

import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete
from jax import Array

from jaxmarl_envs.mpe.picture import draw
from jaxmarl_envs.mpe.world import N_MOVES, ParticleGame, World, offsets, squared_length, unbounded

N_WORDS = 10
_RADIUS = 0.05
_COLOURS = 0.25 + 0.5 * np.eye(3, dtype=np.float32)  # of the landmarks


class SimpleReference(ParticleGame):
    """An agent sees its velocity, the landmarks' offsets, the other's goal and the other's word.

    A discrete action is `move + 5 * word`, or the pair of them in the paper's variant.
    """

    scenario = "simple_reference"
    n_agents = 2

    def __init__(
        self,
        *,
        max_steps: int = 25,
        continuous_actions: bool = False,
        variant: str = "mpe2",
        local_ratio: float | None = None,
    ) -> None:
        super().__init__(max_steps, continuous_actions, variant)
        self.local_ratio = self._local_ratio(local_ratio)
        self.observation_space = unbounded(11 + N_WORDS)
        if continuous_actions:
            self.action_space = self._choice_space(N_MOVES + N_WORDS)
        elif variant == "paper":
            self.action_space = MultiDiscrete([N_MOVES, N_WORDS])
        else:
            self.action_space = Discrete(N_MOVES * N_WORDS)

    def render(self, state: World) -> np.ndarray:
        return draw(state, _RADIUS, _COLOURS[np.asarray(state.goals)[::-1]], _COLOURS)

    def _start(self, key: Array) -> World:
        return self._scatter(key, movers=2, landmarks=3, speakers=2, words=N_WORDS, shrink=True)

    def _act(self, world: World, action: Array) -> World:
        if self.continuous_actions:
            move, word = action[:, :N_MOVES], action[:, N_MOVES:]
        elif self.variant == "paper":
            move, word = action[:, 0], action[:, 1]
        else:
            word, move = jnp.divmod(action, N_MOVES)
        world = self._move(world, self._weights(move, N_MOVES))
        return world._replace(said=self._weights(word, N_WORDS))

    def _reward(self, world: World) -> Array:
        # An agent is paid for where it has guided the other.
        squared_miss = squared_length(world.landmarks[world.goals] - world.position[::-1])
        if self.variant == "paper":
            return jnp.full(2, -squared_miss.sum())
        miss = jnp.sqrt(squared_miss)
        return -(1 - self.local_ratio) * miss.mean() - self.local_ratio * miss

    def _observe(self, world: World) -> tuple[Array, Array]:
        to_landmarks = offsets(world.position, world.landmarks).reshape(2, -1)
        goal_colours = jnp.asarray(_COLOURS)[world.goals]
        obs = jnp.concatenate([world.velocity, to_landmarks, goal_colours, world.said[::-1]], 1)
        return obs, obs.ravel()
