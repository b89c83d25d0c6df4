"""Explained variance and the gradient's norm, against their definitions."""

import jax
import numpy as np
import pytest

from jaxmarl_port import MappoConfig, PqnConfig, rl
from tests.learners import games

ONE_STEP = {"n_envs": 4, "rollout": 6, "width": 8, "epochs": 1, "minibatches": 1}
ONE_STEP |= {"max_grad_norm": 1e-3}  # the norm is logged before that applies


def norm(gradient):
    return np.sqrt(sum(np.square(x).sum() for x in jax.tree.leaves(gradient)))


def first_update(config):
    learner = games.make_learner(games.Walk(), config, **ONE_STEP)
    state, batch = jax.jit(lambda key: learner.collect(learner.init(key)))(jax.random.key(0))
    metrics = jax.jit(learner.learn)(state, batch)[1]
    return learner.algorithm, state.algorithm_state, batch, metrics


def test_explained_variance_counts_only_its_mask_and_needs_targets_that_vary():
    value, target = np.random.default_rng(0).normal(size=(2, 50))
    mask = np.arange(50) % 3 > 0
    expected = 1 - (target - value)[mask].var() / target[mask].var()
    assert rl.explained_variance(value, target, mask) == pytest.approx(expected, rel=1e-5)
    assert np.isnan(rl.explained_variance(value, np.full(50, 0.1), mask))


@pytest.mark.slow
def test_ppos():
    algorithm, state, batch, metrics = first_update(MappoConfig)
    _, steps = jax.jit(algorithm.prepare)(state, batch)
    gradient = jax.jit(jax.grad(lambda x: algorithm.loss(x, steps)[0]))(state.params)
    assert metrics["gradient_norm"] == pytest.approx(norm(gradient), rel=1e-4)
    # The normaliser starts as the identity, so the critic's first outputs are its values.
    value = steps.old_values["critic_value"][..., 0][steps.value_mask]
    returns = steps.returns[steps.value_mask]
    expected = 1 - (returns - value).var() / returns.var()
    assert metrics["explained_variance"] == pytest.approx(float(expected), abs=1e-4)


@pytest.mark.slow
def test_pqns():
    algorithm, state, batch, metrics = first_update(PqnConfig)
    returns = jax.jit(algorithm.rollout_returns)(state.params.weights, batch)
    steps = batch.observation, batch.extras.action, returns
    differentiated = jax.jit(jax.grad(algorithm.step_loss, has_aux=True))
    gradient, fit = differentiated(state.params.weights, steps)
    assert metrics["gradient_norm"] == pytest.approx(norm(gradient), rel=1e-4)
    expected = 1 - (returns - fit.value).var() / returns.var()
    assert metrics["explained_variance"] == pytest.approx(float(expected), abs=1e-4)
