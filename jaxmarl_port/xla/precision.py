"""`--precision bf16`: the same program, with its products' operands rounded to bfloat16.

The traced program is rewritten, so no method needs to know. `jax.default_matmul_precision` would be
shorter, but XLA may ignore it on a CPU, and elsewhere it also rounds integers and games' products.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.experimental.layout import Layout, with_layout_constraint
from jax.extend.core import JaxprEqn

from jaxmarl_envs.scope import GAME_SCOPE
from jaxmarl_port.xla.platforms import imitates_accelerator
from jaxmarl_port.xla.rewriting import calling, rewritten

PRECISIONS = ("float32", "bf16")
_PRODUCTS = ("dot_general", "conv_general_dilated")


def in_precision(function: Callable[..., Any], precision: str) -> Callable[..., Any]:
    """`function` of arrays, with products in `precision`. Gradients must be taken inside it."""
    return rewritten(function, _round, GAME_SCOPE) if precision == "bf16" else function


def _round(operation: JaxprEqn) -> JaxprEqn:
    if not _may_round(operation):
        return operation

    def product(result: Any, *operands: Array) -> Array:
        params = operation.params | {"preferred_element_type": jnp.dtype(result)}
        return operation.primitive.bind(*operands, **params).astype(jnp.float32)

    def bf16_product(*operands: Array) -> Array:
        if operation.primitive.name != "dot_general":
            # cuDNN sums in float32, but has one type for its operands and its result.
            return _of_bf16(partial(product, jnp.bfloat16), *operands)
        dot = partial(product, jnp.float32)
        axes, in_batches = operation.params["dimension_numbers"]
        if jax.__version_info__ < (0, 12):
            on_cpu = partial(_on_an_older_cpu_compiler, dot)
        elif all(x.ndim == 2 for x in operands) and len(axes[0]) == 1 and not in_batches[0]:
            on_cpu = partial(_by_rows, axes)
        else:
            return _of_bf16(dot, *operands)
        # Not `by_platform`, as a CPU that imitates an accelerator has a CPU's kernels.
        return jax.lax.platform_dependent(*operands, cpu=on_cpu, default=partial(_of_bf16, dot))

    return calling(bf16_product, in_place_of=operation)


def _of_bf16(product: Callable[..., Array], *operands: Array) -> Array:
    return product(*(x.astype(jnp.bfloat16) for x in operands))


def _by_rows(axes: tuple[tuple[int], tuple[int]], left: Array, right: Array) -> Array:
    """On a CPU, XLA widens a product to float32 if an operand lies transposed, as in a gradient."""
    (of_left,), (of_right,) = axes
    matrices = jnp.moveaxis(left, of_left, 1), jnp.moveaxis(right, of_right, 0)
    rounded = (with_layout_constraint(x.astype(jnp.bfloat16), Layout((0, 1))) for x in matrices)
    return jnp.dot(*rounded, preferred_element_type=jnp.float32)


def _on_an_older_cpu_compiler(dot: Callable[..., Array], *operands: Array) -> Array:
    """Before jax 0.12, XLA folds transposes into a CPU's bfloat16 product, and cannot run that."""
    if imitates_accelerator() or any(x.ndim != 2 for x in operands):
        # XLA makes its own transposes for further axes. In float32 the result is the same.
        return dot(
            *(jax.lax.reduce_precision(x, exponent_bits=8, mantissa_bits=7) for x in operands)
        )
    barrier = jax.lax.optimization_barrier
    return barrier(dot(*(barrier(x.astype(jnp.bfloat16)) for x in operands)))


def _may_round(operation: JaxprEqn) -> bool:
    """Whether it is a float32 product that states no precision."""
    if operation.primitive.name not in _PRODUCTS or operation.params["precision"] is not None:
        return False
    return all(x.aval.dtype == jnp.float32 for x in operation.invars)  # type: ignore
