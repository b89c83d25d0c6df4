"""`probabilities` is the distribution of `act` with a key."""

import jax
import numpy as np
import pytest

from jaxmarl_port import InputError, Split
from jaxmarl_port.core.methods import config_class
from tests.learners import twins

KEY = jax.random.key(0)
TWINS = "tests.learners.twins:On"


def untrained(method, env=f"{TWINS}Device", **options):
    learner = config_class(method)(env=env, width=8, **options).make_learner(Split())
    return learner.policy(jax.jit(learner.algorithm.init)(KEY).params)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("mappo", {"gain": 3, "gru_layers": 1, "env": f"{TWINS}Host"}),
        ("iql", {"epsilon": 0.4}),
        pytest.param("commnet", {"gain": 3}, marks=pytest.mark.slow),
        pytest.param("tarmac", {"gain": 3}, marks=pytest.mark.slow),
        pytest.param("ic3net", {"gain": 3, "gate": False}, marks=pytest.mark.slow),
    ],
)
def test_actions_are_drawn_as_often_as_it_says(method, options):
    policy, step = untrained(method, **options), twins.OnDevice().reset(KEY)[1]

    @jax.jit
    def play(keys):
        memory = policy.act(policy.start(), step)[0]
        actions = jax.vmap(lambda key: policy.act(memory, step, key)[1])(keys)
        return policy.probabilities(memory, step), jax.nn.one_hot(actions, 3).mean(axis=0)

    said, drawn = play(jax.random.split(KEY, 20_000))
    np.testing.assert_allclose(said, drawn, atol=0.012)
    np.testing.assert_allclose(said.sum(axis=1), 1, atol=1e-6)
    assert not said[:, 2].any()  # illegal
    assert np.abs(said[:, 0] - 0.5).max() > 0.05


@pytest.mark.parametrize(
    ("method", "options", "words"),
    [
        ("mat", {}, "no method probabilities"),
        ("ic3net", {}, "no method probabilities"),
        ("mappo", {"env_options": "continuous_actions=true"}, "needs Discrete actions"),
        ("commnet", {"env": "switch"}, "who hears whom"),
    ],
)
def test_it_is_refused_where_it_cannot_be_known(method, options, words):
    policy = config_class(method)(**options).make_learner(Split()).policy(None)
    with pytest.raises(InputError, match=words):
        policy.probabilities(policy.start(), policy.env.reset(KEY)[1])
