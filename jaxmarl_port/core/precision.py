"""`--precision bf16`: the same program, with its products' operands rounded to bfloat16.

The traced program is rewritten, so no method needs to know. `jax.default_matmul_precision` would be
shorter, but XLA may ignore it on a CPU, and elsewhere it also rounds integers and games' products.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.extend.core import JaxprEqn

from jaxmarl_envs.scope import GAME_SCOPE
from jaxmarl_port.core.rewriting import calling, rewritten

PRECISIONS = ("float32", "bf16")
_PRODUCTS = ("dot_general", "conv_general_dilated")


def in_precision(function: Callable[..., Any], precision: str) -> Callable[..., Any]:
    """`function` of arrays, with products in `precision`. Gradients must be taken inside it."""
    return rewritten(function, _round, GAME_SCOPE) if precision == "bf16" else function


def _round(operation: JaxprEqn) -> JaxprEqn:
    if not _may_round(operation):
        return operation

    def bf16_product(*operands: Array) -> Array:
        # cuDNN sums in float32, but has one type for operands and result.
        result = jnp.float32 if operation.primitive.name == "dot_general" else jnp.bfloat16
        params = operation.params | {"preferred_element_type": jnp.dtype(result)}
        product = operation.primitive.bind(*(x.astype(jnp.bfloat16) for x in operands), **params)
        return product.astype(jnp.float32)

    return calling(bf16_product, in_place_of=operation)


def _may_round(operation: JaxprEqn) -> bool:
    """Whether it is a float32 product that states no precision."""
    if operation.primitive.name not in _PRODUCTS or operation.params["precision"] is not None:
        return False
    return all(x.aval.dtype == jnp.float32 for x in operation.invars)  # type: ignore
