"""A scan that an accelerator runs with fewer kernels.

At every step, a scan launches a kernel for each array that it carries or stacks. Here the small
ones travel as one array of 32-bit words, which a single kernel writes.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_port.xla.eager import is_eager
from jaxmarl_port.xla.platforms import by_platform

# Packing copies an array once more. For a larger one, such as frames, that outweighs a launch.
_MOST_NUMBERS = 2**15
_FIT_A_WORD = set(map(np.dtype, ["bool", "i1", "u1", "i2", "u2", "i4", "u4", "f4"]))

Step = Callable[[Any, Any], tuple[Any, Any]]
Packed = tuple[Array, list[Array]]  # the small arrays' words, [..., N], and the other arrays


def packed_scan(step: Step, carry: Any, inputs: Any, length: int | None = None) -> tuple[Any, Any]:
    """`jax.lax.scan`. A loop that a gradient passes through stays unpacked."""
    if is_eager():
        return jax.lax.scan(step, carry, inputs, length)
    step = jax.jit(step, inline=True)  # so that it is traced once
    plain = partial(jax.lax.scan, step, length=length)
    program, (carried, stacked) = jax.make_jaxpr(plain, return_shape=True)(carry, inputs)
    if program.effects:  # such as a game's callback, which `vmap` refuses inside `by_platform`
        return plain(carry, inputs)
    row = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), stacked)

    def packing(carry: Any, inputs: Any) -> tuple[Any, Any]:
        def packing_step(before: Packed, now: Any) -> tuple[Packed, Packed]:
            after, written = step(_unpack(before, carried), now)
            return _pack(after, carried), _pack(written, row)

        last, rows = jax.lax.scan(packing_step, _pack(carry, carried), inputs, length)
        packed = _unpack(last, carried), _unpack(rows, row)
        return _unless_differentiated(packed, plain(carry, inputs))

    return by_platform(carry, inputs, cpu=plain, accelerator=packing)


@jax.custom_jvp
def _unless_differentiated(packed: Any, plain: Any) -> Any:
    """Words carry no gradient. XLA drops the loop whose result is not used."""
    return packed


_unless_differentiated.defjvp(lambda results, tangents: (results[1], tangents[1]))


def _pack(tree: Any, shapes: Any) -> Packed:
    words, others = [jnp.zeros(0, jnp.int32)], []
    for x, like in zip(jax.tree.leaves(tree), jax.tree.leaves(shapes), strict=True):
        if _is_small(like):
            words.append(_recast(jnp.asarray(x, like.dtype), np.dtype(np.int32)).ravel())
        else:
            others.append(x)
    return jnp.concatenate(words), others


def _unpack(packed: Packed, shapes: Any) -> Any:
    """A tree like `shapes`, with the words' leading axes before each shape."""
    words, others, end = packed[0], iter(packed[1]), 0

    def take(like: Any) -> Array:
        nonlocal end
        if not _is_small(like):
            return next(others)
        end += like.size
        own = words[..., end - like.size : end]
        return _recast(own.reshape(words.shape[:-1] + like.shape), like.dtype)

    return jax.tree.map(take, shapes)


def _is_small(like: Any) -> bool:
    return like.dtype in _FIT_A_WORD and 0 < like.size <= _MOST_NUMBERS


def _recast(x: Array, dtype: np.dtype) -> Array:
    """To a word or back, losing no bit."""
    is_as_wide = x.dtype.itemsize == dtype.itemsize
    return jax.lax.bitcast_convert_type(x, dtype) if is_as_wide else x.astype(dtype)
