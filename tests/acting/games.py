"""A tiny game of two sides, and scripted players for it."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Discrete

from jaxmarl_envs import TimeStep, freeze_finished


class Hands(NamedTuple):
    time: jax.Array
    length: jax.Array
    cards: jax.Array  # [A] each agent's own secret


@dataclass(frozen=True)
class Bids:
    """For 1 to 3 steps all name 0, 1 or 2. A side is paid its mean less the other side's.

    So the best is always to name 2, which earns 1 a step against random play.
    """

    sides: tuple = (0, 1, 0, 1)
    longest: int = 3
    observation_space = Box(0, 3, (2,))
    action_space = Discrete(3)

    @property
    def n_agents(self):
        return len(self.sides)

    @property
    def max_steps(self):
        return self.longest

    def reset(self, key):
        draws = jax.random.uniform(key, (1 + self.n_agents,))
        state = Hands(jnp.int32(0), 1 + jnp.int32(draws[0] * self.longest), 1 + draws[1:])
        return state, self._show(state, jnp.zeros(self.n_agents))

    def step(self, state, action, key):
        is_first = np.equal(self.sides, 0)
        lead = action.mean(where=is_first) - (0 if is_first.all() else action.mean(where=~is_first))
        moved, reward = state._replace(time=state.time + 1), jnp.where(is_first, lead, -lead)
        state, reward = freeze_finished(state.time >= state.length, state, moved, reward)
        return state, self._show(state, reward)

    def _show(self, state, reward):
        return TimeStep(
            obs=jnp.stack([state.cards, jnp.full(self.n_agents, state.time, jnp.float32)], axis=-1),
            global_state=jnp.float32(state.time)[None],
            action_mask=jnp.ones((self.n_agents, 3), bool),
            alive=jnp.ones(self.n_agents, bool),
            reward=reward,
            terminated=state.time >= state.length,
            truncated=jnp.bool_(False),
        )


@dataclass(frozen=True)
class Names:
    """Names its weight, plus with `counts` the steps that it remembers, modulo 3."""

    counts: bool = False

    def initial_carry(self, n_envs):
        return jnp.zeros(n_envs, jnp.int32)

    def act(self, params, carry, observation, keys, *, greedy):
        action = (params + self.counts * carry) % 3
        return carry + 1, jnp.broadcast_to(action[:, None], observation.alive.shape), observation
