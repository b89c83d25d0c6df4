"""An encoder and its GRUs, run over a team's sequences."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_port.networks.recurrence import Hidden, Recurrence
from jaxmarl_port.xla.trees import replace_axes


def one_hot_agents(axes: tuple[int, ...]) -> Array:
    """Whose each row is, [T B A, A], where `axes` is (T, B, A)."""
    return jnp.tile(jnp.eye(axes[2]), (axes[0] * axes[1], 1))


def encode_team(encode: Callable[[Any, Array | None], Array], view: Any, agent_id: bool) -> Array:
    """From `view`, [T, B, A, ...], to rows, [T B A, width]."""
    axes = jax.tree.leaves(view)[0].shape[:3]
    identity = one_hot_agents(axes) if agent_id and axes[2] > 1 else None
    return encode(replace_axes(view, 3, (-1,)), identity)


def unroll_trunk(
    encode: Callable[[Any, Array | None], Array],
    recurrence: Recurrence,
    view: Any,
    hidden: Hidden,
    done: Array,
    agent_id: bool,
) -> tuple[Hidden, Array]:
    """The states, [T, B, A, width], and the features as rows, [T B A, width].

    `view` is [T, B, A, ...], `hidden` [1, B, A, width] and `done` [T, B].
    """
    axes = jax.tree.leaves(view)[0].shape[:3]
    x = encode_team(encode, view, agent_id)
    states, x = recurrence(
        replace_axes(hidden, 3, (-1,)),
        replace_axes(x, 1, (axes[0], -1)),
        jnp.repeat(done, axes[2], axis=1),
    )
    return replace_axes(states, 2, axes), replace_axes(x, 2, (-1,))
