"""`StockGRUs` with cheaper gradients: one step at a time, or over sequences. N counts those."""

from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_port.xla.kernels.products import (
    as_rows,
    kernel_gradient,
    product,
    step_dot,
    step_product,
)
from jaxmarl_port.xla.platforms import by_platform

Gates = Sequence[Array]  # reset, keep and new, each [..., width]
_MANY_SEQUENCES = 96


def by_gate(x: Array) -> Gates:
    """From [..., 3 width]."""
    return jnp.split(x, 3, axis=-1)


def open_gates(from_input: Gates, from_hidden: Array) -> Gates:
    """From the two sums, of which `from_hidden` is [..., 3 width]."""
    (reset_x, keep_x, new_x), (reset_h, keep_h, new_h) = from_input, by_gate(from_hidden)
    reset, keep = jax.nn.sigmoid(reset_x + reset_h), jax.nn.sigmoid(keep_x + keep_h)
    return reset, keep, jnp.tanh(new_x + reset * new_h)


def next_state(hidden: Array, from_input: Gates, from_hidden: Array) -> Array:
    _, keep, new = open_gates(from_input, from_hidden)
    return keep * hidden + (1 - keep) * new


def step_layers(
    weights: Any, hidden: tuple[Array, ...], from_input: Array, is_first: Array | None
) -> tuple[Array, ...]:
    """Each layer's next state, [N, width], for loops such as DIAL's, which can hoist nothing.

    `from_input`, [N, 3 width], is the input times the first layer's kernel. `is_first`, [] bool,
    promises that `hidden` is a constant zero.
    """
    states: list[Array] = []
    for layer, state in enumerate(hidden):
        of_input, of_hidden = (weights[f"layer_{layer}"][name] for name in ("input", "hidden"))
        if states:
            from_input = step_product(states[-1], of_input["kernel"])
        from_hidden = step_product(state, of_hidden["kernel"], is_first) + of_hidden["bias"]
        states.append(_next_state(state, from_input + of_input["bias"], from_hidden))
    return tuple(states)


def embed_and_multiply(
    weights: Any, features: Array, heard: Array, listens: Array, kernel: Array
) -> Array:
    """`StockEmbedding` times `kernel`, from a row for each feature, game and agent, not each pair.

    `features` and `heard` are [A, B, ...]. In each game, one agent at most `listens`, [A, B].
    """

    def dense(name: str, x: Array) -> Array:
        layer = nn.Dense(len(kernel), use_bias="bias" in weights[name], parent=None)
        return layer.apply({"params": weights[name]}, x)  # type: ignore[return-value]

    (n_games, n_features), listens = features.shape[1:], listens[..., None]
    spoken = jnp.where(listens, heard, 0.0).sum(axis=0)
    # Normalised, silence differs by agent. Any game in which the agent does not listen has it.
    silence = jnp.take_along_axis(heard, listens.argmin(axis=1, keepdims=True), axis=1)[:, 0]
    rows = [
        dense("embedding", jnp.eye(n_features)),
        nn.relu(dense("heard", jnp.vstack([spoken, silence]))),
    ]
    of_feature, of_game, of_agent = jnp.split(
        step_product(jnp.vstack(rows), kernel), [n_features, n_features + n_games]
    )
    return step_dot(features, of_feature) + jnp.where(listens, of_game, of_agent[:, None])


@jax.custom_vjp
def _next_state(hidden: Array, from_input: Array, from_hidden: Array) -> Array:
    return _next_state_forwards(hidden, from_input, from_hidden)[0]


def _next_state_forwards(hidden: Array, from_input: Array, from_hidden: Array) -> tuple[Array, Any]:
    reset, keep, new = open_gates(by_gate(from_input), from_hidden)
    # Fewer arrays than JAX would keep for the gradient.
    saved = hidden, reset, keep, new, from_hidden[:, -hidden.shape[-1] :]
    return new + keep * (hidden - new), saved


