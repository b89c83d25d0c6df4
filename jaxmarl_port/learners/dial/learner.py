"""An update of DIAL or RIAL: play a fresh batch, then take one step down its loss."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxmarl_port.core.learner import Metrics, Split, episode_keys
from jaxmarl_port.learners.dial.config import DialConfig
from jaxmarl_port.learners.dial.loss import episode_loss
from jaxmarl_port.learners.dial.policy import DialPolicy
from jaxmarl_port.learners.dial.rollout import Episodes, draw_exploration, play
from jaxmarl_port.learners.dial.team import Params, Team


class DialState(NamedTuple):
    params: Params
    target_weights: Any  # None without a target network
    optimizer: Any
    key: Array
    update: Array  # [] updates done


def make_optimizer(config: DialConfig) -> optax.GradientTransformation:
    lr: Any = config.lr
    if config.final_lr is not None:
        lr = optax.linear_schedule(config.lr, config.final_lr, config.horizon)
    decay, momentum = config.rms_decay, config.momentum
    if config.optimizer == "adam":
        step = optax.adam(lr, b1=momentum, b2=decay)
    elif config.optimizer == "centered":
        step = optax.rmsprop(lr, decay, eps=0.01, centered=True, momentum=momentum)
    else:
        step = optax.rmsprop(lr, decay, eps=1e-8, eps_in_sqrt=False, momentum=momentum)
    return optax.chain(optax.clip_by_global_norm(config.max_grad_norm), step)


def episode_return(episodes: Episodes) -> Array:
    """The mean over agents, [B]."""
    return episodes.reward.sum(axis=0).mean(axis=-1)


class DialLearner:
    def __init__(self, config: DialConfig, split: Split) -> None:
        self.config = config
        self.split = split
        self.team = Team(config, split)
        self.optimizer = make_optimizer(config)

    def init(self, key: Array) -> DialState:
        init_key, key = jax.random.split(key)
        params = self.team.init(init_key)
        target = jax.tree.map(jnp.copy, params.weights) if self.config.target_network else None
        return DialState(params, target, self.optimizer.init(params.weights), key, jnp.int32(0))

    def gradient(self, state: DialState) -> tuple[Any, Any, Metrics]:
        """The weights' gradient on this update's batch, the new statistics, and the metrics."""
        config = self.config
        game_key, exploration_key = jax.random.split(jax.random.fold_in(state.key, state.update))
        epsilon = config.epsilon * config.epsilon_decay ** state.update.astype(jnp.float32)
        keys = self.split.keys(game_key, config.batch_size)
        exploration = draw_exploration(
            self.team, self.split.keys(exploration_key, config.batch_size), epsilon
        )

        def loss_of(weights: Any) -> tuple[Array, tuple[Episodes, Any]]:
            params = Params(weights, state.params.statistics)
            return episode_loss(params, state.target_weights, self.team, keys, exploration)

        (loss, (episodes, statistics)), gradient = jax.value_and_grad(loss_of, has_aux=True)(
            state.params.weights
        )
        metrics = {"loss": loss, "train_return": episode_return(episodes).mean()}
        gradient, metrics = self.split.mean((gradient, metrics))
        metrics |= {"grad_norm": optax.tree.norm(gradient), "epsilon": epsilon}
        return gradient, statistics, metrics

    def update(self, state: DialState) -> tuple[DialState, Metrics]:
        gradient, statistics, metrics = self.gradient(state)
        steps, optimizer = self.optimizer.update(gradient, state.optimizer)
        weights = optax.apply_updates(state.params.weights, steps)
        update, target = state.update + 1, state.target_weights
        if target is not None:
            target = optax.periodic_update(weights, target, update, self.config.target_every)
        return DialState(Params(weights, statistics), target, optimizer, state.key, update), metrics

    def evaluate(self, params: Params, key: Array, episodes: Array) -> Metrics:
        returns = episode_return(play(self.team, params, episode_keys(key, episodes))[0])
        oracle = self.config.game.oracle_return
        return {"eval_return": returns, "normalized_return": returns / oracle}

    def policy(self, params: Params) -> DialPolicy:
        return DialPolicy(self.team, params)
