"""An update of DIAL or RIAL: play a fresh batch, then take one step down its loss."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxmarl_port.core.learner import Evaluation, Metrics, Split, episode_keys
from jaxmarl_port.learners.dial.loss import episode_loss
from jaxmarl_port.learners.dial.options import DialOptions
from jaxmarl_port.learners.dial.policy import DialPolicy
from jaxmarl_port.learners.dial.rollout import (
    calibrate,
    draw_exploration,
    episode_return,
    epsilon_at,
)
from jaxmarl_port.learners.dial.scores import (
    can_play_every_schedule,
    score_episodes,
    score_every_schedule,
)
from jaxmarl_port.learners.dial.team import Statistics, Team, Weights
from jaxmarl_port.learners.schedules import ramp
from jaxmarl_port.tasks.step_metrics import step_metrics_of_episodes


class DialParams(NamedTuple):
    weights: Weights
    update: Array  # [] updates done, which sets the exploration of the batch that calibrates a test


class DialState(NamedTuple):
    params: DialParams
    target_weights: Weights  # None without a target network
    optimizer: Any
    key: Array


def make_optimizer(config: DialOptions) -> optax.GradientTransformation:
    lr = ramp(config.lr, config.final_lr, config.horizon)
    decay, momentum = config.rms_decay, config.momentum
    if config.optimizer == "adam":
        step = optax.adam(lr, b1=momentum, b2=decay)
    elif config.optimizer == "centered":
        step = optax.rmsprop(lr, decay, eps=0.01, centered=True, momentum=momentum)
    else:
        step = optax.rmsprop(lr, decay, eps=1e-8, eps_in_sqrt=False, momentum=momentum)
    clips = [] if config.max_grad_value is None else [optax.clip(config.max_grad_value)]
    return optax.chain(*clips, optax.clip_by_global_norm(config.max_grad_norm), step)


class DialLearner:
    def __init__(self, config: DialOptions, split: Split) -> None:
        self.config = config
        self.game = config.game  # built and checked here, before anything is traced
        self.split = split
        self.team = Team(config, split)
        self.test_team = Team(config, Split())  # each device calibrates on the whole batch
        self.optimizer = make_optimizer(config)

    def init(self, key: Array) -> DialState:
        init_key, key = jax.random.split(key)
        weights = self.team.init(init_key)
        params = DialParams(weights, jnp.int32(0))
        target = jax.tree.map(jnp.copy, weights) if self.config.target_network else None
        return DialState(params, target, self.optimizer.init(weights), key)

    def gradient(self, state: DialState) -> tuple[Weights, Metrics]:
        """The weights' gradient on this update's batch, and the batch's metrics."""
        weights, update = state.params
        game_keys, exploration_keys = (
            self.split.keys(key, self.config.batch_size)
            for key in jax.random.split(jax.random.fold_in(state.key, update))
        )
        exploration = draw_exploration(self.team, exploration_keys, update)
        (loss, episodes), gradient = jax.value_and_grad(episode_loss, has_aux=True)(
            weights, state.target_weights, self.team, game_keys, exploration, update
        )
        metrics = {"loss": loss, "train_return": episode_return(episodes).mean()}
        gradient, metrics = self.split.mean((gradient, metrics))
        metrics["gradient_norm"] = optax.tree.norm(gradient)  # before clipping
        metrics["epsilon"] = epsilon_at(self.config, update)
        played = episodes.next_state, episodes.running
        return gradient, metrics | step_metrics_of_episodes(self.game, *played, self.split)

    def update(self, state: DialState) -> tuple[DialState, Metrics]:
        gradient, metrics = self.gradient(state)
        steps, optimizer = self.optimizer.update(gradient, state.optimizer)
        weights = optax.apply_updates(state.params.weights, steps)
        update, target = state.params.update + 1, state.target_weights
        if target is not None:
            target = optax.periodic_update(weights, target, update, self.config.target_every)
        return DialState(DialParams(weights, update), target, optimizer, state.key), metrics

    def evaluate(self, params: DialParams, key: Array, episodes: Array) -> Metrics:
        return self._test(self._calibrated(params), key, episodes)

    def staged_evaluation(self) -> Evaluation:
        """As `evaluate`, but calibrated once for any number of episodes."""
        exactly = partial(score_every_schedule, self.test_team)
        return Evaluation(
            self._test,
            prepare=self._calibrated,
            score_exactly=exactly if can_play_every_schedule(self.config) else None,
        )

    def policy(self, params: DialParams) -> DialPolicy:
        return DialPolicy(self.test_team, *jax.jit(self._calibrated)(params))

    def _calibrated(self, params: DialParams) -> tuple[Weights, Statistics]:
        return params.weights, calibrate(self.test_team, *params)

    def _test(self, calibrated: tuple[Weights, Statistics], key: Array, episodes: Array) -> Metrics:
        return score_episodes(self.test_team, *calibrated, episode_keys(key, episodes))
