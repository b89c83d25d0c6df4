"""Stacked gated recurrent units."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jax.nn.initializers import Initializer


class GRUCell(nn.Module):
    """PyTorch's GRU equations, in two matrix products where flax's cell takes six."""

    kernel_init: Initializer
    bias_init: Initializer

    @nn.compact
    def __call__(self, hidden: Array, x: Array) -> Array:
        """The next state, [..., width], from `hidden`, [..., width], and `x`, [..., features]."""

        def gates(name: str, source: Array) -> list[Array]:
            dense = nn.Dense(
                3 * hidden.shape[-1],
                kernel_init=self.kernel_init,
                bias_init=self.bias_init,
                name=name,
            )
            return jnp.split(dense(source), 3, axis=-1)

        reset_x, keep_x, new_x = gates("input", x)
        reset_h, keep_h, new_h = gates("hidden", hidden)
        reset = jax.nn.sigmoid(reset_x + reset_h)
        keep = jax.nn.sigmoid(keep_x + keep_h)
        return keep * hidden + (1 - keep) * jnp.tanh(new_x + reset * new_h)


class StackedGRU(nn.Module):
    """One step of as many layers as there are hidden states."""

    kernel_init: Initializer
    bias_init: Initializer

    @nn.compact
    def __call__(self, hidden: tuple[Array, ...], x: Array) -> tuple[Array, ...]:
        """Each layer's next state, [..., width]. The last is the output."""
        states = []
        for layer, state in enumerate(hidden):
            x = GRUCell(self.kernel_init, self.bias_init, name=f"layer_{layer}")(state, x)
            states.append(x)
        return tuple(states)