def _next_state_backwards(saved: Any, d_state: Array) -> tuple[Array, Array, Array]:
    hidden, reset, keep, new, new_h = saved
    d_new = d_state * (1 - keep) * (1 - new**2)
    d_keep = d_state * (hidden - new) * keep * (1 - keep)
    d_reset = d_new * new_h * reset * (1 - reset)
    d_input = jnp.concatenate([d_reset, d_keep, d_new], axis=-1)
    return d_state * keep, d_input, jnp.concatenate([d_reset, d_keep, d_new * reset], axis=-1)


_next_state.defvjp(_next_state_forwards, _next_state_backwards)


def scan_gru(weights: Any, start: Array, x: Array, done: Array) -> Array:
    """One layer's states, [T, N, width], by whichever way is faster."""
    if x.shape[1] < _MANY_SEQUENCES:
        return unroll_gru(weights, start, x, done)
    return by_platform(weights, start, x, done, cpu=step_gru, accelerator=unroll_gru)


def step_gru(weights: Any, start: Array, x: Array, done: Array) -> Array:
    """As `unroll_gru`, with every product in the loop, where a CPU has its operands in cache."""

    def step(hidden: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        from_input = product(now[0], weights["input"]["kernel"])
        (state,) = step_layers({"layer_0": weights}, (hidden,), from_input, None)
        return jnp.where(now[1][:, None], 0, state), state

    return jax.lax.scan(step, start, (x, done))[1]


def unroll_gru(weights: Any, start: Array, x: Array, done: Array) -> Array:
    """A scan of one GRU with these `weights`, with all that can be taken out of the loop.

    Plain differentiation would add to both kernels' gradients at every step, which for a few
    sequences costs more than the step. Here each step is one product, forwards and backwards.
    """
    # An array for each gate, as slicing a wide one inside the loop is slower on a CPU.
    kernels, biases = (by_gate(weights["input"][name]) for name in ("kernel", "bias"))
    from_input = [
        product(as_rows(x), kernel).reshape(*done.shape, -1) + bias
        for kernel, bias in zip(kernels, biases, strict=True)
    ]
    goes_on = (~done)[..., None].astype(x.dtype)
    return _recur(weights["hidden"], start, from_input, goes_on)


@jax.custom_vjp
def _recur(dense: Any, start: Array, from_input: Gates, goes_on: Array) -> Array:
    return _forwards(dense, start, from_input, goes_on)[0]


def _forwards(dense: Any, start: Array, from_input: Gates, goes_on: Array) -> tuple[Array, Any]:
    def step(hidden: Array, now: tuple[Gates, Array]) -> tuple[Array, Any]:
        from_hidden = hidden @ dense["kernel"] + dense["bias"]
        state = next_state(hidden, now[0], from_hidden)
        return state * now[1], (state, from_hidden)

    _, (states, from_hidden) = jax.lax.scan(step, start, (from_input, goes_on))
    before = jnp.concatenate([start[None], (states * goes_on)[:-1]])
    return states, (dense["kernel"], before, from_input, from_hidden, goes_on)


def _backwards(saved: Any, d_states: Array) -> tuple[Any, Array, Gates, None]:
    kernel, before, from_input, from_hidden, goes_on = saved
    transposed = kernel.T

    def step(d_next: Array, now: tuple[Any, ...]) -> tuple[Array, Any]:
        d_state, goes_on, *arguments = now
        d_hidden, d_input, d_product = jax.vjp(next_state, *arguments)[1](
            d_state + d_next * goes_on
        )
        return d_hidden + d_product @ transposed, (d_input, d_product)

    steps = (d_states, goes_on, before, from_input, from_hidden)
    d_start, (d_input, d_product) = jax.lax.scan(
        step, jnp.zeros_like(before[0]), steps, reverse=True
    )
    d_dense = {
        "kernel": kernel_gradient(as_rows(before), as_rows(d_product)),
        "bias": d_product.sum((0, 1)),
    }
    return d_dense, d_start, d_input, None


_recur.defvjp(_forwards, _backwards)
