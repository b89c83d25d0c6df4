"""What the two games share: a team that starts on cells of its own, and is paid as one."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.core import TimeStep

MAX_AGENTS = 32  # programs grow with the team


def draw_distinct(shares: Array, choices: int | Array, rest: int = 0) -> Array:
    """[K + rest] numbers below `choices`: one for each uniform share, [K], and the lowest others.

    Each share picks among the numbers still left, which takes no sorting.
    """
    ranks = jnp.int32(shares * (choices - jnp.arange(len(shares))))
    drawn = jnp.concatenate([ranks, jnp.arange(rest)])
    for earlier in reversed(range(len(shares))):
        drawn += (jnp.arange(len(drawn)) > earlier) & (drawn >= ranks[earlier])
    return drawn


def team_step(
    obs: Array, action_mask: Array, reward: Array, terminated: Array, truncated: Array
) -> TimeStep:
    """As in Mava, each agent gets the team's `reward`, [], and a critic sees all of `obs`."""
    obs = jax.lax.optimization_barrier(obs)  # or XLA works it out twice, and flat it is slow
    alive, rewards = jnp.ones(len(obs), bool), jnp.full(len(obs), reward, jnp.float32)
    return TimeStep(obs, obs.ravel(), action_mask, alive, rewards, terminated, truncated)
