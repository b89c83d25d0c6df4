"""What agents send, and who receives it."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


def regularise(logit: Array, noise: Array) -> Array:
    """DIAL's message in training. Noise drives the logits apart, so that rounding loses little."""
    return jax.nn.sigmoid(logit + noise)


def discretise(logit: Array) -> Array:
    """DIAL's message in a test: exactly 0 or 1."""
    return (logit > 0).astype(jnp.float32)


def deliver_limited(sent: Array, hears: Array) -> Array:
    """What each agent receives, [B, A, M], of `sent`, [B, A, M], by `hears`, [B, A, A].

    Messages are summed, so a listener cannot tell who spoke: a switch does not say who set it.
    """
    return jnp.sum(hears[..., None] * sent[:, None], axis=2)


def deliver_broadcast(sent: Array) -> Array:
    """Every other agent's message, [B, A, (A - 1) M], starting from the listener's successor."""
    n_games, n_agents, size = sent.shape
    others = (np.arange(n_agents)[:, None] + np.arange(1, n_agents)) % n_agents
    return sent[:, others].reshape(n_games, n_agents, (n_agents - 1) * size)
