"""Changes Pong's opponent between episodes, on the device and on the host."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxmarl_envs import Pool, VmapBatch, make


@jax.jit
def stand_still(env, state, keys):
    def advance(state, keys):
        state, step = VmapBatch(env).step(state, jnp.ones((16, 1), int), keys)
        return state, step.outcome.reward

    return jax.lax.scan(advance, state, keys)


# The game is a pytree, so it can be an argument. Games in flight keep their opponent.
env = make("pong")
state, _ = VmapBatch(env).reset(jax.random.split(jax.random.key(0), 16))
for number, opponent in enumerate(["RANDOM", ["WEAK", "MEDIUM"], "ALPHA_PONG"], start=1):
    keys = jax.random.split(jax.random.key(number), (2000, 16))
    state, reward = stand_still(env.against(opponent), state, keys)  # compiles once
    print(opponent, reward.sum())

# On the host, the pool passes the change on to its workers.
random = np.random.default_rng(0)
with Pool(make("pong", engine="host"), 16, workers=2) as pool:
    pool.call("against", "STRONG")
    pool.reset(random.integers(2**32, size=16))
    outcome, upcoming = pool.step(np.ones((16, 1), int), random.integers(2**32, size=16))
