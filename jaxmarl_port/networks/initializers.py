"""PyTorch's initial weights, which the papers' own code relies on."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.nn.initializers import Initializer


def symmetric_uniform(limit: float) -> Initializer:
    """Uniform between -`limit` and `limit`."""

    def initialise(key: Array, shape: tuple[int, ...], dtype: jnp.dtype = jnp.float32) -> Array:  # type: ignore[assignment]
        return jax.random.uniform(key, shape, dtype, -limit, limit)

    return initialise  # type: ignore[return-value]


def torch_linear(fan_in: int) -> dict[str, Initializer]:
    """The `kernel_init` and `bias_init` of a torch.nn.Linear with `fan_in` inputs."""
    initialise = symmetric_uniform(max(fan_in, 1) ** -0.5)
    return {"kernel_init": initialise, "bias_init": initialise}
