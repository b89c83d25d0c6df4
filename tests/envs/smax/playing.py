import jax
import jax.numpy as jnp

from jaxmarl_envs import random_action
from jaxmarl_envs.smax.battle import ATTACK, EAST, NORTH, SOUTH, STOP, WEST


def scripted_action(env, step, key, noise):
    """Each shoots the first enemy in reach, or walks to the first in sight, or to the centre."""
    n, mask = env.n_agents, step.action_mask
    enemies = step.obs[:, 13 * (n - 1) : -10].reshape(n, -1, 13)
    is_seen = enemies[..., 0] > 0
    first = enemies[jnp.arange(n), is_seen.argmax(axis=1), 1:3]
    x, y = jnp.where(is_seen.any(axis=1)[:, None], first, 0.5 - step.obs[:, -9:-7]).T
    move = jnp.where(abs(x) > abs(y), jnp.where(x > 0, EAST, WEST), jnp.where(y > 0, NORTH, SOUTH))
    targets = mask[:, ATTACK:]
    action = jnp.where(targets.any(axis=1), ATTACK + targets.argmax(axis=1), move)
    whether, which = jax.random.split(key)
    at_random = random_action(env.action_space, mask, which)
    action = jnp.where(step.alive, action, STOP)
    return jnp.where(jax.random.uniform(whether, (n,)) < noise, at_random, action)
