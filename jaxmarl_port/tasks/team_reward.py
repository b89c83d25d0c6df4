"""Whether an environment pays all its agents alike, as far as random play shows."""

from typing import Any

import jax
import numpy as np
from jax import Array

from jaxmarl_envs import Env, Pool, VmapBatch, random_action
from jaxmarl_envs.host.pool import DEADLINE
from jaxmarl_envs.host.trial import play_randomly
from jaxmarl_port.tasks.task import Task

_STEPS = 500
_GAMES_ON_A_DEVICE = 8


def pays_unequally(task: Task, deadline: float | None) -> bool:
    env: Any = task.env
    if task.spec.on_host:
        with Pool(env, 1, deadline=deadline or DEADLINE) as pool:
            steps = play_randomly(pool, pool.reset([0]), _STEPS)
            rewards = np.stack([step.outcome.reward for step in steps])
    else:
        rewards = _play_on_device(env)
    return not np.allclose(rewards, rewards[..., :1], equal_nan=True)


def _play_on_device(env: Env) -> np.ndarray:
    batch = VmapBatch(env)

    def advance(now: Any, keys: Array) -> tuple[Any, Array]:
        action = random_action(env.action_space, now[1].action_mask, keys[0])
        state, step = batch.step(now[0], action, keys[1:])
        return (state, step.upcoming), step.outcome.reward

    def play(key: Array) -> Array:
        keys = jax.random.split(key, (1 + _STEPS, 1 + _GAMES_ON_A_DEVICE))
        return jax.lax.scan(advance, batch.reset(keys[0, 1:]), keys[1:])[1]

    return np.asarray(jax.jit(play)(jax.random.key(0)))
