"""The models that the GRU's kernels compute, and the test of whether a model is one of them.

A model is compared by its traced program, so a change to it counts however it was made: in the
source, by a patch or in a subclass. Edit a model in `networks/`, and leave these alone.
"""

from typing import Any

import flax.linen as nn
import jax
from jax import Array

from jaxmarl_port.xla.kernels.gru import by_gate, next_state


class StockGRUs(nn.Module):
    @nn.compact
    def __call__(self, hidden: tuple[Array, ...], x: Array) -> tuple[tuple[Array, ...], Array]:
        states = []
        for layer, state in enumerate(hidden):
            x = _StockGRU(name=f"layer_{layer}")(state, x)
            states.append(x)
        return tuple(states), x


class _StockGRU(nn.Module):
    @nn.compact
    def __call__(self, state: Array, x: Array) -> Array:
        from_input = by_gate(_dense("input", 3 * state.shape[-1], x))
        return next_state(state, from_input, _dense("hidden", 3 * state.shape[-1], state))


class StockEmbedding(nn.Module):
    width: int

    @nn.compact
    def __call__(self, features: Array, heard: Array) -> Array:
        own = _dense("embedding", self.width, features, use_bias=False)
        return own + nn.relu(_dense("heard", self.width, heard))


def is_stock(model: nn.Module, stock: nn.Module, *inputs: Any) -> bool:
    """Whether the two have the same weights, and do the same with them to arrays like `inputs`."""
    inputs = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), inputs)

    def trace(module: nn.Module) -> tuple[Any, str]:
        module = module.clone(parent=None)
        shapes = jax.eval_shape(lambda *x: module.init_with_output(jax.random.key(0), *x), *inputs)
        return shapes, str(jax.make_jaxpr(module.apply)(shapes[1], *inputs))

    return trace(model) == trace(stock)


def _dense(name: str, size: int, x: Array, use_bias: bool = True) -> Array:
    return nn.Dense(size, use_bias, kernel_init=nn.initializers.zeros, name=name)(x)
