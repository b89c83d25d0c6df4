"""State of your own beside PPO's: MAPPO with random network distillation (Burda et al. 2019)."""

from dataclasses import dataclass

import flax.linen as nn
import jax
import optax

from jaxmarl_port import PPO, MappoConfig, option
from jaxmarl_port.networks import Encoder


class Distillation(PPO):
    def __init__(self, config, spec, split):
        super().__init__(config, spec, split)
        self.network = nn.Sequential([Encoder(spec.observation_space), nn.Dense(16)])
        self.blank, self.adam = optax.tree.zeros_like(spec.step.obs), optax.adam(1e-3)

    def init(self, key):
        key, *keys = jax.random.split(key, 3)
        target, predictor = (self.network.init(each, self.blank) for each in keys)
        return super().init(key)._replace(own=(target, predictor, self.adam.init(predictor)))

    def loss_of_predictor(self, predictor, target, obs):
        rows = jax.tree.map(lambda x: jax.lax.collapse(x, 0, 3), obs)
        error = (self.network.apply(predictor, rows) - self.network.apply(target, rows)) ** 2
        return error.mean(), error.mean(axis=-1)

    def learn(self, state, batch, key):
        (target, predictor, adam), obs = state.own, batch.next_observation.obs
        gradient, error = jax.grad(self.loss_of_predictor, has_aux=True)(predictor, target, obs)
        gradient, novelty = self.split.mean((gradient, error.mean()))
        steps, adam = self.adam.update(gradient, adam)
        state = state._replace(own=(target, optax.apply_updates(predictor, steps), adam))
        bonus = self.config.curiosity * error.reshape(batch.reward.shape) / (novelty + 1e-8)
        state, metrics = super().learn(state, batch._replace(reward=batch.reward + bonus), key)
        return state, metrics | {"novelty": novelty}


@dataclass(frozen=True, kw_only=True)
class DistillationConfig(MappoConfig):
    """MAPPO that also pays an agent for seeing what a predictor has not yet learnt."""

    method = "distillation"
    curiosity: float = option(0.1, "the bonus of an average step", minimum=0)

    def make_algorithm(self, spec, split):
        return Distillation(self, spec, split)
