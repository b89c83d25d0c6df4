"""The numbers that a game reports at each step, as columns of metrics.csv."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.core import OptionalMembers
from jaxmarl_port.core.learner import Metrics, Split


def mean_step_metrics(
    reported: Mapping[str, Array], split: Split, where: Array | bool = True
) -> Metrics:
    """Each one's mean over the steps, [T, B], at which it is not NaN."""

    def mean(values: Array) -> Array:
        values = jnp.asarray(values, jnp.float32)
        counts = where & ~jnp.isnan(values)
        total, count = split.sum((values.sum(where=counts), counts.sum()))
        return total / count

    return {f"game_{name}": mean(values) for name, values in reported.items()}


def step_metrics_of_episodes(game: Any, next_states: Any, running: Array, split: Split) -> Metrics:
    """From the states that whole episodes' steps led to, [T, B, ...], while `running`, [T, B]."""
    report = OptionalMembers.of(game).step_metrics
    reported = jax.vmap(jax.vmap(report))(next_states) if callable(report) else {}
    return mean_step_metrics(reported, split, running)
