"""What each agent hears of the others' states. N counts games, so none hears another."""

from dataclasses import dataclass
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_port.networks.blocks import Style
from jaxmarl_port.xla.trees import where_rows


@dataclass(frozen=True)
class Talk:
    form: str  # mean (CommNet), gate (IC3Net), attention (TarMAC) or silence
    rounds: int  # within a step
    key_width: int = 16  # attention's
    message_width: int = 32  # attention's


class Sent(NamedTuple):
    """What comes from seats that other weights play."""

    seats: Array  # [..., A] bool
    values: Array  # [..., A, ...] of no meaning in any other seat


def mean_of_others(messages: Array, alive: Array, hears: Array | None) -> Array:
    """The mean of `messages`, [N, A, features], over the living others that each agent hears."""
    sent = jnp.where(alive[..., None], messages, 0)
    if hears is not None:
        counts = hears & alive[:, None] & ~jnp.eye(alive.shape[-1], dtype=bool)
        return counts.astype(sent.dtype) @ sent / jnp.maximum(counts.sum(-1, keepdims=True), 1)
    others = alive.sum(axis=-1, keepdims=True) - alive
    return (sent.sum(axis=-2, keepdims=True) - sent) / jnp.maximum(others, 1)[..., None]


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


class Channel(nn.Module):
    talk: Talk
    style: Style
    width: int  # of what is heard

    @nn.compact
    def __call__(
        self,
        states: Array,
        alive: Array,
        is_open: Array,
        hears: Array | None = None,
        others: Sent | None = None,
    ) -> tuple[Array, Array]:
        """From `states`, [N, A, features], to what each hears, [N, A, width], and what it says.

        `alive` and `is_open` are [N, A]. An agent whose gate is closed says zeros, but counts.
        `hears` is [N, A, A], or None if all hear all.
        """

        def linear(name: str, size: int, x: Array, use_bias: bool = True) -> Array:
            return nn.Dense(size, use_bias, kernel_init=self.style.kernel_init(1), name=name)(x)

        if self.talk.form == "silence":
            return jnp.zeros((*alive.shape, self.width)), states[..., :0]
        size, attends = self.talk.key_width, self.talk.form == "attention"
        if attends:
            offered = linear("query_key_value", 2 * size + self.talk.message_width, states)
            query, said = jnp.split(offered, (size,), axis=-1)
        else:
            said = where_rows(is_open, states, 0)
        messages = said
        if others is not None:
            messages, alive = where_rows(others.seats, others.values, said), alive | others.seats
        if attends:
            key, value = jnp.split(messages, (size,), axis=-1)
            visible = alive[:, None] if hears is None else alive[:, None] & with_oneself(hears)
            heard = attend(query, key, value, visible)
        else:
            heard = mean_of_others(messages, alive, hears)
        return linear("heard", self.width, heard, use_bias=False), said
