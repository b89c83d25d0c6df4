"""Products whose gradients are cheaper on a CPU. N counts rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_port.xla.platforms import by_platform


def as_rows(x: Array) -> Array:
    """[..., features] to [N, features]."""
    return x.reshape(-1, x.shape[-1])


def product(x: Array, kernel: Array) -> Array:
    """`x @ kernel`, for `x` of [N, features] with many rows."""
    return _product(kernel_gradient, x, kernel, None)


def step_product(x: Array, kernel: Array, is_zero: Array | None = None) -> Array:
    """The same for one step of a loop. It is skipped if `is_zero` says that `x` is a constant 0."""
    # JAX's own rule would transpose `d_product`, which for gates is three times the size of `x`.
    return _product(lambda x, d_product: x.T @ d_product, x, kernel, is_zero)


def step_dot(x: Array, kernel: Array, *_: Any, **__: Any) -> Array:
    """The same for `x` of [..., features], which `flax.linen.Dense` takes as its `dot_general`."""
    return step_product(as_rows(x), kernel).reshape(*x.shape[:-1], -1)


def kernel_gradient(x: Array, d_product: Array) -> Array:
    """`x.T @ d_product`. XLA's fastest CPU kernel is used only if the transpose is done apart."""
    transposed = by_platform(x.T, cpu=jax.lax.optimization_barrier, accelerator=lambda same: same)
    return transposed @ d_product


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _product(d_kernel: Any, x: Array, kernel: Array, is_zero: Array | None) -> Array:
    return _zero_if(is_zero, lambda: x @ kernel)


def _forwards(d_kernel: Any, *operands: Any) -> tuple[Array, Any]:
    return _product(d_kernel, *operands), operands


def _backwards(d_kernel: Any, operands: Any, d_product: Array) -> tuple[Array | None, ...]:
    x, kernel, is_zero = operands
    return *_zero_if(is_zero, lambda: (d_product @ kernel.T, d_kernel(x, d_product))), None


_product.defvjp(_forwards, _backwards)


def _zero_if(is_zero: Array | None, compute: Callable[[], Any]) -> Any:
    if is_zero is None:
        return compute()

    def zeros() -> Any:
        return jax.tree.map(jnp.zeros_like, jax.eval_shape(compute))

    # A GPU would send the condition to the host and wait, which costs more than the product.
    return by_platform(cpu=lambda: jax.lax.cond(is_zero, zeros, compute), accelerator=compute)
