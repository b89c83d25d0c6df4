"""PyTorch's initial weights, which the papers' own code relies on."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array


def symmetric_uniform(limit: float) -> Any:
    """An initialiser that is uniform between -`limit` and `limit`."""

    def initialise(key: Array, shape: tuple[int, ...], dtype: Any = jnp.float32) -> Array:
        return jax.random.uniform(key, shape, dtype, -limit, limit)

    return initialise


def torch_linear(fan_in: int) -> dict[str, Any]:
    """The `kernel_init` and `bias_init` of a torch.nn.Linear with `fan_in` inputs."""
    initialise = symmetric_uniform(max(fan_in, 1) ** -0.5)
    return {"kernel_init": initialise, "bias_init": initialise}
