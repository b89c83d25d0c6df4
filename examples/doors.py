"""A game of communication: a scout sees which door hides the prize, and a runner opens one."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from gymnasium.spaces import Box, Discrete

from jaxmarl_envs import TimeStep, freeze_finished


class State(NamedTuple):
    time: jax.Array  # []
    prize: jax.Array  # []


class Doors:
    n_agents = 2  # the scout and the runner
    max_steps = 2  # a message arrives on the step after it is sent
    observation_space = Box(0.0, 1.0, shape=(4,))
    action_space = Discrete(4)
    oracle_return = 1.0

    def reset(self, key):
        state = State(jnp.int32(0), jax.random.randint(key, (), 0, 4))
        return state, self.show(state, reward=jnp.zeros(2))

    def step(self, state, action, key):
        has_won = (state.time == 1) & (action[1] == state.prize)
        later = state._replace(time=state.time + 1)
        state, reward = freeze_finished(state.time == 2, state, later, has_won * jnp.ones(2))
        return state, self.show(state, reward)

    def hears(self, state):
        return jnp.array([[False, False], [True, False]]) & (state.time == 1)

    def topics(self, state):
        return {"prize": jnp.full(2, state.prize)}

    def show(self, state, reward):
        door = jax.nn.one_hot(state.prize, 4)
        return TimeStep(
            obs=jnp.stack([door, jnp.zeros(4)]),
            global_state=door,
            action_mask=jnp.ones((2, 4), bool),
            alive=jnp.ones(2, bool),
            reward=reward,
            terminated=state.time == 2,
            truncated=jnp.bool_(False),
        )
