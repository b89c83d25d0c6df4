"""--standardize-inputs, against NumPy's moments of all that was seen."""

import jax
import numpy as np
import pytest

from jaxmarl_port import InputError
from jaxmarl_port.learners.actor_critic.standardization import MOMENTS, standardize
from jaxmarl_port.learners.actor_critic.team import as_inputs
from tests.learners.games import Quiz, make_learner

SMALL = {"standardize_inputs": True, "width": 4, "layers": 1, "n_envs": 8, "rollout": 3}


@pytest.mark.parametrize("share_params", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_the_moments_are_those_of_every_rollout_so_far(share_params):
    options = {"epochs": 1, "minibatches": 1, "cnn_layers": "2x2x2", "share_params": share_params}
    learner = make_learner(Quiz("mixed"), **SMALL, **options)
    collect, learn = jax.jit(learner.collect), jax.jit(learner.learn)
    state, seen = jax.jit(learner.init)(jax.random.key(0)), []
    for _ in range(3):
        state, rollout = collect(state)
        state, metrics = learn(state, rollout)
        assert metrics["approx_kl"] < 1e-9  # acting and learning read the same numbers
        seen.append(as_inputs(rollout.observation))
    seen = jax.tree.map(lambda *parts: np.concatenate(parts), *seen)

    moments, axes = state.params[MOMENTS], (0, 1, 2) if share_params else (0, 1)
    assert moments["obs"].keys() == {"picture", "dial"}
    for running, x in (
        (moments["obs"]["picture"], seen.obs["picture"] / 255),
        (moments["global_state"][""], seen.global_state.repeat(2, axis=2)),
    ):
        np.testing.assert_allclose(running.mean, x.mean(axes), atol=1e-4)
        np.testing.assert_allclose(running.variance, x.var(axes), atol=1e-4)

    if share_params:
        read = standardize(learner.algorithm.team.architecture, moments, seen)
        np.testing.assert_allclose(read.global_state.std(axes), 1, atol=1e-3)
        np.testing.assert_allclose(read.obs["picture"].mean(axes), 0, atol=1e-3)
        np.testing.assert_array_equal(read.obs["dial"], 0)  # which never moves
        np.testing.assert_array_equal(read.obs["word"], seen.obs["word"])


def test_it_is_refused_where_nothing_has_a_scale():
    with pytest.raises(InputError, match="--standardize-inputs needs a vector or an image"):
        make_learner(Quiz("categories"), critic="local", **SMALL)
