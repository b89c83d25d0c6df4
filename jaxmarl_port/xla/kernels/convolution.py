"""Unpadded convolutions that stay fast on a CPU.

Within a loop, such as the one over minibatches, XLA gives a convolution's gradients no optimised
CPU kernel, and they run some twenty times slower. Matrix products have no such trouble.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_port.xla.platforms import by_platform

_SLICE_NUMBERS = 2**19
_PLAIN = {
    "lhs_dilation": (1, 1),
    "rhs_dilation": (1, 1),
    "feature_group_count": 1,
    "precision": None,
}


def convolve(
    image: Array, kernel: Array, strides: tuple[int, ...], padding: Any, **options: Any
) -> Array:
    """What `flax.linen.Conv` calls in place of `jax.lax.conv_general_dilated`.

    Products stand in only for a square kernel, with one stride and no other option.
    """

    def by_xla(image: Array, kernel: Array) -> Array:
        return jax.lax.conv_general_dilated(image, kernel, strides, padding, **options)

    is_square = kernel.ndim == 4 and kernel.shape[0] == kernel.shape[1] and strides[0] == strides[1]
    if not (is_square and padding == "VALID" and _PLAIN.items() <= options.items()):
        return by_xla(image, kernel)
    in_slices = partial(convolve_in_slices, stride=strides[0])
    return by_platform(image, kernel, cpu=in_slices, accelerator=by_xla)


def convolve_in_slices(image: Array, kernel: Array, stride: int) -> Array:
    """`convolve_by_products` on a few images at a time.

    Their shifted copies then stay in the cache. Those of a whole batch would be fresh pages of
    memory, which take longer to map than to multiply.
    """
    most = max(1, _SLICE_NUMBERS // image[0].size)
    size = next(n for n in range(min(most, len(image)), 0, -1) if len(image) % n == 0)
    of_slice = partial(convolve_by_products, kernel=kernel, stride=stride)
    if size == len(image) or 4 * size < most:  # thin slices make slow products
        return of_slice(image)
    slices = image.reshape(-1, size, *image.shape[1:])
    return jax.lax.collapse(jax.lax.map(jax.checkpoint(of_slice, prevent_cse=False), slices), 0, 2)


def convolve_by_products(image: Array, kernel: Array, stride: int) -> Array:
    """[N, H, W, C] and [K, K, C, features] to [N, rows, columns, features]."""
    rows, columns = ((side - len(kernel)) // stride + 1 for side in image.shape[1:3])
    reach = -(-len(kernel) // stride)
    # With each block of stride by stride pixels as one, the stride is 1 and the kernel is small.
    blocks = _fold(image, rows + reach - 1, columns + reach - 1, stride)
    blocks = jax.lax.optimization_barrier(blocks)  # or XLA folds again for each shifted copy
    weights = _fold(jnp.moveaxis(kernel, -1, 0), reach, reach, stride)
    products = [
        blocks[:, i : i + rows, j : j + columns].reshape(-1, blocks.shape[-1]) @ weights[:, i, j].T
        for i in range(reach)
        for j in range(reach)
    ]
    return sum(products[1:], products[0]).reshape(len(image), rows, columns, -1)


def _fold(x: Array, rows: int, columns: int, side: int) -> Array:
    """[N, H, W, C], cut or padded with zeros to fit, to [N, rows, columns, side side C]."""
    x = x[:, : rows * side, : columns * side]
    x = jnp.pad(
        x, ((0, 0), (0, rows * side - x.shape[1]), (0, columns * side - x.shape[2]), (0, 0))
    )
    return (
        x.reshape(len(x), rows, side, columns, -1).swapaxes(2, 3).reshape(len(x), rows, columns, -1)
    )
