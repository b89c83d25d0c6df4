"""A signalling game whose objects have attributes, so that a code can have parts."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Discrete
from jax import Array

from jaxmarl_envs.core import Caption, TimeStep, freeze_finished
from jaxmarl_envs.errors import InputError, read_size

SPEAKER, LISTENER = 0, 1
MAX_OBJECTS = 4096  # each is an action


class ReferentialState(NamedTuple):
    time: Array  # [] from 0
    target: Array  # [attributes] its value of each


class Referential:
    """A speaker sees an object. A step later a listener picks one, and the right one pays both 1.

    Every combination of `values` for the `attributes` is an object. Its number, which is the action
    that picks it, has those values as digits.
    """

    family, version = "referential", 1
    n_agents = 2
    max_steps = 2
    cooperative = True
    oracle_return = 1.0
    has_fixed_observations = True

    def __init__(self, attributes: int = 2, values: int = 5) -> None:
        self.attributes = read_size("attributes", attributes, maximum=12)
        self.values = read_size("values", values, minimum=2)
        self.n_objects = self.values**self.attributes
        if self.n_objects > MAX_OBJECTS:
            raise InputError(
                f"attributes={attributes} and values={values} make {self.n_objects:,} objects, and "
                f"the most is {MAX_OBJECTS:,}. Lower one of them."
            )
        self.observation_space: Box = Box(0.0, 1.0, shape=(self.attributes * self.values,))
        self.action_space: Discrete = Discrete(self.n_objects)

    def reset(self, key: Array) -> tuple[ReferentialState, TimeStep]:
        target = jax.random.randint(key, (self.attributes,), 0, self.values, jnp.int32)
        state = ReferentialState(jnp.int32(0), target)
        return state, self._observe(state, jnp.zeros(self.n_agents, jnp.float32))

    def step(
        self, state: ReferentialState, action: Array, key: Array
    ) -> tuple[ReferentialState, TimeStep]:
        """`action` is [A]. Only the listener's counts, on the second step."""
        places = self.values ** np.arange(self.attributes)[::-1]
        is_right = (state.time == 1) & (action[LISTENER] == state.target @ places)
        reward = jnp.full(self.n_agents, is_right, jnp.float32)
        state, reward = freeze_finished(
            state.time == self.max_steps, state, state._replace(time=state.time + 1), reward
        )
        return state, self._observe(state, reward)

    def hears(self, state: ReferentialState) -> Array:
        """[A, A]: the listener hears the speaker, once."""
        return jnp.zeros((2, 2), bool).at[LISTENER, SPEAKER].set(state.time == 1)

    def topics(self, state: ReferentialState) -> dict[str, Array]:
        return {
            f"attribute {index + 1}": jnp.full(self.n_agents, state.target[index])
            for index in range(self.attributes)
        }

    def describe_turn(self, time: int, obs: Array, action: int) -> Caption:
        if obs.any():
            seen = np.reshape(obs, (self.attributes, self.values)).argmax(axis=-1)
            return Caption(f"sees {' '.join(map(str, seen))}" * (time == 0))
        picked = np.unravel_index(action, (self.values,) * self.attributes)
        return Caption("", f"picks {' '.join(map(str, picked))}" * (time == 1), time == 1)

    def _observe(self, state: ReferentialState, reward: Array) -> TimeStep:
        target = jax.nn.one_hot(state.target, self.values, dtype=jnp.float32).ravel()
        picks = (jnp.arange(self.n_agents) == LISTENER) & (state.time == 1)
        return TimeStep(
            obs=jnp.zeros((self.n_agents, len(target)), jnp.float32).at[SPEAKER].set(target),
            global_state=jnp.append(target, jnp.float32(state.time) / self.max_steps),
            action_mask=picks[:, None] | (jnp.arange(self.n_objects) == 0),  # or else 0 waits
            alive=jnp.ones(self.n_agents, bool),
            reward=reward,
            terminated=state.time == self.max_steps,
            truncated=jnp.bool_(False),
        )
