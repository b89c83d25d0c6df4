"""The losses of PPO (Schulman et al. 2017) and A2C (Mnih et al. 2016)."""

from typing import NamedTuple

import jax.numpy as jnp
import optax
from jax import Array

from jaxmarl_port.core.learner import Metrics
from jaxmarl_port.learners.actor_critic.averages import Averager
from jaxmarl_port.learners.actor_critic.settings import Settings
from jaxmarl_port.learners.actor_critic.team import Params, Team
from jaxmarl_port.networks.actor_critic import Memory, Seen


class Sequences(NamedTuple):
    """Pieces of a rollout, ready to learn from. Here B counts the pieces."""

    memory: Memory  # [1, B, ...] before each piece
    seen: Seen  # [T, B, ...]
    done: Array  # [T, B]
    action: Array  # [T, B, A, C]
    log_prob: Array  # [T, B, A] under the weights that acted
    advantage: Array  # [T, B, A]
    acted: Array  # [T, B, A] bool: counts in the policy's loss
    valued: Array  # [T, B, A] bool: counts in the values' losses
    target: dict[str, Array]  # [T, B, A] by value head, in its normalised units
    taken: dict[str, Array]  # [T, B, A, components] by value head, before this update


def clipped_surrogate(log_ratio: Array, advantage: Array, clip: float) -> Array:
    ratio = jnp.exp(log_ratio)
    return -jnp.minimum(ratio * advantage, jnp.clip(ratio, 1 - clip, 1 + clip) * advantage)


def value_error(value: Array, old: Array, target: Array, huber: float, clip: float | None) -> Array:
    """With a `clip`, moving further than that from the `old` value gains nothing."""
    error = optax.huber_loss(value - target, delta=huber)
    if clip is None:
        return error
    held = old + jnp.clip(value - old, -clip, clip)
    return jnp.maximum(error, optax.huber_loss(held - target, delta=huber))


def actor_critic_loss(
    params: Params, batch: Sequences, team: Team, settings: Settings, averager: Averager
) -> tuple[Array, Metrics]:
    """This device's term of the loss and of each metric. The losses of agents' own weights add."""
    policy, values, _ = team.unroll(params, batch.seen, batch.memory, batch.done, batch.action)
    log_prob = policy.log_prob(batch.action)
    log_ratio = jnp.where(batch.acted, log_prob - batch.log_prob, 0)
    terms = {"entropy": policy.entropy(), "approx_kl": jnp.expm1(log_ratio) - log_ratio}
    if settings.clip is None:
        terms["policy_loss"] = -log_prob * batch.advantage
    else:
        terms["policy_loss"] = clipped_surrogate(log_ratio, batch.advantage, settings.clip)
        terms["clip_fraction"] = jnp.float32(jnp.abs(jnp.expm1(log_ratio)) > settings.clip)
    metrics = {name: averager.share(term, batch.acted) for name, term in terms.items()}
    loss = metrics["policy_loss"] - settings.entropy * metrics["entropy"]

    weights = {"critic_value": settings.value_weight, "actor_value": settings.actor_value_weight}
    for head, (_, taken) in values.items():
        target = batch.target[head][..., None]
        error = value_error(taken, batch.taken[head], target, settings.huber, settings.value_clip)
        metrics[f"{head}_loss"] = averager.share(error.mean(axis=-1), batch.valued)
        loss += weights[head] * metrics[f"{head}_loss"]
    return loss.sum(), {name: x.mean() for name, x in (metrics | {"loss": loss}).items()}
