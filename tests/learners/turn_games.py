"""Tiny games of turns with known answers. Like many a user's, they mask no waiting player."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Discrete

from jaxmarl_envs import TimeStep, freeze_finished

# The second is paid for naming the first's bit, which only the first's move can tell it.
SIGNALLING = np.broadcast_to(np.eye(3)[:2, None, None], (2, 2, 3, 3))
# The same, with a given code: there is another point if the first's move is its bit.
RELAYING = SIGNALLING + SIGNALLING.swapaxes(2, 3)


class Deal(NamedTuple):
    time: jax.Array
    bits: jax.Array  # [2]
    said: jax.Array  # [] the first's action, or -1


@dataclass(frozen=True, eq=False)
class TwoMoves:
    """Each player sees its own bit. The first moves, the second sees that and moves, both are paid.

    The first sees the same before and after its move.
    """

    pay: np.ndarray
    n_agents = max_steps = 2
    cooperative = takes_turns = True
    observation_space, action_space = Box(0, 1, (5,)), Discrete(3)

    def reset(self, key):
        state = Deal(jnp.int32(0), jax.random.randint(key, (2,), 0, 2), jnp.int32(-1))
        return state, self._show(state, jnp.zeros(2))

    def step(self, state, action, key):
        pay = jnp.float32(self.pay)[*state.bits, state.said, action[1]] * (state.time == 1)
        moved = Deal(state.time + 1, state.bits, jnp.where(state.time, state.said, action[0]))
        state, reward = freeze_finished(state.time == 2, state, moved, jnp.full(2, pay))
        return state, self._show(state, reward)

    def _show(self, state, reward):
        heard = jax.nn.one_hot(jnp.array([-1, state.said]), 3)
        obs = jnp.concatenate([jax.nn.one_hot(state.bits, 2), heard], axis=1)
        alive, masks = jnp.arange(2) == state.time % 2, jnp.ones((2, 3), bool)
        return TimeStep(obs, obs.ravel(), masks, alive, reward, state.time == 2, jnp.bool_(False))


@dataclass(frozen=True)
class Relay:
    """Three players take six turns, and turn t pays everyone t + 1 whatever they do."""

    n_agents, max_steps = 3, 6
    cooperative = takes_turns = True
    observation_space, action_space = Box(0, 1, (7,)), Discrete(2)

    def reset(self, key):
        return jnp.int32(0), self._show(jnp.int32(0), jnp.zeros(3))

    def step(self, state, action, key):
        state, reward = freeze_finished(state == 6, state, state + 1, jnp.full(3, state + 1.0))
        return state, self._show(state, reward)

    def _show(self, time, reward):
        clock, masks = jax.nn.one_hot(time, 7), jnp.ones((3, 2), bool)
        seen = jnp.stack([clock] * 3), clock, masks, jnp.arange(3) == time % 3
        return TimeStep(*seen, reward, time == 6, jnp.bool_(False))
