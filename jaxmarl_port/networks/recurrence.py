"""A network's memory: layers of one cell, over sequences in which episodes end.

A cell is like Flax's, and its state is any pytree. Kernels stand in for `GRUCell` and `Cells` only
while these compute the stock GRU, so an edit to either changes acting and learning alike.
"""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.nn.initializers import Initializer

from jaxmarl_port.networks.blocks import Style, layer_norm
from jaxmarl_port.networks.encoders import encode_team
from jaxmarl_port.xla.kernels.gru import scan_gru
from jaxmarl_port.xla.kernels.stock import StockGRUs, is_stock
from jaxmarl_port.xla.trees import add_axis, replace_axes, where_rows

Hidden = tuple[Any, ...]  # a state for each layer, such as a GRU's [..., width]


class GRUCell(nn.Module):
    """PyTorch's GRU equations, in two matrix products where flax's cell takes six."""

    width: int
    kernel_init: Initializer
    bias_init: Initializer

    @nn.compact
    def __call__(self, state: Array, x: Array) -> tuple[Array, Array]:
        """The next state and the output, both [..., width], from `x`, [..., features]."""

        def by_gate(name: str, source: Array) -> list[Array]:
            inits: Any = {"kernel_init": self.kernel_init, "bias_init": self.bias_init}
            return jnp.split(nn.Dense(3 * state.shape[-1], name=name, **inits)(source), 3, axis=-1)

        reset_x, keep_x, new_x = by_gate("input", x)
        reset_h, keep_h, new_h = by_gate("hidden", state)
        reset = jax.nn.sigmoid(reset_x + reset_h)
        keep = jax.nn.sigmoid(keep_x + keep_h)
        new = jnp.tanh(new_x + reset * new_h)
        state = keep * state + (1 - keep) * new
        return state, state

    def initialize_carry(self, key: Array, input_shape: tuple[int, ...]) -> Array:
        return jnp.zeros((*input_shape[:-1], self.width))


class Cells(nn.Module):
    """One step of as many layers of the style's cell as there are states."""

    style: Style
    init_all: Initializer | None = None  # of a GRU's kernels and biases, in place of the style's

    @nn.compact
    def __call__(self, hidden: Hidden, x: Array) -> tuple[Hidden, Array]:
        """The next states, and the last layer's output."""
        states = []
        for layer, state in enumerate(hidden):
            state, x = _make_cell(self.style, self.init_all, name=f"layer_{layer}")(state, x)
            states.append(state)
        return tuple(states), x

    @nn.nowrap
    def are_stock(self, hidden: Hidden, x: Any) -> bool:
        """Whether a kernel may stand in, on arrays of these shapes."""
        return _starts_at_zero(self.style) and is_stock(self, StockGRUs(), hidden, x)


class Recurrence(nn.Module):
    """As many layers as there are hidden states, which may be none. N counts sequences."""

    style: Style = Style()

    @nn.compact
    def __call__(self, hidden: Hidden, x: Array, done: Array) -> tuple[Hidden, Array]:
        """The states after each step, [T, N, ...], and the output, [T, N, width].

        `hidden` is [N, ...] and `x` [T, N, features]. What follows a step that is `done`, [T, N],
        starts from the cell's initial state. Initialise it on a single step.
        """
        if not hidden:
            return (), x
        cells = Cells(self.style, name="gru")
        if len(x) == 1:
            after, output = cells(hidden, x[0])
            states = add_axis(after)
            x = states[-1] if output is after[-1] else output[None]  # a GRU's is its state
        elif cells.are_stock(hidden, jax.ShapeDtypeStruct(x.shape[1:], x.dtype)):
            states = ()
            for layer, start in enumerate(hidden):
                x = scan_gru(cells.variables["params"][f"layer_{layer}"], start, x, done)
                states += (x,)
        else:
            states, x = _scan(cells, hidden, x, done)
        return states, layer_norm(x) if self.style.layer_norm else x


def _scan(cells: Cells, hidden: Hidden, x: Array, done: Array) -> tuple[Hidden, Array]:
    def step(cells: Cells, hidden: Hidden, x: Array, done: Array) -> tuple[Hidden, Any]:
        states, output = cells(hidden, x)
        return where_rows(done, (reset_value(cells.style),) * len(states), states), (states, output)

    scan = nn.scan(step, variable_broadcast="params", split_rngs={"params": False})
    return scan(cells, hidden, x, done)[1]


def initial_state(style: Style, axes: tuple[int, ...]) -> Any:
    """What a layer starts an episode from, with these leading `axes`."""
    if _starts_at_zero(style):
        return jnp.zeros((*axes, style.width))
    return jax.tree.map(lambda x: jnp.broadcast_to(x, (*axes, *x.shape)), _first_state(style))


def reset_value(style: Style) -> Any:
    """The same, in a form that broadcasts to any leading axes."""
    return 0 if _starts_at_zero(style) else _first_state(style)


def _first_state(style: Style) -> Any:
    """In NumPy. Its key is fixed, so that every episode starts alike."""
    with jax.ensure_compile_time_eval():
        state = _make_cell(style, parent=None).initialize_carry(jax.random.key(0), (1, style.width))
    return jax.tree.map(lambda x: np.asarray(x)[0], state)


def _starts_at_zero(style: Style) -> bool:
    first = _first_state(style)
    is_vector = isinstance(first, np.ndarray) and first.shape == (style.width,)
    return is_vector and first.dtype == np.float32 and not first.any()


def _make_cell(style: Style, init_all: Initializer | None = None, **naming: Any) -> Any:
    """A GRU, or a subclass of it, has the style's initial weights. Another cell has its own."""
    cell: Any = style.cell or GRUCell
    is_gru = isinstance(cell, type) and issubclass(cell, GRUCell)
    if not is_gru:
        return cell(style.width, **naming)
    kernel_init, bias_init = init_all or style.kernel_init(1), init_all or nn.initializers.zeros
    return cell(style.width, kernel_init=kernel_init, bias_init=bias_init, **naming)


def unroll_trunk(
    encode: Callable[[Any, Array | None], Array],
    recurrence: Recurrence,
    view: Any,
    hidden: Hidden,
    done: Array,
    agent_id: bool,
) -> tuple[Hidden, Array]:
    """A team's states, [T, B, A, ...], and its features as rows, [T B A, width].

    `view` is [T, B, A, ...], `hidden` [1, B, A, ...] and `done` [T, B].
    """
    axes = jax.tree.leaves(view)[0].shape[:3]
    x = encode_team(encode, view, agent_id)
    states, x = recurrence(
        replace_axes(hidden, 3, (-1,)),
        replace_axes(x, 1, (axes[0], -1)),
        jnp.repeat(done, axes[2], axis=1),
    )
    return replace_axes(states, 2, axes), replace_axes(x, 2, (-1,))
