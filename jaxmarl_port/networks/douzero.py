"""DouZero's value network (Zha et al. 2021, arXiv 2106.06135), in any size, and one for bids."""

import itertools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxmarl_port.xla.kernels.products import product

STATE_LAYERS = ("lstm", "context", "state")  # the parts of a MoveValue that `encode` uses


class Linear(nn.Module):
    """`nn.Dense` of its inputs side by side, with weights that start at zero.

    The inputs stay apart, so that no gradient is computed for those that are data.
    """

    width: int
    use_bias: bool = True

    @nn.compact
    def __call__(self, *inputs: Array) -> Array:
        """Each [N, features], to [N, width]."""
        *starts, total = itertools.accumulate(x.shape[-1] for x in inputs)
        kernel = self.param("kernel", nn.initializers.zeros, (total, self.width))
        bias = self.param("bias", nn.initializers.zeros, (self.width,)) if self.use_bias else 0
        return sum(map(product, inputs, jnp.split(kernel, starts)), bias)  # type: ignore[return-value]


class Lstm(nn.Module):
    """torch.nn.LSTM from a zero state, with its two biases and its gate order: i, f, g, o."""

    width: int

    @nn.compact
    def __call__(self, sequence: Array) -> Array:
        """[N, T, features] to the last output, [N, width]."""
        gates = 4 * self.width
        kernel = self.param("recurrent_kernel", nn.initializers.zeros, (self.width, gates))
        bias = self.param("recurrent_bias", nn.initializers.zeros, (gates,))
        from_input = Linear(gates, name="input")
        hidden = cell = jnp.zeros((len(sequence), self.width))
        # Projecting all steps in one product makes the backward pass much slower on a CPU.
        for t in range(sequence.shape[1]):
            x = from_input(sequence[:, t]) + bias
            i, f, g, o = jnp.split(x + product(hidden, kernel) if t else x, 4, axis=-1)
            cell = nn.sigmoid(f) * cell + nn.sigmoid(i) * nn.tanh(g)
            hidden = nn.sigmoid(o) * nn.tanh(cell)
        return hidden


class MoveValue(nn.Module):
    """The value of a move in a state.

    The first layer is a sum of a state's part and a move's part, so a state with many candidate
    moves is encoded once. DouZero repeats that work for each.
    """

    width: int
    layers: int  # with a ReLU
    lstm_width: int  # 0 leaves the history unread
    state_width: int = 0  # of a layer that only the state passes, or 0 for none
    n_outputs: int = 1

    def setup(self) -> None:
        self.lstm = Lstm(self.lstm_width)
        self.context = Linear(self.state_width)
        self.state = Linear(self.width)
        self.move = Linear(self.width, use_bias=False)
        self.hidden = [Linear(self.width) for _ in range(self.layers - 1)]
        self.output = Linear(self.n_outputs)

    def encode(self, state: Array, history: Array) -> Array:
        """`state`, [N, features], and `history`, [N, T, features], to [N, width]."""
        parts = (self.lstm(history), state) if self.lstm_width else (state,)
        return self.state(nn.relu(self.context(*parts))) if self.state_width else self.state(*parts)

    def value(self, encoded: Array, move: Array) -> Array:
        """`encoded`, [N, width], and `move`, [N, features], to [N, n_outputs]."""
        x = nn.relu(encoded + self.move(move))
        for layer in self.hidden:
            x = nn.relu(layer(x))
        return self.output(x)

    def __call__(self, state: Array, history: Array, move: Array) -> Array:
        return self.value(self.encode(state, history), move)


def initial_weights(shapes: Any, key: Array) -> Any:
    """PyTorch's initial weights for a MoveValue of these `shapes`.

    They are cut from one random draw, because a draw for each array takes seconds to compile.
    """
    first_inputs = sum(shapes[part]["kernel"].shape[0] for part in ("state", "move"))
    fan_in = {name: len(layer["kernel"]) for name, layer in shapes.items() if name != "lstm"}
    fan_in |= {"state": first_inputs, "move": first_inputs}
    if "lstm" in shapes:
        fan_in["lstm"] = shapes["lstm"]["recurrent_kernel"].shape[0]
    flat, unravel = ravel_pytree(jax.tree.map(jnp.zeros_like, shapes))
    weights = unravel(jax.random.uniform(key, flat.shape, minval=-1.0))
    return {
        name: jax.tree.map(lambda x, name=name: x * fan_in[name] ** -0.5, layer)
        for name, layer in weights.items()
    }


class BidValues(nn.Module):
    width: int
    n_bids: int

    @nn.compact
    def __call__(self, x: Array) -> list[Array]:
        """[N, features] to each bid's value and its logit of winning, both [N, n_bids]."""
        for _ in range(2):
            x = nn.relu(nn.Dense(self.width)(x))
        return jnp.split(nn.Dense(2 * self.n_bids, kernel_init=nn.initializers.zeros)(x), 2, axis=1)
