"""Policies over every action space, as C independent components.

Discrete, MultiDiscrete and MultiBinary are all choices, padded to the K of the largest component.
A Box is a Gaussian in units where its bounds are -1 and 1. `to_game` gives the game's own form.
"""

import math
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiBinary, Space
from jax import Array
from jax.nn.initializers import Initializer

from jaxmarl_envs.bounds import has_range
from jaxmarl_envs.spaces import choice_sizes, split_mask
from jaxmarl_port.networks.blocks import orthogonal
from jaxmarl_port.networks.hanabi import HintsByCard

# Finite, so that an illegal choice adds 0 to the entropy and to every gradient, and not NaN.
_ILLEGAL = -1e30
_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


class Choices(NamedTuple):
    log_probs: Array  # [..., C, K]
    legal: Array  # [..., C, K] bool

    def sample(self, key: Array) -> Array:
        """[..., C]"""
        return jax.random.categorical(key, self.log_probs).astype(jnp.int32)

    def mode(self) -> Array:
        return self.log_probs.argmax(axis=-1).astype(jnp.int32)

    def log_prob(self, action: Array) -> Array:
        """Of all the components together, [...]."""
        return pick(self.log_probs, action).sum(axis=-1)

    def entropy(self) -> Array:
        return -(jnp.exp(self.log_probs) * self.log_probs).sum(axis=(-2, -1))


class Gaussian(NamedTuple):
    mean: Array  # [..., C]
    log_std: Array  # [..., C]
    used: Array  # [..., C] bool

    def sample(self, key: Array) -> Array:
        """[..., C], not clipped, so that its density is the Gaussian's."""
        noise = jax.random.normal(key, self.mean.shape, self.mean.dtype)
        return self.used * (self.mean + jnp.exp(self.log_std) * noise)

    def mode(self) -> Array:
        return self.used * self.mean

    def log_prob(self, action: Array) -> Array:
        """Of the components in use, [...]."""
        z = (action - self.mean) * jnp.exp(-self.log_std)
        return -(0.5 * z**2 + self.log_std + _LOG_SQRT_2PI).sum(axis=-1, where=self.used)

    def entropy(self) -> Array:
        return (0.5 + self.log_std + _LOG_SQRT_2PI).sum(axis=-1, where=self.used)


Distribution = Choices | Gaussian


class SquashedGaussian(NamedTuple):
    """tanh of a Gaussian's draw, in the components that have bounds."""

    mean: Array  # [..., C] before tanh
    log_std: Array  # [..., C]
    bounded: np.ndarray  # [C] bool
    used: Array  # [..., C] bool

    def draw(self, noise: Array) -> tuple[Array, Array]:
        """The action, [..., C], for standard normal `noise`, and its log density, [...]."""
        u = self.mean + jnp.exp(self.log_std) * noise
        # This is log(1 - tanh(u)^2), which as written is log 0 in float32 once u passes 9.
        log_slope = 2 * (math.log(2) - u - jax.nn.softplus(-2 * u))
        log_density = -0.5 * noise**2 - self.log_std - _LOG_SQRT_2PI - self.bounded * log_slope
        return self._squash(u), log_density.sum(axis=-1, where=self.used)

    def mode(self) -> Array:
        return self._squash(self.mean)

    def _squash(self, u: Array) -> Array:
        return self.used * jnp.where(self.bounded, jnp.tanh(u), u)


class Gated(NamedTuple):
    """IC3Net's policy. Its action has one more component, the last, which is 1 for an open gate."""

    policy: Any  # the Distribution of the game's action, under the gates that were drawn
    gate: Choices

    @staticmethod
    def join(action: Array, is_open: Array) -> Array:
        """From [..., C] and [...] bool to [..., C + 1]."""
        return jnp.concatenate([action, is_open[..., None]], axis=-1)

    @staticmethod
    def split(action: Array) -> tuple[Array, Array]:
        return action[..., :-1], action[..., -1] == 1

    def log_prob(self, action: Array) -> Array:
        return self.policy.log_prob(action[..., :-1]) + self.gate.log_prob(action[..., -1:])

    def entropy(self) -> Array:
        """Without the gate's, as a bonus for that would pay agents to drop messages at random."""
        return self.policy.entropy()


