"""A game of your own: two agents stand on a ring, and have to meet.

jaxmarl-port train mappo --env meet:Meet
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from gymnasium.spaces import Box, Discrete

from jaxmarl_envs import TimeStep, check_env, freeze_finished


class State(NamedTuple):
    time: jax.Array  # []
    places: jax.Array  # [agents]


class Meet:
    n_agents = 2
    max_steps = 20

    def __init__(self, size=8):
        self.size = size
        self.observation_space = Box(0.0, 1.0, shape=(size,))  # the way to the other, one-hot
        self.action_space = Discrete(3)  # left, stay, right

    def reset(self, key):
        gap = jax.random.randint(key, (), 1, self.size)
        state = State(jnp.int32(0), jnp.array([0, gap]))
        return state, self.show(state, reward=jnp.zeros(2))

    def step(self, state, action, key):
        moved = State(state.time + 1, (state.places + action - 1) % self.size)
        finished = self.show(state, reward=jnp.zeros(2)).done
        state, reward = freeze_finished(finished, state, moved, jnp.full(2, -1.0))
        return state, self.show(state, reward)

    def show(self, state, reward):
        obs = jax.nn.one_hot((state.places[::-1] - state.places) % self.size, self.size)
        return TimeStep(
            obs=obs,
            global_state=obs.ravel(),
            action_mask=jnp.ones((2, 3), bool),
            alive=jnp.ones(2, bool),
            reward=reward,
            terminated=state.places[0] == state.places[1],
            truncated=state.time >= self.max_steps,
        )


if __name__ == "__main__":
    check_env(Meet(size=6))
