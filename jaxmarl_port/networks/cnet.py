"""The agents' recurrent Q-network in RIAL and DIAL: Foerster et al. 2016's C-Net.

A counts the agents that share these weights, and B the games.
"""

from functools import partial
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_port.networks.blocks import Style, symmetric_uniform, torch_linear
from jaxmarl_port.networks.encoders import ConvNet
from jaxmarl_port.networks.q_network import QHead
from jaxmarl_port.networks.recurrence import Cells, Hidden
from jaxmarl_port.xla.kernels.gru import embed_and_multiply, step_layers
from jaxmarl_port.xla.kernels.products import as_rows, step_dot, step_product
from jaxmarl_port.xla.kernels.stock import StockEmbedding, is_stock

Moments = tuple[Array, Array]  # the mean and the variance over games, each [A, 1, features]
_EPSILON = 1e-5


class CNetInput(NamedTuple):
    features: Array  # [A, B, F] the observation and one-hot codes, whose embeddings are summed
    heard: Array  # [A, B, M]
    listens: Array | None  # [A, B] bool, if one agent of a game at most hears anything but zero
    image: Array | None = None  # [A, B, width] from `ImageEncoder`, in place of the observation


class CNetOutput(NamedTuple):
    q: Array  # [..., actions]
    message: Array  # [..., message_size] logits, or the messages' own Q-values


class AgentNorm(nn.Module):
    """Batch normalisation of each agent by its own batch, with no running average."""

    batch_axis: str | None
    limit: float | None = None  # in standard deviations, on what given moments may yield

    @nn.compact
    def __call__(self, x: Array, moments: Moments | None) -> tuple[Array, Moments]:
        """Normalises `x`, [A, B, features], by `moments` or else its own, and says by which."""
        mean = moments[0] if moments else self._over_games(x)
        centred = x - mean
        # Not the mean square less the squared mean, which cancels where games look alike.
        variance = moments[1] if moments else self._over_games(centred * centred)
        if moments and self.limit:
            reach = self.limit * jnp.sqrt(variance + _EPSILON)
            centred = jnp.clip(centred, -reach, reach)
        scale = self.param("scale", nn.initializers.ones, x.shape[-1:])
        bias = self.param("bias", nn.initializers.zeros, x.shape[-1:])
        return centred * (scale * jax.lax.rsqrt(variance + _EPSILON)) + bias, (mean, variance)

    @nn.nowrap
    def _over_games(self, x: Array) -> Array:
        mean = x.mean(axis=1, keepdims=True)
        return jax.lax.pmean(mean, self.batch_axis) if self.batch_axis else mean


class _Normaliser(NamedTuple):
    """Makes a module's `AgentNorm` layers, and notes the moments that they use."""

    is_on: bool
    batch_axis: str | None
    given: dict[str, Moments] | None
    used: dict[str, Moments]

    def __call__(self, name: str, x: Array, limit: float | None = None) -> Array:
        if self.is_on:
            moments = self.given[name] if self.given else None
            x, self.used[name] = AgentNorm(self.batch_axis, limit, name=name)(x, moments)
        return x


class ImageEncoder(nn.Module):
    """The paper's two layers for MNIST, or the same after convolutions."""

    width: int
    convolves: bool  # then an image is [H, W, C]
    batch_norm: bool
    batch_size: int  # in training
    batch_axis: str | None = None

    @nn.compact
    def __call__(
        self, image: Array, statistics: dict[str, Moments] | None = None
    ) -> tuple[Array, dict[str, Moments]]:
        """From [A, B, ...] to [A, B, width], with the statistics used."""
        normalise = _Normaliser(self.batch_norm, self.batch_axis, statistics, used={})
        if self.convolves:
            x = ConvNet(None, Style(), name="convolutions")(image.reshape(-1, *image.shape[2:]))
            x = x.reshape(*image.shape[:2], -1)
        else:
            # A pixel that is dark in all the images that calibrate a test has no variance. No
            # member of a training batch can lie further out than this limit.
            pixels = image.reshape(*image.shape[:2], -1)
            x = normalise("pixel_norm", pixels, limit=(self.batch_size - 1) ** 0.5)
        x = normalise("image_norm", nn.relu(_linear("pixels", self.width, x)))
        return _linear("image", self.width, x), normalise.used


