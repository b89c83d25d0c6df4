"""Averages over the agents that count, in a batch that may lie on several devices."""

from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from jaxmarl_port.core.learner import Split


@dataclass(frozen=True)
class Averager:
    """Takes [T, B, A] to one number for each set of weights: [] if shared, and otherwise [A]."""

    split: Split
    shares_params: bool

    def count(self, counted: Array) -> Array:
        return self.split.sum(self._sum(jnp.ones(counted.shape), counted))

    def share(self, x: Array, counted: Array) -> Array:
        """This device's term of the mean, so that the devices' gradients add up to the mean's."""
        return self._sum(x, counted) / jnp.maximum(self.count(counted), 1)

    def moments(self, x: Array, counted: Array) -> tuple[Array, Array]:
        """The mean and the variance, or zeros if nothing counts."""
        mean = self.split.sum(self.share(x, counted))
        return mean, self.split.sum(self.share((x - mean) ** 2, counted))

    def _sum(self, x: Array, counted: Array) -> Array:
        return x.sum(axis=None if self.shares_params else (0, 1), where=counted)
