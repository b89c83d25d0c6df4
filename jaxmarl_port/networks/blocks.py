"""Initial weights and dense blocks, in one style throughout a network."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_batching import sequential_vmap
from jax.nn.initializers import Initializer

Cell = Callable[..., Any]  # makes one of Flax's recurrent cells, or the like, from its width

# Each with the gain that PyTorch recommends for the layer before it.
ACTIVATIONS = {
    "relu": (jax.nn.relu, math.sqrt(2)),
    "tanh": (jax.nn.tanh, 5 / 3),
    "leaky_relu": (jax.nn.leaky_relu, math.sqrt(2)),
    "elu": (jax.nn.elu, math.sqrt(2)),
    "gelu": (jax.nn.gelu, math.sqrt(2)),
}


@dataclass(frozen=True)
class Style:
    width: int = 64
    activation: str = "relu"  # one of ACTIVATIONS
    init: str = "orthogonal"  # or xavier
    layer_norm: bool = False
    norm_first: bool = False  # LayerNorm comes before the activation, in convolutions too
    cell: Cell | None = None  # of a memory's layers, in place of the GRU

    def kernel_init(self, gain: float | None = None) -> Initializer:
        """By default with the activation's gain. Biases always start at zero."""
        gain = ACTIVATIONS[self.activation][1] if gain is None else gain
        if self.init == "orthogonal":
            return orthogonal(gain)
        return nn.initializers.variance_scaling(gain**2, "fan_avg", "uniform")

    def activate(self, x: Array) -> Array:
        """Call it within a compact module."""
        return ACTIVATIONS[self.activation][0](
            layer_norm(x) if self.layer_norm and self.norm_first else x
        )


def layer_norm(x: Array) -> Array:
    """With PyTorch's epsilon. Call it within a compact module."""
    return nn.LayerNorm(epsilon=1e-5)(x)


class Blocks(nn.Module):
    """Dense, activation and perhaps LayerNorm, `count` times. With none it returns its input."""

    style: Style
    count: int
    use_bias: bool = True

    @nn.compact
    def __call__(self, x: Array) -> Array:
        """[..., features] to [..., width]."""
        for _ in range(self.count):
            x = nn.Dense(self.style.width, self.use_bias, kernel_init=self.style.kernel_init())(x)
            x = self.style.activate(x)
            if self.style.layer_norm and not self.style.norm_first:
                x = layer_norm(x)
        return x


def orthogonal(gain: float) -> Any:
    """JAX's, but one matrix at a time under `vmap`.

    On a CPU a batch of QR factorisations waits for XLA's threads while holding one of them, so as
    many batches at once as there are threads wait for ever.
    """

    def initialise(key: Array, shape: tuple[int, ...], dtype: Any = jnp.float32) -> Array:
        draw = sequential_vmap(lambda key: jax.nn.initializers.orthogonal()(key, shape, dtype))
        return gain * draw(key)

    return initialise


def symmetric_uniform(limit: float) -> Any:
    """An initialiser that is uniform between -`limit` and `limit`."""

    def initialise(key: Array, shape: tuple[int, ...], dtype: Any = jnp.float32) -> Array:
        return jax.random.uniform(key, shape, dtype, -limit, limit)

    return initialise


def torch_linear(fan_in: int) -> dict[str, Any]:
    """The `kernel_init` and `bias_init` of a torch.nn.Linear with `fan_in` inputs."""
    initialise = symmetric_uniform(max(fan_in, 1) ** -0.5)
    return {"kernel_init": initialise, "bias_init": initialise}
