"""Magnetic mirror descent (Sokota et al. 2023), as PPO with a few more terms.

Plain self-play circles round an equilibrium. MMD pulls the policy towards a magnet, which turns the
circles into a spiral. At each information set it maximises

    E[q] - kl KL(policy, the policy that played) + entropy H(policy),

where the entropy is the pull of a uniform magnet. That magnet also draws the spiral's centre away
from the equilibrium, so it must fade. Two optional penalties keep play steady as it does:

    magnet KL(policy, a moving magnet) + barrier KL(uniform, policy).

The moving magnet is the policy's own recent past, which pulls nowhere once play has settled.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import optax
from jax import Array

from jaxmarl_port import rl
from jaxmarl_port.core.learner import Metrics
from jaxmarl_port.learners.actor_critic.losses import Minibatch
from jaxmarl_port.learners.actor_critic.options import MmdOptions
from jaxmarl_port.learners.actor_critic.ppo import PPO
from jaxmarl_port.learners.actor_critic.team import Weights
from jaxmarl_port.networks.distributions import Choices
from jaxmarl_port.networks.recurrence import Hidden


class MMDState(NamedTuple):
    """`PPOState`, and a magnet."""

    params: Weights
    optimizer: Any
    normalizers: dict[str, rl.Normalizer]
    games: Hidden
    updates: Array  # [] done so far
    own: Any
    magnet: Weights | None  # the moving one: an average of the recent `params`


class MMD(PPO):
    config: MmdOptions

    def init(self, key: Array) -> Any:
        state = super().init(key)._replace(updates=jnp.int32(0))
        magnet = None if self.config.magnet is None else state.params
        return MMDState(**state._asdict(), magnet=magnet)

    def update_epochs(self, state: Any, sequences: Minibatch, key: Array) -> tuple[Any, Metrics]:
        if state.magnet is not None:
            state = self.move_magnet(state)
            sequences = self.pull_towards(state.magnet, sequences)
        return super().update_epochs(state, sequences, key)

    def move_magnet(self, state: MMDState) -> MMDState:
        """At first it is the plain mean, so it starts from the weights of --init-from too."""
        assert self.config.magnet_updates is not None
        rate = 1 / jnp.minimum(state.updates + 1, self.config.magnet_updates)
        return state._replace(magnet=optax.incremental_update(state.params, state.magnet, rate))

    def pull_towards(self, magnet: Weights, batch: Minibatch) -> Minibatch:
        """The gradient of -KL(policy, magnet) is the policy gradient of log(magnet / policy)."""
        assert self.config.magnet is not None
        outputs = self.team.unroll(magnet, batch.inputs, batch.memory, batch.done, batch.action)
        log_ratio = outputs.policy.log_prob(batch.action) - batch.log_prob
        pull = self.config.magnet * jnp.where(batch.policy_mask, log_ratio, 0)
        return batch._replace(advantage=batch.advantage + pull)

    def bonus(self, policy: Any, mask: Array, mean_entropy: Array) -> Array:
        """The pulls towards uniform play, which --anneal-entropy-to fades together."""
        bonus = super().bonus(policy, mask, mean_entropy)
        if self.config.barrier is None:
            return bonus
        return bonus - self.config.barrier * self.mean(divergence_from_uniform(policy), mask)

    def policy_loss(self, log_prob: Array, log_ratio: Array, advantage: Array) -> Array:
        """Over the old policy's actions, the mean of r ln r - (r - 1) is KL(policy, old policy)."""
        divergence = jnp.exp(log_ratio) * log_ratio - jnp.expm1(log_ratio)
        return super().policy_loss(log_prob, log_ratio, advantage) + self.config.kl * divergence


def divergence_from_uniform(policy: Choices) -> Array:
    """KL(uniform, policy) over the legal actions, [...].

    The gradients of the return and of the entropy vanish with an action's probability. So a move
    that was once bad is never tried again, and the opponent forgets its answer. This one's stays.
    """
    mean_log_prob = policy.log_probs.mean(axis=-1, where=policy.legal)
    return -(mean_log_prob + jnp.log(policy.legal.sum(axis=-1))).sum(axis=-1)
