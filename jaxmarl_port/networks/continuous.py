"""The network of an actor or a critic for continuous actions, and one for each of some seats."""

from dataclasses import dataclass, replace
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from gymnasium.spaces import Space
from jax import Array

from jaxmarl_port.networks.blocks import Blocks, Style
from jaxmarl_port.networks.encoders import Encoder, Encoding, one_hot_agents
from jaxmarl_port.xla.trees import drop_axis, join_leading_axes, take


class Feedforward(nn.Module):
    space: Space
    encoding: Encoding
    style: Style
    n_outputs: int
    output_gain: float

    @nn.compact
    def __call__(self, view: Any, *vectors: Array) -> Array:
        """[N, ...] to [N, outputs]. `vectors`, each [N, features], join before the dense blocks."""
        features = Encoder(self.space, replace(self.encoding, layers=0), self.style)(view)
        x = Blocks(self.style, self.encoding.layers)(jnp.concatenate([features, *vectors], axis=-1))
        return nn.Dense(self.n_outputs, kernel_init=self.style.kernel_init(self.output_gain))(x)


@dataclass(frozen=True)
class BySeat:
    """A network for each of X seats. The weights are [X, ...], or [1, ...] if they are `shared`."""

    network: Feedforward
    shared: bool
    tells_the_seat: bool

    def init(self, key: Array, *inputs: Any) -> Any:
        n_seats = jax.tree.leaves(inputs)[0].shape[1]
        keys, rows = jax.random.split(key, 1 if self.shared else n_seats), self._rows(inputs)
        return jax.vmap(lambda key: self.network.init(key, *take(rows, slice(1)))["params"])(keys)

    def __call__(self, weights: Any, *inputs: Any) -> Array:
        """From `inputs`, each [N, X, ...], to [N, X, outputs]."""

        def apply(weights: Any, inputs: Any) -> Any:
            return self.network.apply({"params": weights}, *inputs)

        if not self.shared:
            return jax.vmap(apply, (0, 1), 1)(weights, inputs)
        axes = jax.tree.leaves(inputs)[0].shape[:2]
        return apply(drop_axis(weights), self._rows(inputs)).reshape(*axes, -1)

    def _rows(self, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
        n_rows, n_seats = jax.tree.leaves(inputs)[0].shape[:2]
        is_told = self.shared and self.tells_the_seat and n_seats > 1
        return *join_leading_axes(inputs), *[one_hot_agents((1, n_rows, n_seats))] * is_told