class PolicyHead(nn.Module):
    space: Space
    kernel_init: Initializer = orthogonal(0.01)
    max_std: float | None = None  # of a Gaussian

    @nn.compact
    def __call__(self, x: Array, mask: Array, hints: HintsByCard | None = None) -> Distribution:
        """From features, [N, features], and the game's action masks, [N, actions]."""
        if isinstance(self.space, Box):
            mean = nn.Dense(mask.shape[-1], kernel_init=self.kernel_init)(x)
            if self.max_std is None:
                log_std = self.param("log_std", nn.initializers.zeros, mask.shape[-1:])
            else:
                logit = self.param("std_logit", nn.initializers.ones, mask.shape[-1:])
                log_std = jnp.log(self.max_std) + jax.nn.log_sigmoid(logit)
            return Gaussian(mean, jnp.broadcast_to(log_std, mean.shape), mask)
        legal = legal_choices(self.space, mask)
        size = math.prod(legal.shape[1:]) if hints is None else hints.n_outputs
        logits = nn.Dense(size, kernel_init=self.kernel_init)(x)
        logits = logits if hints is None else hints.to_actions(logits)
        logits = jnp.where(legal, logits.reshape(legal.shape), _ILLEGAL)
        return Choices(jax.nn.log_softmax(logits), legal)


def for_mover_alone(space: Space, policy: Distribution, moves: Array, mask: Array) -> Distribution:
    """The mover's `policy`, [..., 1, ...], where one `moves`, [..., A], and else any legal one."""
    if isinstance(policy, Gaussian):
        return Gaussian(*jnp.broadcast_arrays(policy.mean, policy.log_std, mask))
    legal = legal_choices(space, mask)
    uniform = jnp.where(legal, -jnp.log(legal.sum(axis=-1, keepdims=True)), _ILLEGAL)
    return Choices(jnp.where(moves[..., None, None], policy.log_probs, uniform), legal)


def sample_each(policy: Distribution, keys: Array) -> Array:
    """Actions, [B, A, C], from a key for each environment, [B]."""
    return jax.vmap(lambda of_env, key: of_env.sample(key))(policy, keys)


def pick(table: Array, action: Array) -> Array:
    """The entries of `table`, [..., C, K], that `action`, [..., C], chooses."""
    # Unlike a gather's, the gradient of this needs no scatter.
    return jnp.where(action[..., None] == jnp.arange(table.shape[-1]), table, 0).sum(axis=-1)


def clip_to_bounds(space: Box, action: Array) -> Array:
    """A Gaussian's `action`, [..., C], as the game will take it, but still in its own units."""
    centre, radius = _units(space)
    return jnp.clip(action, (space.low - centre) / radius, (space.high - centre) / radius)


def to_game(space: Space, action: Array) -> Array:
    """A distribution's `action`, [..., C], as the game takes it."""
    if isinstance(space, Box):
        centre, radius = _units(space)
        return jnp.clip(centre + radius * action, space.low, space.high).astype(jnp.float32)
    return action[..., 0] if isinstance(space, Discrete) else action


def from_game(space: Space, played: Array, guess: Array) -> Array:
    """The inverse of `to_game`. As clipping has many, it is `guess`, [..., C], where that fits."""
    if isinstance(space, Box):
        centre, radius = _units(space)
        return jnp.where(to_game(space, guess) == played, guess, (played - centre) / radius)
    return played.reshape(guess.shape).astype(guess.dtype)


def _units(space: Box) -> tuple[np.ndarray, np.ndarray]:
    """Each component's centre and half range. One that lacks a range keeps the game's units."""
    scaled = has_range(space.low, space.high) & (space.low < space.high)
    low, high = np.where(scaled, space.low, -1) / 2, np.where(scaled, space.high, 1) / 2
    return (high + low).astype(np.float32), (high - low).astype(np.float32)


def legal_choices(space: Space, mask: Array) -> Array:
    """[..., C, K]. Where nothing is legal the first choice is, which teaches the policy nothing."""
    if isinstance(space, MultiBinary):
        return jnp.stack([jnp.ones_like(mask), mask], axis=-1)
    most, outer = max(choice_sizes(space)), [(0, 0)] * (mask.ndim - 1)
    parts = [jnp.pad(p, [*outer, (0, most - p.shape[-1])]) for p in split_mask(space, mask)]
    legal = jnp.stack(parts, axis=-2)
    return legal | (~legal.any(axis=-1, keepdims=True) & (np.arange(most) == 0))
