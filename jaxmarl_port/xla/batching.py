"""Work on a batch, which a CPU takes in pieces and an accelerator takes whole.

Where only some rows count, a CPU packs those into slices, and an accelerator masks the others.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxmarl_port.xla.platforms import by_platform
from jaxmarl_port.xla.trees import add_axis, join_leading_axes, take

Total = TypeVar("Total")

_CPU_SLICE_SIZES = range(512, 127, -1)


def sum_over_rows(function: Callable[[Any], Total], rows: Any) -> Total:
    """`function(rows)`, which must be a sum over `rows`, [N, ...].

    A CPU adds it up in slices, which stay in its cache.
    """
    n_rows = len(jax.tree.leaves(rows)[0])
    size = next((n for n in _CPU_SLICE_SIZES if n_rows % n == 0), n_rows)
    if size == n_rows:
        return function(rows)

    def in_slices(rows: Any) -> Total:
        slices = jax.tree.map(lambda x: x.reshape(-1, size, *x.shape[1:]), rows)
        zeros = optax.tree.zeros_like(jax.eval_shape(function, rows))
        return jax.lax.scan(
            lambda total, part: (optax.tree.add(total, function(part)), None), zeros, slices
        )[0]

    function = jax.jit(function)  # traced once, for the shapes and for an accelerator
    return by_platform(rows, cpu=in_slices, accelerator=function)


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


def where_needed(
    is_needed: Array, function: Callable[..., Array], arguments: tuple, otherwise: Array
) -> Array:
    """`function` of `arguments`, [T, B, ...], where `is_needed`, [T, B]: [T, B, A].

    `function` takes rows, [N, ...], and gives [N, A]. A CPU skips the steps that need none.
    """

    def of_rows(is_needed: Array, arguments: tuple, otherwise: Array) -> Array:
        return jnp.where(is_needed[:, None], function(*arguments), otherwise)

    def of_step(now: tuple) -> Array:
        return jax.lax.cond(now[0].any(), of_rows, lambda *now: now[-1], *now)

    def at_once(steps: tuple) -> Array:
        rows = join_leading_axes(steps)
        return of_rows(*rows).reshape(otherwise.shape)

    return by_platform(
        (is_needed, arguments, otherwise),
        cpu=lambda steps: jax.lax.map(of_step, steps),
        accelerator=at_once,
    )


def with_drawn_weights(
    function: Callable[[Any, Any], Total], stack: Any, drawn: Array, rows: Any, keeps_rows: bool
) -> Total:
    """`function(weights, rows)`, where each of `rows`, [N, ...], has its `drawn` weights, [N].

    Rows with the same weights are gathered in tiles, so that however many rows there are, no more
    than twice the `stack`, [size, ...], is copied. With `keeps_rows` each row is a tile, and its
    last bits cannot depend on the other rows' draws.
    """
    n_rows, size = len(drawn), max(map(len, jax.tree.leaves(stack)), default=1)
    if size == 1:
        return function(take(stack, 0), rows)
    stack = jax.tree.map(jnp.asarray, stack)

    def by_tile(owners: Array, tiles: Any) -> Total:
        def of_tile(tile: tuple[Array, Any]) -> Total:
            return function(take(stack, tile[0]), tile[1])

        return join_leading_axes(jax.vmap(of_tile)((owners, tiles)))

    if keeps_rows or n_rows <= 2 * size:
        return by_tile(drawn, add_axis(rows, 1))
    width = -(-n_rows // size)
    so_far = jnp.cumsum(drawn[:, None] == jnp.arange(size), axis=0)  # [N, size]
    n_tiles = -(-so_far[-1] // width)
    place = width * (jnp.cumsum(n_tiles) - n_tiles)[drawn] + so_far[jnp.arange(n_rows), drawn] - 1
    most_tiles = (n_rows + size * (width - 1)) // width
    order = jnp.zeros(most_tiles * width, int).at[place].set(jnp.arange(n_rows)).reshape(-1, width)
    return take(by_tile(drawn[order[:, 0]], take(rows, order)), place)


def scan_few(step: Callable[[Any, Any], Any], carry: Any, inputs: Any) -> Any:
    """`jax.lax.scan` of very few trips. An accelerator unrolls them, however large `step` is."""
    scan = partial(jax.lax.scan, step)
    return by_platform(carry, inputs, cpu=scan, accelerator=partial(scan, unroll=True))


def _fold(step: Callable[[Total, Array], Total], first: Total, where: Array, size: int) -> Total:
    """Over the indices at which `where` is true, `size` at a time. Padding is out of range."""
    n_rows = len(where)
    size = min(size, n_rows)
    places = jnp.where(where, jnp.cumsum(where) - 1, n_rows + size)
    indices = jnp.full(n_rows + size, n_rows).at[places].set(jnp.arange(n_rows), mode="drop")

    def of_slice(n: Array, so_far: Total) -> Total:
        return step(so_far, jax.lax.dynamic_slice_in_dim(indices, n * size, size))

    return jax.lax.fori_loop(0, -(-where.sum() // size), of_slice, first)
