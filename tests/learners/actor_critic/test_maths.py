"""Returns, normalisers and losses against their definitions."""

from functools import partial

import jax
import numpy as np
import pytest

from jaxmarl_port import MappoConfig
from jaxmarl_port.learners.actor_critic.losses import (
    Minibatch,
    head_loss,
    policy_loss,
    policy_terms,
)
from jaxmarl_port.learners.actor_critic.ppo import make_optimizer
from jaxmarl_port.networks.distributions import Choices
from jaxmarl_port.rl import Normalizer, clipped_surrogate, lambda_returns, value_loss


@pytest.mark.parametrize("decay", [0.0, 0.7, 1.0])
def test_returns_are_values_plus_the_decayed_sum_of_errors(decay):
    rng, gamma = np.random.default_rng(0), 0.9
    reward, value, final = rng.normal(size=(3, 9, 6, 2))
    done = rng.random((9, 6)) < 0.25
    ends = done & (rng.random((9, 6)) < 0.5)
    next_value = np.where(done[..., None], final, np.concatenate([value[1:], final[-1:]]))
    errors = reward + gamma * ~ends[..., None] * next_value - value
    expected = value.copy()
    for start, game in np.ndindex(9, 6):
        for time in range(start, 9):
            expected[start, game] += (gamma * decay) ** (time - start) * errors[time, game]
            if done[time, game]:
                break
    returns = jax.jit(lambda_returns)(reward, next_value, ends, done, gamma, decay)
    np.testing.assert_allclose(returns, expected, atol=1e-5)


def test_a_dead_agents_pay_counts_and_its_unlearnt_values_do_not():
    reward, next_value = np.array([[1.0, 2, 4], [1e6, 1e6, 1e6]]).reshape(2, 3, 1, 1)
    done, valued = np.array([[False], [False], [True]]), np.array([1, 0, 0], bool).reshape(3, 1, 1)
    returns = jax.jit(lambda_returns)(reward, next_value, done, done, 0.5, 0.3, valued)
    assert returns[0] == 1 + 0.5 * 2 + 0.25 * 4


def test_the_normalizer_is_the_debiased_moving_average():
    batches = np.random.default_rng(0).normal(1e3 + np.arange(50)[:, None], 2, (50, 20))
    units, observe = Normalizer.identity(()), jax.jit(Normalizer.observe)
    for batch in batches:
        units = observe(units, batch.mean(), batch.var(), False)
    weights = 0.99999 ** np.arange(50)[::-1]
    mean, square = (np.average(x.mean(axis=1), weights=weights) for x in (batches, batches**2))
    np.testing.assert_allclose([units.mean, units.variance], [mean, square - mean**2], rtol=1e-4)
    assert observe(units, 0.0, 0.0, True) == units
    assert observe(Normalizer.identity(()), 5.0, 0.0, False).std == pytest.approx(0.1)


def test_the_surrogate_stops_paying_beyond_the_clip_but_never_stops_charging():
    ratio, advantage = np.array([[1.1, 2, 0.5, 0.5, 2], [1, 1, 1, -1, -1]])
    loss = clipped_surrogate(np.log(ratio), advantage, 0.2)
    np.testing.assert_allclose(loss, [-1.1, -1.2, -0.5, 0.8, 2], rtol=1e-6)


def test_the_value_error_is_huber_and_clipped():
    value, old, target = np.array([[1.0, 0], [0, 0], [1, 30]])
    np.testing.assert_allclose(value_loss(value, old, target, 10, None), [0, 250])
    np.testing.assert_allclose(value_loss(value, old, target, 10, 0.2), [0.32, 250], rtol=1e-6)


def test_a_heads_outputs_share_the_target_and_their_errors_average():
    value, target = np.array([[1.0, 5.0]]), np.array([2.0])
    np.testing.assert_allclose(head_loss(value, value, target, 10, None), [(0.5 + 4.5) / 2])


@pytest.mark.parametrize(
    ("clip", "by_component", "expected"),
    [
        # The components' ratios are 1.5 and 0.5, so the action's is 0.75. The advantage is 2.
        (0.2, False, -0.75 * 2),
        (0.2, True, -1.2 * 2 - 0.5 * 2),
        (None, False, -np.log(0.75 * 0.25) * 2),
    ],
)
def test_the_policys_terms_equal_their_definitions(clip, by_component, expected):
    policy = Choices(np.log([[[0.75, 0.25], [0.25, 0.75]]]), np.ones((1, 2, 2), bool))
    batch = Minibatch(*[None] * 14)._replace(
        action=np.zeros((1, 2), int),
        log_prob=np.log([0.25]),
        advantage=np.array([2.0]),
        policy_mask=np.array([True]),
        component_log_probs=np.log([[0.5, 0.5]]) if by_component else None,
    )
    terms = jax.jit(lambda: policy_terms(policy, batch, partial(policy_loss, clip=clip), clip))()
    entropy = -(0.75 * np.log(0.75) + 0.25 * np.log(0.25)) * (1 if by_component else 2)
    wanted = {"policy_loss": expected, "entropy": entropy, "approx_kl": -0.25 - np.log(0.75)}
    wanted |= {} if clip is None else {"clip_fraction": 1}
    assert {name: float(x[0]) for name, x in terms.items()} == pytest.approx(wanted, rel=1e-4)


def test_the_critic_has_its_own_rate_and_both_anneal_by_update():
    rates = {"lr": 0.1, "critic_lr": 0.4, "anneal_to": 0.5, "schedule_updates": 2}
    optimizer = make_optimizer(MappoConfig(epochs=2, minibatches=1, **rates))
    gradient = {"policy": np.float32([0.1]), "critic_value": np.float32([0.1])}
    state, update, steps = optimizer.init(gradient), jax.jit(optimizer.update), []
    for _ in range(7):
        step, state = update(gradient, state)
        steps.append([-step["policy"][0], -step["critic_value"][0]])
    shares = [1, 1, 0.75, 0.75, 0.5, 0.5, 0.5]
    np.testing.assert_allclose(steps, np.outer(shares, [0.1, 0.4]), rtol=1e-3)
