"""From an observation of any form to a vector of features. N counts observations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Dict, Space
from jax import Array

from jaxmarl_envs.hanabi.rules import Rules
from jaxmarl_envs.spaces import choice_sizes
from jaxmarl_port.networks.blocks import Blocks, Style, layer_norm
from jaxmarl_port.networks.hanabi import HintsByCard, encode_cards
from jaxmarl_port.xla.kernels.convolution import convolve
from jaxmarl_port.xla.trees import replace_axes


class Convolution(NamedTuple):
    channels: int
    kernel: int
    stride: int


_NATURE_CNN = (Convolution(32, 8, 4), Convolution(64, 4, 2), Convolution(64, 3, 1))
_LEAST_NATURE_SIDE = 36


@dataclass(frozen=True)
class Encoding:
    layers: int = 2  # dense blocks for each part
    flatten: bool = False  # read every form as one vector
    input_norm: bool = False
    convolutions: tuple[Convolution, ...] | None = None  # None chooses by the image's size
    attention_heads: int = 4
    append_self: bool = True
    channels_first: bool = False  # of images
    padding: bool = False  # with zeros, so that a stride of 1 keeps an image's size
    module: nn.Module | None = None  # a user's, which reads the whole observation
    hanabi: Rules | None = None  # of the game whose cards it reads

    def hints_by_card(self, obs: Any) -> HintsByCard | None:
        """What a last layer then needs of the observations, [N, ...], to name the actions."""
        return None if self.hanabi is None else HintsByCard(self.hanabi, obs)


def parts_of(space: Space) -> dict[str, Space]:
    """A Dict's spaces in the order of their names, or `space` alone."""
    return dict(sorted(space.spaces.items())) if isinstance(space, Dict) else {"": space}


def form_of(space: Space) -> str:
    """What one of `parts_of` holds: categories, vector, entities or image."""
    if not isinstance(space, Box):
        return "categories"
    return {2: "entities", 3: "image"}.get(len(space.shape), "vector")


def flatten(space: Space, obs: Any) -> Array:
    """Any observations as vectors, [N, features], with categories one-hot."""
    if isinstance(space, Dict):
        return jnp.concatenate([flatten(s, obs[name]) for name, s in parts_of(space).items()], -1)
    rows = obs.reshape(len(obs), -1)
    if sizes := choice_sizes(space):
        return jnp.concatenate([jax.nn.one_hot(rows[:, i], n) for i, n in enumerate(sizes)], -1)
    return as_floats(space, rows)


def as_floats(space: Space, x: Array) -> Array:
    is_pixels = x.dtype == jnp.uint8 and form_of(space) == "image"
    return x.astype(jnp.float32) / 255 if is_pixels else x.astype(jnp.float32)


def read_by(space: Space, obs: Any) -> Any:
    """For a user's module: the same shapes, with a Box as floats and pixels from 0 to 1."""
    if isinstance(space, Dict):
        return {name: read_by(part, obs[name]) for name, part in space.items()}
    return as_floats(space, obs) if isinstance(space, Box) else obs


def one_hot_agents(axes: tuple[int, ...]) -> Array:
    """Whose each row is, [T B A, A], where `axes` is (T, B, A)."""
    return jnp.tile(jnp.eye(axes[2]), (axes[0] * axes[1], 1))


def encode_team(encode: Callable[[Any, Array | None], Array], view: Any, agent_id: bool) -> Array:
    """From `view`, [T, B, A, ...], to rows, [T B A, width]."""
    axes = jax.tree.leaves(view)[0].shape[:3]
    identity = one_hot_agents(axes) if agent_id and axes[2] > 1 else None
    return encode(replace_axes(view, 3, (-1,)), identity)


class Encoder(nn.Module):
    """Each part by its form and through blocks of its own. One more block joins a Dict's parts."""

    space: Space
    encoding: Encoding = Encoding()
    style: Style = Style()

    @nn.compact
    def __call__(self, obs: Any, identity: Array | None = None) -> Array:
        """[N, ...] to [N, width]. `identity`, [N, agents], says who is looking."""
        layers = self.encoding.layers
        if self.encoding.module is not None:
            parts = [self.encoding.module.copy(name="network")(read_by(self.space, obs))]
        elif self.encoding.hanabi is not None:
            parts = [self._vector(encode_cards(self.encoding.hanabi, obs))]
        elif self.encoding.flatten:
            parts = [self._vector(flatten(self.space, obs))]
        elif isinstance(self.space, Dict):
            parts = [
                Blocks(self.style, layers)(self._read(space, obs[name]))
                for name, space in parts_of(self.space).items()
            ]
            layers = 1
        else:
            parts = [self._read(self.space, obs)]
        joined = jnp.concatenate(parts if identity is None else [*parts, identity], axis=-1)
        return Blocks(self.style, layers)(joined)

    @nn.nowrap
    def _read(self, space: Space, x: Array) -> Array:
        encoding = self.encoding
        match form_of(space):
            case "image":
                x = jnp.moveaxis(x, 1, -1) if encoding.channels_first else x
                return ConvNet(encoding.convolutions, self.style, encoding.padding)(
                    as_floats(space, x)
                )
            case "entities":
                attention = Attention(encoding.attention_heads, encoding.append_self, self.style)
                return attention(as_floats(space, x))
            case "categories":
                sizes = choice_sizes(space)
                rows = x.reshape(len(x), -1) + np.cumsum((0, *sizes[:-1]))
                table = nn.Embed(sum(sizes), self.style.width)
                return table(rows).reshape(len(x), -1)
        return self._vector(flatten(space, x))

    @nn.nowrap
    def _vector(self, x: Array) -> Array:
        # Normalising a lone number would erase it.
        return layer_norm(x) if self.encoding.input_norm and x.shape[-1] > 1 else x


class ConvNet(nn.Module):
    """By default the convolutions of Mnih et al. 2015, or one for a small image."""

    convolutions: tuple[Convolution, ...] | None
    style: Style
    padding: bool = False

    @nn.compact
    def __call__(self, image: Array) -> Array:
        """[N, H, W, C] to [N, features]."""
        side = min(image.shape[1:3])
        fitting = _NATURE_CNN if side >= _LEAST_NATURE_SIDE else (Convolution(32, min(side, 3), 1),)
        init = self.style.kernel_init()
        for channels, kernel, stride in self.convolutions or fitting:
            if self.padding:
                sides = (kernel - 1) // 2, kernel // 2
                image = jnp.pad(image, ((0, 0), sides, sides, (0, 0)))
            layer = nn.Conv(
                channels,
                (kernel, kernel),
                stride,
                "VALID",
                kernel_init=init,
                conv_general_dilated=convolve,
            )
            image = self.style.activate(layer(image))
        return image.reshape(len(image), -1)


class Attention(nn.Module):
    """Entities attend to each other and are averaged. A row of zeros is an absent entity."""

    heads: int
    append_self: bool  # the first row, which is the agent's own
    style: Style

    @nn.compact
    def __call__(self, entities: Array) -> Array:
        """[N, entities, F] to [N, features]."""
        present = (entities != 0).any(axis=-1).at[:, 0].set(True)
        x = Blocks(self.style, 1)(entities)
        attend = nn.MultiHeadDotProductAttention(self.heads, kernel_init=self.style.kernel_init(1))
        x = Blocks(self.style, 1)(x + attend(x, mask=present[:, None, None, :]))
        pooled = x.mean(axis=1, where=present[..., None])
        return jnp.concatenate([pooled, entities[:, 0]], axis=-1) if self.append_self else pooled
