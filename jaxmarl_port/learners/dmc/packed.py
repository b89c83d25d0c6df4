"""Work on only some rows of a batch, which a CPU packs into slices and an accelerator masks."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxmarl_port.xla.platforms import by_platform
from jaxmarl_port.xla.trees import take

Total = TypeVar("Total")


def sum_where(function: Callable[[Any], Total], rows: Any, size: int) -> Total:
    """`function(rows)`, which must be a sum over those rows, [N, ...], whose `valid` is true."""
    function = jax.jit(function)

    def in_slices(rows: Any) -> Total:
        def add(total: Total, indices: Array) -> Total:
            part = take(rows, indices)
            return optax.tree.add(total, function(part._replace(valid=indices < len(rows.valid))))

        shapes = jax.eval_shape(function, rows)
        return _fold(add, optax.tree.zeros_like(shapes), rows.valid, size)

    return by_platform(rows, cpu=in_slices, accelerator=function)


def replace_where(
    is_needed: Array, function: Callable[[Any], Total], rows: Any, otherwise: Total, size: int
) -> Total:
    """`function(rows)` where `is_needed`, [N], and `otherwise` elsewhere. It keeps rows apart."""

    def in_slices() -> Total:
        def fill(whole: Total, indices: Array) -> Total:
            part = function(take(rows, indices))
            return jax.tree.map(lambda x, new: x.at[indices].set(new, mode="drop"), whole, part)

        return _fold(fill, otherwise, is_needed, size)

    def at_once() -> Total:
        return jax.tree.map(
            lambda *x: jax.vmap(jnp.where)(is_needed, *x), function(rows), otherwise
        )

    return by_platform(cpu=in_slices, accelerator=at_once)


def _fold(step: Callable[[Total, Array], Total], first: Total, where: Array, size: int) -> Total:
    """Over the indices at which `where` is true, `size` at a time. Padding is out of range."""
    n_rows = len(where)
    size = min(size, n_rows)
    places = jnp.where(where, jnp.cumsum(where) - 1, n_rows + size)
    indices = jnp.full(n_rows + size, n_rows).at[places].set(jnp.arange(n_rows), mode="drop")

    def of_slice(n: Array, so_far: Total) -> Total:
        return step(so_far, jax.lax.dynamic_slice_in_dim(indices, n * size, size))

    return jax.lax.fori_loop(0, -(-where.sum() // size), of_slice, first)
