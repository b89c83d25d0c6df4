"""An agent that is not alive may still be paid, so no method may lose sight of that pay."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from jaxmarl_envs import TimeStep, freeze_finished
from jaxmarl_port.core.methods import config_class
from tests.learners import games

AWAY = 4
slow, learning = pytest.mark.slow, pytest.mark.learning


class Errand(NamedTuple):
    time: jax.Array
    job: jax.Array  # [] which the first agent chose
    is_over: jax.Array


@dataclass(frozen=True)
class Errands:
    """The first agent takes 1 at once, or leaves on a job that later pays the team 4 or -8.

    Only it sees which job it chose. Its partner goes along, or stays behind.
    """

    partner_stays: bool = False
    n_agents = 2
    sides = (0, 0)
    max_steps = AWAY + 1
    observation_space = Box(0, 1, (AWAY + 5,))
    action_space = Discrete(3)

    def reset(self, key):
        state = Errand(jnp.int32(0), jnp.int32(0), jnp.bool_(False))
        return state, self._show(state, jnp.zeros(2))

    def step(self, state, action, key):
        job = jnp.where(state.time == 0, action[0], state.job)
        is_over = (job == 0) | (state.time == AWAY)
        pay = jnp.full(2, is_over * jnp.array([1.0, 4.0, -8.0])[job])
        state, pay = freeze_finished(
            state.is_over, state, Errand(state.time + 1, job, is_over), pay
        )
        return state, self._show(state, pay)

    def _show(self, state, reward):
        clock, job = jax.nn.one_hot(state.time, AWAY + 2), jax.nn.one_hot(state.job, 3)
        obs = jnp.stack([jnp.concatenate([clock, seen]) for seen in (job, 0 * job)])
        return TimeStep(
            obs=obs,
            global_state=obs[0],
            action_mask=jnp.ones((2, 3), bool),
            alive=(state.time == 0) | jnp.array([False, self.partner_stays]),
            reward=reward,
            terminated=state.is_over,
            truncated=jnp.bool_(False),
        )


ONE_STEP = {"td_lambda": 0.0}


@pytest.mark.parametrize(
    ("method", "partner_stays", "options"),
    [
        pytest.param("vdn", False, {}, marks=slow),
        pytest.param("pqn", True, ONE_STEP, marks=slow),
        *(
            pytest.param(method, stays, options, marks=learning)
            for method in ("iql", "vdn", "qmix", "pqn")
            for stays in (False, True)
            for options in ({"td_lambda": 0.6}, ONE_STEP | {"gru_layers": 1})
        ),
        *(
            pytest.param(method, stays, {}, marks=learning)
            for method in ("mappo", "ippo", "hts", "happo", "mat", "commnet", "ic3net", "tarmac")
            for stays in (False, True)
        ),
        pytest.param("mappo", False, {"mask_dead": "all"}, marks=learning),
    ],
)
def test_the_team_waits_for_the_larger_pay(method, partner_stays, options):
    game = Errands(partner_stays)
    learner = games.make_learner(game, config_class(method), steps=6e4, width=16, **options)
    scores = jax.jit(learner.evaluate)(
        games.train(learner)[0].params, jax.random.key(0), np.arange(4)
    )
    np.testing.assert_array_equal(scores["eval_return"], 4)
