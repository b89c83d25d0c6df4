"""What Gymnasium's spaces mean for a game's arrays. docs/own-game.md has the rules."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space
from jax import Array

from jaxmarl_envs.bounds import has_range


def choice_sizes(space: Space) -> tuple[int, ...]:
    """The number of choices in each component. Box and MultiBinary have no such components."""
    if isinstance(space, Discrete):
        return (int(space.n),)
    if isinstance(space, MultiDiscrete):
        return tuple(space.nvec.tolist())
    return ()


def mask_size(space: Space) -> int:
    """The length of one agent's action mask."""
    return sum(choice_sizes(space)) or int(np.prod(space.shape or ()))


def split_mask(space: Space, mask: Array) -> list[Array]:
    """Cuts `mask`, [..., sum(sizes)], into one for each of `choice_sizes`."""
    sizes = choice_sizes(space)
    return [mask[..., end - n : end] for n, end in zip(sizes, np.cumsum(sizes), strict=True)]


def first_action_mask(space: Space) -> np.ndarray:
    """[actions]: for an agent that has no choice. A Box or a MultiBinary keeps its components."""
    sizes = choice_sizes(space) or (1,) * mask_size(space)
    return np.concatenate([np.arange(size) == 0 for size in sizes])


def array_dtype(space: Space) -> np.dtype:
    """The dtype of the arrays that hold values of `space`."""
    if isinstance(space, Box):
        return jax.dtypes.canonicalize_dtype(space.dtype)
    return np.dtype(np.int32)


def space_of(shapes: Any) -> Space:
    """The widest space of an array's shape, or of each in a dict, as a state declares none."""
    if isinstance(shapes, dict):
        return Dict({name: space_of(part) for name, part in shapes.items()})
    shape = shapes.shape or (1,)
    return Box(0, 255, shape, np.uint8) if shapes.dtype == np.uint8 else Box(-np.inf, np.inf, shape)


def random_action(space: Space, mask: Array, key: Array) -> Array:
    """A uniformly drawn legal action for each row of `mask`, [..., actions].

    A component of a Box that lacks a range is drawn from a normal distribution.
    """
    if isinstance(space, MultiBinary):
        return (jax.random.bernoulli(key, shape=mask.shape) & mask).astype(jnp.int32)
    if isinstance(space, Box):
        return _random_point(space, mask.shape, key)
    parts = split_mask(space, mask)
    shares = jax.random.uniform(key, (len(parts), *mask.shape[:-1], 1))
    choices = [legal_choice(part, share) for part, share in zip(parts, shares, strict=True)]
    return choices[0] if isinstance(space, Discrete) else jnp.stack(choices, axis=-1)


def legal_choice(mask: Array, share: Array) -> Array:
    """The action that lies `share` of the way through the legal ones: one draw, however many."""
    legal_so_far = jnp.cumsum(mask, axis=-1)
    return jnp.argmax(legal_so_far > share * legal_so_far[..., -1:], axis=-1).astype(jnp.int32)


def _random_point(space: Box, shape: tuple[int, ...], key: Array) -> Array:
    bounded = has_range(space.low, space.high)
    low, high = np.where(bounded, space.low, 0), np.where(bounded, space.high, 1)
    point = jax.random.uniform(key, shape, jnp.float32, low, high)
    if not bounded.all():
        point = jnp.where(bounded, point, jax.random.normal(key, shape, jnp.float32))
    return jnp.clip(point, space.low, space.high).astype(jnp.float32)
