"""The terms of PPO's loss, each [T, B, A], and the minibatch that they are worked out from."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_port import rl
from jaxmarl_port.networks.actor_critic import Inputs, Memory
from jaxmarl_port.networks.distributions import pick

ByHead = dict[str, Array]  # "critic_value", and "actor_value" if the actor has a value head


class Minibatch(NamedTuple):
    """Sequences cut from a rollout, which B counts. Without memory, each is one step."""

    memory: Memory  # [1, B, ...] before each sequence
    inputs: Inputs  # [T, B, ...]
    done: Array  # [T, B]
    action: Array  # [T, B, A, C] in the distribution's form
    log_prob: Array  # [T, B, A] under the weights that acted
    advantage: Array  # [T, B, A]
    policy_mask: Array  # [T, B, A] bool: counts in the policy's loss
    value_mask: Array  # [T, B, A] bool: counts in the values' losses
    targets: ByHead  # [T, B, A] in the head's normalised units
    old_values: ByHead  # [T, B, A, components] before this update
    reward: Array  # [T, B, A]
    next_obs: Any  # [T, B, A, ...] before any reset
    component_log_probs: Array | None = None  # [T, B, A, C] `log_prob`'s terms, if they are needed


def policy_loss(log_prob: Array, log_ratio: Array, advantage: Array, clip: float | None) -> Array:
    """PPO's clipped surrogate, or A2C's loss if there is no `clip`."""
    if clip is None:
        return -log_prob * advantage
    return rl.clipped_surrogate(log_ratio, advantage, clip)


def policy_terms(
    policy: Any, batch: Minibatch, loss: Callable[[Array, Array, Array], Array], clip: float | None
) -> dict[str, Array]:
    """The policy's `loss` of (log_prob, log_ratio, advantage), its entropy, and how far it moved.

    If `batch` has `component_log_probs`, the components' losses add, and their entropies average.
    """
    log_prob = policy.log_prob(batch.action)
    log_ratio = jnp.where(batch.policy_mask, log_prob - batch.log_prob, 0)
    terms = {
        "entropy": policy.entropy(),
        "approx_kl": jnp.expm1(log_ratio) - log_ratio,
        "policy_loss": loss(log_prob, log_ratio, batch.advantage),
    }
    if batch.component_log_probs is not None:
        own = pick(policy.log_probs, batch.action)
        own_ratios = jnp.where(batch.policy_mask[..., None], own - batch.component_log_probs, 0)
        by_component = jax.vmap(loss, (-1, -1, None))(own, own_ratios, batch.advantage)
        terms["policy_loss"] = by_component.sum(axis=0)
        terms["entropy"] /= own.shape[-1]
    if clip is not None:
        terms["clip_fraction"] = jnp.float32(jnp.abs(jnp.expm1(log_ratio)) > clip)
    return terms


def head_loss(value: Array, old: Array, target: Array, huber: float, clip: float | None) -> Array:
    """The mean error of a value head's outputs, [T, B, A, components], which share a `target`."""
    return rl.value_loss(value, old, target[..., None], huber, clip).mean(axis=-1)
