"""A learner of your own, which runs its game itself: REINFORCE on a particle game.

python reinforce.py --seeds 2
"""

import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

import jaxmarl_envs
from jaxmarl_port import Config, episode_keys, option, train_command

GAME = jaxmarl_envs.make("mpe/simple_spread")
NETWORK = nn.Sequential([nn.Dense(32), nn.tanh, nn.Dense(GAME.action_space.n)])


@dataclass(frozen=True, kw_only=True)
class ReinforceConfig(Config):
    """REINFORCE, with the batch's mean return as the baseline."""

    method = "reinforce"
    greedy = False  # its evaluations sample their actions

    updates: int = option(300, "the budget", minimum=1, may_change_on_resume=True)
    batch_size: int = option(128, "episodes in an update", minimum=2)
    lr: float = option(0.01, "Adam's learning rate", above=0)

    @property
    def total_updates(self):
        return self.updates

    @property
    def steps_per_update(self):
        return self.batch_size * GAME.max_steps

    def can_split(self, count):
        return self.batch_size % count == 0

    def make_learner(self, split):
        return Reinforce(self, split)


class State(NamedTuple):
    params: Any
    optimizer: Any
    key: jax.Array


def play(params, key):
    """One episode's log-probabilities and rewards, each [T, A]."""

    def advance(carry, keys):
        state, step = carry
        log_probs = jax.nn.log_softmax(NETWORK.apply(params, step.obs))
        action = jax.random.categorical(keys[0], log_probs)
        state, step = GAME.step(state, action, keys[1])
        return (state, step), (log_probs[jnp.arange(GAME.n_agents), action], step.reward)

    reset_key, key = jax.random.split(key)
    keys = jax.random.split(key, (GAME.max_steps, 2))
    return jax.lax.scan(advance, GAME.reset(reset_key), keys)[1]


def loss(params, keys, split):
    log_prob, reward = jax.vmap(play, (None, 0), 1)(params, keys)  # [T, B, A]
    to_come = jax.lax.cumsum(reward, reverse=True)
    advantage = to_come - split.mean(to_come.mean(axis=1, keepdims=True))
    return -jnp.mean(log_prob * advantage)


class Reinforce:
    def __init__(self, config, split):
        self.config, self.split, self.adam = config, split, optax.adam(config.lr)

    def init(self, key):
        init_key, key = jax.random.split(key)
        params = NETWORK.init(init_key, jnp.zeros(GAME.observation_space.shape))
        return State(params, self.adam.init(params), key)

    def update(self, state):
        batch_key, key = jax.random.split(state.key)
        keys = self.split.keys(batch_key, self.config.batch_size)
        value, gradient = self.split.mean(jax.value_and_grad(loss)(state.params, keys, self.split))
        steps, optimizer = self.adam.update(gradient, state.optimizer)
        return State(optax.apply_updates(state.params, steps), optimizer, key), {"loss": value}

    def evaluate(self, params, key, episodes):
        _, reward = jax.vmap(play, (None, 0), 1)(params, episode_keys(key, episodes))
        return {"eval_return": reward.sum(axis=0).mean(axis=-1)}

    def policy(self, params):
        return lambda obs: NETWORK.apply(params, obs).argmax(axis=-1)


if __name__ == "__main__":
    sys.exit(train_command(ReinforceConfig))
