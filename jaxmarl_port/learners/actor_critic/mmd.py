"""Magnetic mirror descent (Sokota et al. 2023), as PPO with two more terms.

At each information set it maximises E[q] - alpha KL(policy, magnet) - KL(policy, old policy) / eta.
The magnet is uniform over the legal actions, so its term is PPO's entropy bonus. Its pull turns the
cycles of self-play into a spiral, towards a point that nears an equilibrium as alpha falls.
"""

from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxmarl_port import rl
from jaxmarl_port.core.learner import Metrics
from jaxmarl_port.learners.actor_critic.losses import Minibatch
from jaxmarl_port.learners.actor_critic.options import MmdOptions
from jaxmarl_port.learners.actor_critic.ppo import PPO
from jaxmarl_port.learners.actor_critic.team import Weights
from jaxmarl_port.networks.recurrence import Hidden


class MMDState(NamedTuple):
    """`PPOState`, and a count."""

    params: Weights
    optimizer: Any
    normalizers: dict[str, rl.Normalizer]
    games: Hidden
    updates: Array  # [] done so far


class MMD(PPO):
    config: MmdOptions

    def init(self, key: Array) -> Any:
        return MMDState(*super().init(key), jnp.int32(0))

    def update_epochs(self, state: Any, sequences: Minibatch, key: Array) -> tuple[Any, Metrics]:
        alpha = self.magnet_weight(state.updates)
        loss, update = partial(self.loss, entropy=alpha), self.team.each(self.optimizer.update)
        before = state.params, state.optimizer
        (params, optimizer), metrics = self.minimize(loss, update, before, sequences, key)
        state = state._replace(params=params, optimizer=optimizer, updates=state.updates + 1)
        return state, metrics | {"entropy_weight": alpha}

    def magnet_weight(self, updates: Array) -> Array:
        """Alpha, which falls by the same factor in each update."""
        config = self.config
        return config.entropy * config.anneal_entropy_to ** jnp.minimum(updates / config.horizon, 1)

    def policy_loss(self, log_prob: Array, log_ratio: Array, advantage: Array) -> Array:
        """Over the old policy's actions, the mean of r ln r - (r - 1) is KL(policy, old policy)."""
        divergence = jnp.exp(log_ratio) * log_ratio - jnp.expm1(log_ratio)
        return super().policy_loss(log_prob, log_ratio, advantage) + self.config.kl * divergence
