"""Attention among the few agents of one step."""

import jax
import jax.numpy as jnp
from jax import Array


def attend(query: Array, key: Array, value: Array, visible: Array | None, heads: int = 1) -> Array:
    """softmax(q k / sqrt(size)) v, [N, askers, features], over sources, [N, sources, ...].

    `visible` broadcasts to [N, askers, sources]. An asker that sees nobody gets zeros.
    """
    query, key, value = (x.reshape(*x.shape[:2], heads, -1) for x in (query, key, value))
    scores = jnp.einsum("nahf,nshf->nhas", query, key) / jnp.sqrt(key.shape[-1])
    weights = jax.nn.softmax(scores, where=None if visible is None else visible[..., None, :, :])
    return jax.lax.collapse(jnp.einsum("nhas,nshf->nahf", weights, value), 2, 4)


def with_oneself(hears: Array) -> Array:
    """Whom each agent may attend to, [..., A, A]. It needs no channel to know its own state."""
    return hears | jnp.eye(hears.shape[-1], dtype=bool)
