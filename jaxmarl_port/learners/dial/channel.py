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


def to_number(message: Array, algo: str) -> Array:
    """A test's messages, [..., M], as whole numbers, [...]: DIAL's bits, or RIAL's choice."""
    if algo == "rial":
        return message.argmax(axis=-1).astype(jnp.int32)
    places = 2 ** np.arange(message.shape[-1], dtype=np.int32)[::-1]
    return (message.astype(jnp.int32) * places).sum(axis=-1, dtype=jnp.int32)


def from_number(number: Array, algo: str, size: int) -> Array:
    """The reverse. A negative number gives silence."""
    if algo == "rial":
        return jax.nn.one_hot(number, size)
    return (jnp.maximum(number, 0)[..., None] >> np.arange(size)[::-1] & 1).astype(jnp.float32)


def as_bits(number: int, n_bits: int) -> str:
    return f"{number:0{n_bits}b}"


def deliver(sent: Array, hears: Array, channel: str) -> Array:
    """What each agent receives of `sent`, [B, A, M].

    A limited channel sums those that it `hears`, [B, A, A], as a switch does not say who set it. A
    broadcast gives every other agent's, [B, A, (A - 1) M], starting from the listener's successor.
    """
    if channel != "broadcast":
        return jnp.sum(hears[..., None] * sent[:, None], axis=2)
    n_games, n_agents, size = sent.shape
    others = (np.arange(n_agents)[:, None] + np.arange(1, n_agents)) % n_agents
    return sent[:, others].reshape(n_games, n_agents, (n_agents - 1) * size)