class Embedding(nn.Module):
    """What the memory is given: the sum of an embedding for each input, [..., width]."""

    width: int

    @nn.compact
    def __call__(self, features: Array, heard: Array | None, image: Array | None = None) -> Array:
        normal = nn.initializers.normal(1.0)
        x = nn.Dense(self.width, use_bias=False, kernel_init=normal, name="embedding")(features)
        x = x if image is None else x + image
        return x if heard is None else x + nn.relu(_linear("heard", self.width, heard))


class CNet(nn.Module):
    width: int
    n_actions: int
    message_size: int  # 0 without a channel
    messages_are_actions: bool  # then they have Q-values
    dueling: bool
    batch_norm: bool
    gru_init: float  # its weights start uniform within this distance of zero
    batch_axis: str | None = None  # of the devices that share the batch
    output_norm: bool = True  # whether batch normalisation reaches the output layer

    @nn.compact
    def __call__(
        self,
        hidden: Hidden,
        inputs: CNetInput,
        statistics: dict[str, Moments] | None = None,
        is_first: Array | None = None,
    ) -> tuple[Hidden, CNetOutput, dict[str, Moments]]:
        """One step from `hidden`, each [A, B, width]: the next, the output and the statistics used.

        Without `statistics` it takes the batch's. `is_first`, [] bool, promises a blank `hidden`.
        """
        normalise = _Normaliser(self.batch_norm, self.batch_axis, statistics, used={})

        def q_head(name: str, size: int, x: Array) -> Array:
            return QHead(size, self.dueling, name=name, **torch_linear(self.width))(x)

        if self.message_size:
            inputs = inputs._replace(heard=normalise("heard_norm", inputs.heard))
        hidden, x = self._remember(hidden, inputs, is_first)
        x = nn.Dense(self.width, name="output", dot_general=step_dot, **torch_linear(self.width))(x)
        x = nn.relu(normalise("output_norm", x) if self.output_norm else x)

        if not self.message_size:
            message = jnp.zeros((*x.shape[:-1], 0))
        elif self.messages_are_actions:
            message = q_head("message", self.message_size, x)
        else:
            message = _linear("message", self.message_size, x)
        return hidden, CNetOutput(q_head("action", self.n_actions, x), message), normalise.used

    @nn.nowrap
    def _remember(
        self, hidden: Hidden, inputs: CNetInput, is_first: Array | None
    ) -> tuple[Hidden, Array]:
        """One step of the cells on the embedding. Kernels stand in for the stock ones."""
        cells = Cells(Style(self.width), symmetric_uniform(self.gru_init), name="gru")
        embedding = Embedding(self.width)
        nn.share_scope(self, embedding)
        features, heard, listens, image = inputs
        embed = partial(embedding, features, heard if self.message_size else None, image)
        like_x = jax.ShapeDtypeStruct((*features.shape[:2], self.width), jnp.float32)
        if not cells.are_stock(hidden, like_x):
            return cells(hidden, embed())

        if self.is_initializing():  # a kernel makes no weights
            cells(hidden, hidden[0])
            embed()
        weights = self.variables["params"]
        kernel = weights["gru"]["layer_0"]["input"]["kernel"]
        stock = StockEmbedding(self.width, parent=None)
        if listens is not None and image is None and is_stock(embedding, stock, features, heard):
            product = as_rows(embed_and_multiply(weights, features, heard, listens, kernel))
        else:
            product = step_product(as_rows(embed()), kernel)
        states = step_layers(weights["gru"], tuple(map(as_rows, hidden)), product, is_first)
        hidden = tuple(state.reshape(like_x.shape) for state in states)
        return hidden, hidden[-1]


def _linear(name: str, size: int, x: Array) -> Array:
    return nn.Dense(size, name=name, **torch_linear(x.shape[-1]))(x)
