"""The lever game of Sukhbaatar et al. 2016, in which only talk does better than chance."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from gymnasium.spaces import Discrete
from jax import Array

from jaxmarl_envs.core import TimeStep, freeze_finished
from jaxmarl_envs.errors import read_size


class LeversState(NamedTuple):
    numbers: Array  # [A] who was drawn
    is_over: Array  # [] bool


class Levers:
    """Agents drawn from a `population` each see their own number, and pull a lever at once.

    There are as many levers as agents. All are paid from 0, for one lever, to 1, for all.
    """

    family, version = "levers", 1
    max_steps = 1
    cooperative = True
    return_convention = "(distinct levers - 1) / (levers - 1)"

    def __init__(self, n_agents: int = 5, population: int = 500) -> None:
        self.n_agents = read_size("n_agents", n_agents, minimum=2)
        self.population = read_size("population", population, maximum=10**6)
        self.observation_space: Discrete = Discrete(self.population)
        self.action_space: Discrete = Discrete(self.n_agents)

    def reset(self, key: Array) -> tuple[LeversState, TimeStep]:
        # With replacement, as the authors' code draws them.
        numbers = jax.random.randint(key, (self.n_agents,), 0, self.population, jnp.int32)
        state = LeversState(numbers, jnp.bool_(False))
        return state, self._observe(state, jnp.zeros(self.n_agents, jnp.float32))

    def step(self, state: LeversState, action: Array, key: Array) -> tuple[LeversState, TimeStep]:
        """`action` is [A]."""
        distinct = (jnp.arange(self.n_agents)[:, None] == action).any(axis=1).sum()
        reward = jnp.full(self.n_agents, (distinct - 1) / (self.n_agents - 1), jnp.float32)
        pulled = state._replace(is_over=jnp.bool_(True))
        state, reward = freeze_finished(state.is_over, state, pulled, reward)
        return state, self._observe(state, reward)

    def _observe(self, state: LeversState, reward: Array) -> TimeStep:
        return TimeStep(
            obs=state.numbers,
            global_state=state.numbers.astype(jnp.float32) / self.population,
            action_mask=jnp.ones((self.n_agents, self.n_agents), bool),
            alive=jnp.ones(self.n_agents, bool),
            reward=reward,
            terminated=state.is_over,
            truncated=jnp.bool_(False),
        )
