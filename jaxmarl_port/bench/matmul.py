"""The yardstick: the device's rate on large matrix products."""

import jax
import jax.numpy as jnp

from jaxmarl_port.bench.workload import Workload, timer
from jaxmarl_port.xla.precision import in_precision


def matmul(precision: str) -> Workload:
    """In GFLOP. The product is asked for as the learners ask, so a recent GPU uses TF32."""
    size = 1024 if jax.default_backend() == "cpu" else 8192
    matrix = jax.random.normal(jax.random.key(0), (size, size))
    multiply = jax.jit(in_precision(jnp.matmul, precision)).lower(matrix, matrix).compile()

    def work() -> float:
        multiply(matrix, matrix).block_until_ready()
        return 2e-9 * size**3

    return Workload(timer(work))
