"""A replay buffer of sequences. Each environment has a ring, so the buffer divides as they do."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_port.core.learner import Split


def empty_buffer(sequences: Any, slots: int) -> Any:
    """[B, slots, numbers], for sequences that come as [B, new, L, ...].

    A sequence is stored flat, or XLA would copy the whole buffer to reorder its axes.
    """
    return jax.tree.map(
        lambda x: jnp.zeros((x.shape[0], slots, math.prod(x.shape[2:])), x.dtype), sequences
    )


def store(buffer: Any, sequences: Any, writes: Array) -> tuple[Any, Array]:
    """The buffer after `writes` earlier ones and this, and how many of a ring's slots are in use.

    The new sequences of one environment must divide its slots.
    """
    slots, new = (jax.tree.leaves(tree)[0].shape[1] for tree in (buffer, sequences))
    laps = slots // new

    def write(ring: Array, x: Array) -> Array:
        flat = x.reshape(len(x), new, ring.shape[2])
        return jax.lax.dynamic_update_slice_in_dim(ring, flat, writes % laps * new, axis=1)

    return jax.tree.map(write, buffer, sequences), jnp.minimum(writes + 1, laps) * new


def sampling_groups(n_envs: int, batch_size: int) -> int:
    """Each of this many groups of environments gives an equal part of every batch."""
    return math.gcd(n_envs, batch_size)


def sample_indices(
    key: Array, n_envs: int, in_use: Array, steps: int, batch_size: int, split: Split = Split()
) -> tuple[Array, Array]:
    """The environment and the slot of this device's sequences, each [steps, sequences].

    Every sequence is as likely as any other. No group spans two devices, so a batch is the same
    however the environments are divided.
    """
    groups = sampling_groups(n_envs, batch_size)
    size, keys = n_envs // groups, split.keys(key, groups)
    shape = steps, batch_size // groups
    drawn = jax.vmap(lambda key: jax.random.randint(key, shape, 0, size * in_use), out_axes=1)(keys)
    env = drawn % size + size * jnp.arange(len(keys))[:, None]
    return env.reshape(steps, -1), (drawn // size).reshape(steps, -1)


def gather(buffer: Any, env: Array, slot: Array, like: Any) -> Any:
    """[sequences, L, ...], in the shapes of `like`, which is any that were stored."""

    def read(ring: Array, stored: Array) -> Array:
        flat = ring.at[env, slot].get(mode="promise_in_bounds")
        return flat.reshape(len(env), *stored.shape[2:])

    return jax.tree.map(read, buffer, like)
