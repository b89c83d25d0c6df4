"""Running statistics: of returns for ValueNorm and PopArt, and of observations."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

_DECAY = 0.99999
_LEAST_VARIANCE = 0.01


class Normalizer(NamedTuple):
    """x is normalised as (x - mean) / std. The fields have any one shape, such as [] or [A].

    These are the debiased moving averages. They are kept as such, since the paper's quotient of
    two tiny sums, and its difference of two squares, lose most of float32's digits.
    """

    weight: Array  # the batches seen, each decayed by its age
    mean: Array
    variance: Array

    @classmethod
    def identity(cls, shape: tuple[int, ...]) -> "Normalizer":
        """The first `observe` replaces it entirely."""
        return cls(jnp.zeros(shape), jnp.zeros(shape), jnp.ones(shape))

    @property
    def std(self) -> Array:
        return jnp.sqrt(jnp.maximum(self.variance, _LEAST_VARIANCE))

    def normalize(self, value: Array) -> Array:
        return (value - self.mean) / self.std

    def denormalize(self, output: Array) -> Array:
        return output * self.std + self.mean

    def observe(self, mean: Array, variance: Array, is_empty: Array) -> "Normalizer":
        """With one more batch, of these moments."""
        weight = _DECAY * self.weight + 1
        share, gap = 1 / weight, mean - self.mean
        pooled = (1 - share) * (self.variance + share * gap**2) + share * variance
        moved = (weight, self.mean + share * gap, pooled)
        return Normalizer(
            *(jnp.where(is_empty, old, new) for old, new in zip(self, moved, strict=True))
        )

    def conversion_to(self, other: "Normalizer") -> tuple[Array, Array]:
        """The scale and the shift that turn an output into `other`'s for the same value."""
        return self.std / other.std, other.normalize(self.mean)
