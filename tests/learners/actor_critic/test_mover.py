"""In a game of turns, networks that run for the mover alone learn as those that run for all."""

from dataclasses import dataclass
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from jaxmarl_envs import TimeStep, freeze_finished
from jaxmarl_envs.spaces import mask_size
from jaxmarl_port import HappoConfig, IppoConfig, MappoConfig, MatConfig
from jaxmarl_port.bench.flops import count_flops
from tests.learners import games

SIZES = {"n_envs": 8, "rollout": 7, "width": 6, "layers": 1, "epochs": 2, "minibatches": 2}
SIZES |= {"gain": 1.0, "agent_id": True, "lr": 1e-2}
slow = pytest.mark.slow


@dataclass(frozen=True)
class Baton:
    """Three players move in an order of chance. At the time limit all of them are alive."""

    action_space: Any
    n_agents, max_steps = 3, 5
    cooperative = takes_turns = True
    observation_space = Box(-np.inf, np.inf, (4,))

    def reset(self, key):
        state = jnp.int32(0), jax.random.normal(key, (3, 4))
        return state, self._show(state, jnp.zeros(3))

    def step(self, state, action, key):
        time, luck = state
        pay = luck[:, 1] + action[luck[:, 0].argmax()].sum() * luck[:, 2]
        moved = time + 1, jax.random.normal(key, (3, 4))
        state, reward = freeze_finished(self._show(state, pay).done, state, moved, pay)
        return state, self._show(state, reward)

    def _show(self, state, reward):
        time, luck = state
        is_won, is_late = (time > 0) & (luck[0, 3] > 1), time == self.max_steps
        alive = (jnp.arange(3) == luck[:, 0].argmax()) | is_late
        masks = (luck[:, 2:3] > 0) | (jnp.arange(mask_size(self.action_space)) != 1)
        return TimeStep(luck, luck.ravel(), masks, alive, reward, is_won, is_late & ~is_won)


def learner_of(config, space, options, skips_waiting=True):
    learner = games.make_learner(Baton(space), config, **SIZES | options)
    assert learner.algorithm.team.skips_waiting
    learner.algorithm.team.skips_waiting = skips_waiting
    return learner


@pytest.mark.parametrize(
    ("config", "space", "options"),
    [
        (IppoConfig, Discrete(3), {"shared_trunk": True, "value_clip": 0.2}),
        pytest.param(MappoConfig, Discrete(3), {"partner": "random"}, marks=slow),
        pytest.param(
            MappoConfig,
            MultiDiscrete([3, 2]),
            {"critic_head": "dueling", "actor_value_weight": 0.5, "influence_layers": 1},
            marks=slow,
        ),
        pytest.param(
            MappoConfig,
            Box(-1, 1, (2,)),
            {"critic": "agent", "standardize_inputs": True, "schedule": "overlap"},
            marks=slow,
        ),
    ],
)
def test_the_weights_and_metrics_are_the_same(config, space, options):
    ours, plain = (learner_of(config, space, options, skips) for skips in (True, False))
    start = jax.jit(ours.init)(jax.random.key(0))

    def after_two_updates(learner):
        def update(state, _):
            state, batch = learner.collect(state)
            state, metrics = learner.learn(state, batch)
            return state, (metrics, batch)

        state, (metrics, batch) = jax.jit(lambda x: jax.lax.scan(update, x, length=2))(start)
        return (state.params, metrics), batch

    (found, batch), (expected, _) = after_two_updates(ours), after_two_updates(plain)
    chex.assert_trees_all_close(found, expected, rtol=1e-3, atol=1e-4)
    assert batch.terminated.any()
    assert (batch.done & ~batch.terminated).any()
    if isinstance(space, Discrete):
        assert np.take_along_axis(batch.observation.action_mask, batch.action[..., None], -1).all()


def test_it_saves_most_of_the_arithmetic():
    options = {"shared_trunk": True, "width": 64, "rollout": 32}

    def flops(skips_waiting):
        learner = learner_of(IppoConfig, Discrete(3), options, skips_waiting)
        return count_flops(learner.update, jax.jit(learner.init)(jax.random.key(0)))

    assert flops(True) < 0.4 * flops(False)


def nothing(params, batch, outputs):
    return 0.0


@pytest.mark.parametrize(
    ("config", "options"),
    [
        (MappoConfig, {"gru_layers": 1}),
        (MappoConfig, {"mask_dead": "policy"}),
        (MappoConfig, {"share_params": False}),
        (MappoConfig, {"extra_loss": nothing}),
        (HappoConfig, {}),
        (MatConfig, {}),
    ],
)
def test_everyones_networks_run_where_a_waiting_agent_may_count(config, options):
    learner = games.make_learner(Baton(Discrete(3)), config, **options)
    assert not learner.algorithm.team.skips_waiting
