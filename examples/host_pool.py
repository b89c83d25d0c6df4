"""Plays a host game without the trainer, from NumPy and from a compiled program."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxmarl_envs import HostBatch, Pool, make

with Pool(make("gymnasium/CartPole-v1"), n_games=4, workers=2) as pool:
    # In NumPy. A game that ends restarts from its entry of the seeds.
    step = pool.reset(seeds=[0, 1, 2, 3])
    outcome, upcoming = pool.step(np.zeros((4, 1), int), seeds=[4, 5, 6, 7])

    # In a compiled program, with one ordered io_callback for each step. Such a callback
    # cannot go under vmap or shard_map.
    batch = HostBatch(pool)

    @jax.jit
    def push_left(keys):
        def advance(state, keys):
            state, (outcome, _) = batch.step(state, jnp.zeros((4, 1), int), keys)
            return state, outcome.terminated

        state, _ = batch.reset(keys[0])
        return jax.lax.scan(advance, state, keys[1:])[1]

    # `run` raises an engine's error as it is, where a plain call would raise JAX's own.
    fallen = batch.run(push_left, jax.random.split(jax.random.key(0), (51, 4)))
    print("episodes ended:", fallen.sum())
