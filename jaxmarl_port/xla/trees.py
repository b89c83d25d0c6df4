"""Small changes to every leaf of a pytree."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def add_axis(tree: Any, axis: int = 0) -> Any:
    return jax.tree.map(lambda x: jnp.expand_dims(x, axis), tree)


def drop_axis(tree: Any, axis: int = 0) -> Any:
    return jax.tree.map(lambda x: jnp.squeeze(x, axis), tree)


def take(rows: Any, indices: Any) -> Any:
    """Those rows of each array. An index past the end gives the last."""
    return jax.tree.map(lambda x: x[indices], rows)


def where_rows(mask: Any, these: Any, those: Any) -> Any:
    """`where` for a `mask` of the leading axes. One of the two trees may lack those axes.

    NumPy's arrays stay NumPy's.
    """

    def where(this: Any, that: Any) -> Any:
        xp = jnp if any(isinstance(x, jax.Array) for x in (mask, this, that)) else np
        trailing = range(mask.ndim, max(jnp.ndim(this), jnp.ndim(that)))
        return xp.where(xp.expand_dims(mask, tuple(trailing)), this, that)

    return jax.tree.map(where, these, those)


def join_leading_axes(tree: Any) -> Any:
    """[M, N, ...] to [M N, ...], also for an array with no elements."""
    return jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), tree)


def swap_leading_axes(tree: Any) -> Any:
    """[M, N, ...] to [N, M, ...]."""
    return jax.tree.map(lambda x: x.swapaxes(0, 1), tree)


def replace_axes(tree: Any, count: int, axes: tuple[int, ...]) -> Any:
    """Reshapes the first `count` axes to `axes`."""
    return jax.tree.map(lambda x: x.reshape(*axes, *x.shape[count:]), tree)


def stacked_shapes(tree: Any, count: int) -> Any:
    """The shape and type of `count` of each leaf, [count, ...]."""
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct((count, *x.shape), x.dtype), tree)


def count_floats(tree: Any) -> int:
    return sum(x.size for x in jax.tree.leaves(tree) if jnp.issubdtype(x.dtype, jnp.floating))


def count_bytes(shapes: Any) -> int:
    return sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(shapes))
