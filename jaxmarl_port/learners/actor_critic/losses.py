"""The terms of PPO's loss, each [T, B, A], and the minibatch that they are worked out from."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.errors import InputError, describe_failure
from jaxmarl_port import rl
from jaxmarl_port.learners.actor_critic.team import Team, Weights
from jaxmarl_port.networks.actor_critic import Inputs, Memory, Outputs
from jaxmarl_port.networks.distributions import pick
from jaxmarl_port.user_code.names import Code, load_code

ByHead = dict[str, Array]  # "critic_value", and "actor_value" if the actor has a value head
_EXTRA = "extra_loss"  # the name of its weights


class Minibatch(NamedTuple):
    """Sequences cut from a rollout, which B counts. Without memory, each is one step."""

    memory: Memory  # [1, B, ...] before each sequence
    inputs: Inputs  # [T, B, ...]
    done: Array  # [T, B]
    action: Array  # [T, B, A, C] in the distribution's form
    log_prob: Array  # [T, B, A] under the weights that acted
    value: Array  # [T, B, A] the critic's before this update, in the rewards' units
    returns: Array  # [T, B, A] likewise
    advantage: Array  # [T, B, A]
    policy_mask: Array  # [T, B, A] bool: counts in the policy's loss
    value_mask: Array  # [T, B, A] bool: counts in the values' losses
    targets: ByHead  # [T, B, A] in the head's normalised units
    old_values: ByHead  # [T, B, A, components] before this update
    reward: Array  # [T, B, A]
    next_obs: Any  # [T, B, A, ...] before any reset
    component_log_probs: Array | None = None  # [T, B, A, C] `log_prob`'s terms, if they are needed
    bonus_share: Array | None = None  # [T, B] all alike: what is left of a fading entropy bonus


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


class _Layers(nn.Module):
    """Runs a user's function as a Flax module, so that it may have layers of its own."""

    function: Callable[..., Any]

    @nn.compact
    def __call__(self, params: Weights, batch: Minibatch, outputs: Outputs) -> Array:
        try:
            loss = jnp.asarray(self.function(params, batch, outputs), jnp.float32)
        except Exception as error:
            raise InputError(
                f"--extra-loss failed with {describe_failure(error)}. "
                "It is called with (params, batch, outputs)."
            ) from error
        if loss.shape not in ((), batch.advantage.shape):
            raise InputError(
                "--extra-loss must return one number, or one for each step and agent, [T, B, A]. "
                f"It returned {list(loss.shape)} where that is {list(batch.advantage.shape)}."
            )
        return jnp.broadcast_to(loss, batch.advantage.shape)


class ExtraLoss:
    """`--extra-loss`, whose weights lie among the networks'."""

    def __init__(self, function: Code, team: Team) -> None:
        self._function, self._team = function, team

    def __call__(self, params: Weights, batch: Minibatch, outputs: Outputs) -> Array:
        """[T, B, A]"""

        def of_set(params: Weights, *arguments: Any) -> Any:
            return self._layers.apply({"params": params[_EXTRA]}, params, *arguments)

        return self._team.by_agent(of_set, params, batch, outputs)

    def with_weights(self, params: Weights, key: Array, heads: Iterable[str]) -> Weights:
        team, example = self._team, _blank_minibatch(self._team, heads)

        def init(params: Weights, key: Array) -> Any:
            arguments = example.inputs, example.memory, example.done, example.action
            outputs = team.network.apply({"params": params}, *arguments)
            variables = self._layers.init(key, params, example, outputs)
            return variables.get("params", {})

        of_all = init if team.config.share_params else jax.vmap(init, (team.set_axes(params), 0))
        return params | {_EXTRA: of_all(params, team.keys_by_set(jax.random.fold_in(key, 1)))}

    @property
    def _layers(self) -> _Layers:
        return _Layers(load_code(self._function))


def _blank_minibatch(team: Team, heads: Iterable[str]) -> Minibatch:
    """For one set of weights, whose value heads have these names."""
    inputs, memory, done, action = team.example()
    zero, mask = jnp.zeros(action.shape[:3]), jnp.ones(action.shape[:3], bool)
    return Minibatch(
        memory=memory,
        inputs=inputs,
        done=done,
        action=action,
        log_prob=zero,
        value=zero,
        returns=zero,
        advantage=zero,
        policy_mask=mask,
        value_mask=mask,
        targets=dict.fromkeys(heads, zero),
        old_values=dict.fromkeys(heads, zero[..., None]),
        reward=zero,
        next_obs=inputs.obs,
    )
