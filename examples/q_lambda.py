"""A method of your own: independent Q(lambda), for discrete actions and any observation.

jaxmarl-port train q_lambda:QLambdaConfig --env mpe/simple_spread
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from jaxmarl_port import Algorithm, AlgorithmConfig, option, rl
from jaxmarl_port.networks import Encoder, QHead, Style


class State(NamedTuple):
    params: Any
    optimizer: Any


class QLambda(Algorithm):
    def __init__(self, config, spec, split):
        self.config, self.spec, self.split, self.actor = config, spec, split, self
        encoder = Encoder(spec.observation_space, style=Style(layer_norm=True))
        self.network = nn.Sequential([encoder, QHead(int(spec.action_space.n))])
        self.adam = optax.adam(config.lr)

    def q_values(self, params, observation):
        """[..., A, actions], with the illegal ones at minus infinity."""
        mask = observation.action_mask
        rows = jax.tree.map(lambda x: jax.lax.collapse(x, 0, mask.ndim - 1), observation.obs)
        return jnp.where(mask, self.network.apply(params, rows).reshape(mask.shape), -jnp.inf)

    def initial_carry(self, n_envs):
        return ()

    def act(self, params, carry, observation, keys, *, greedy):
        q = self.q_values(params, observation)
        sampled = jax.vmap(jax.random.categorical)(keys, q / self.config.temperature)
        return carry, q.argmax(axis=-1) if greedy else sampled, ()

    def init(self, key):
        blank = jax.tree.map(jnp.zeros_like, self.spec.step.obs)
        params = self.network.init(key, blank)
        return State(params, self.adam.init(params))

    def loss(self, params, batch, target):
        q = self.q_values(params, batch.observation)
        chosen = jnp.take_along_axis(q, batch.action[..., None], axis=-1)[..., 0]
        return rl.masked_mean((chosen - target) ** 2, batch.observation.alive, split=self.split)

    def learn(self, state, batch, key):
        best = self.q_values(state.params, batch.next_observation).max(axis=-1)
        target = rl.lambda_returns(
            batch.reward, best, batch.terminated, batch.done, self.config.gamma, lambda_=0.5
        )
        loss, gradient = self.split.sum(jax.value_and_grad(self.loss)(state.params, batch, target))
        steps, optimizer = self.adam.update(gradient, state.optimizer)
        return State(optax.apply_updates(state.params, steps), optimizer), {"loss": loss}


@dataclass(frozen=True, kw_only=True)
class QLambdaConfig(AlgorithmConfig):
    """Each agent learns Q-values from lambda-returns, and explores by their softmax."""

    method = "q_lambda"

    rollout: int = 8
    eval_every: int = 100
    lr: float = option(3e-3, "Adam's learning rate", above=0)
    gamma: float = option(0.9, "the discount", minimum=0, maximum=1)
    temperature: float = option(0.2, "of the softmax that explores", above=0)

    def can_split(self, count):
        return self.n_envs % count == 0

    def make_algorithm(self, spec, split):
        return QLambda(self, spec, split)
