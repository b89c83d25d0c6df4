"""Averages over the entries that count, in a batch that may lie on several devices."""

import chex
import jax.numpy as jnp
from jax import Array

from jaxmarl_port.core.learner import Split

Axes = tuple[int, ...] | None


def masked_count(mask: Array, *, axis: Axes = None, split: Split = Split()) -> Array:
    return split.sum(jnp.ones(mask.shape).sum(axis, where=mask))


def masked_mean(x: Array, mask: Array, *, axis: Axes = None, split: Split = Split()) -> Array:
    """sum(mask x) / sum(mask), or 0 if nothing counts.

    With a `split` it is this device's term, so that `split.sum` gives the mean, or its gradient.
    """
    chex.assert_equal_rank([x, mask])
    return x.sum(axis, where=mask) / jnp.maximum(masked_count(mask, axis=axis, split=split), 1)


def masked_moments(
    x: Array, mask: Array, *, axis: Axes = None, split: Split = Split()
) -> tuple[Array, Array]:
    """The mean and the variance over all devices. `axis` must be the leading axes."""
    mean = split.sum(masked_mean(x, mask, axis=axis, split=split))
    return mean, split.sum(masked_mean((x - mean) ** 2, mask, axis=axis, split=split))


def explained_variance(
    value: Array, target: Array, mask: Array, *, split: Split = Split()
) -> Array:
    """1 - Var(target - value) / Var(target) over all devices, or NaN if the targets are equal."""
    mean, of_target = masked_moments(target, mask, split=split)
    of_error = masked_moments(target - value, mask, split=split)[1]
    varies = of_target > (1e-5 * mean) ** 2  # by more than the mean's rounding
    return jnp.where(varies, 1 - of_error / jnp.where(varies, of_target, 1), jnp.nan)
