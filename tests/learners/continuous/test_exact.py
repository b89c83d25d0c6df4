"""Cases whose answers can be worked out by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, stats

from jaxmarl_port import MaddpgConfig, MasacConfig
from jaxmarl_port.acting.rollout import observe
from jaxmarl_port.networks.distributions import SquashedGaussian
from jaxmarl_port.xla.trees import add_axis
from tests.learners import games
from tests.learners.continuous.games import Payoff

SMALL = {"width": 32, "n_envs": 16, "rollout": 8, "gradient_steps": 16, "learning_starts": 512}
SMALL |= {"steps": 25_000, "lr": 2e-3, "critic_lr": 1e-2, "anneal_to": 0.0, "tau": 0.05}


def trained(game, config, **options):
    """The policy at the game's one state, and the last metrics."""
    learner = games.make_learner(game, config, **SMALL | options)
    state, metrics = games.train(learner)
    seen = observe(add_axis(game.reset(None)[1]))
    return learner.algorithm.actor.policy(state.params.actors, seen), metrics


def sum_to_one(a):
    return -((a.sum() - 1) ** 2)


@pytest.mark.optimised
@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"critic": "central"}, marks=pytest.mark.slow),
        pytest.param({"critic": "agent"}, marks=pytest.mark.learning),
        pytest.param({"critic": "central", "teammates": "in_turn"}, marks=pytest.mark.learning),
    ],
)
def test_with_a_fixed_alpha_each_variance_is_half_of_it(options):
    policy, _ = trained(Payoff(sum_to_one), MasacConfig, alpha=0.4, alpha_lr=0, **options)
    mean, variance = policy.mean.ravel(), np.exp(2 * policy.log_std.ravel())
    assert mean.sum() == pytest.approx(1, abs=0.05)
    np.testing.assert_allclose(variance, 0.2, rtol=0.1)
    assert sum_to_one(mean) - variance.sum() == pytest.approx(-0.4, abs=0.03)


@pytest.mark.learning
def test_a_learnt_alpha_is_twice_the_variance_that_has_the_target_entropy():
    options = {"alpha": 1.0, "alpha_lr": 5e-3, "target_entropy": 0.5, "critic": "central"}
    _, metrics = trained(Payoff(sum_to_one), MasacConfig, **options)
    assert metrics["entropy"] == pytest.approx(0.5, abs=0.05)
    assert metrics["alpha"] == pytest.approx(2 * np.exp(2 * 0.5) / (2 * np.pi * np.e), rel=0.15)


@pytest.mark.optimised
@pytest.mark.parametrize(
    ("config", "options"),
    [
        pytest.param(MasacConfig, {"alpha": 0, "alpha_lr": 0}, marks=pytest.mark.slow),
        pytest.param(MaddpgConfig, {"return_steps": 1}, marks=pytest.mark.learning),
    ],
)
def test_a_reward_of_1_for_ever_is_worth_its_series_though_episodes_are_cut(config, options):
    game = Payoff(lambda _: 1.0, bound=1, max_steps=4)
    _, metrics = trained(game, config, gamma=0.8, steps=8000, **options)
    assert metrics["q_value"] == pytest.approx(5, abs=0.03)


@pytest.mark.learning
@pytest.mark.parametrize("return_steps", [1, 4])
def test_a_return_of_several_steps_counts_the_entropy_of_each(return_steps):
    """Where nothing is paid, the best policy is uniform, whose entropy from -1 to 1 is ln 2."""
    game = Payoff(lambda _: 0.0, bound=1, max_steps=6)
    options = {"alpha": 1, "alpha_lr": 0, "gamma": 0.8, "critic": "central"}
    _, metrics = trained(game, MasacConfig, return_steps=return_steps, **options)
    assert metrics["entropy"] == pytest.approx(np.log(2), abs=0.03)
    assert metrics["q_value"] == pytest.approx(2 * float(metrics["entropy"]) * 0.8 / 0.2, rel=0.03)


@pytest.mark.optimised
@pytest.mark.parametrize(
    "teammates",
    [
        pytest.param("replayed", marks=pytest.mark.slow),
        pytest.param("current", marks=pytest.mark.learning),
    ],
)
def test_maddpg_settles_for_the_broad_hill_of_two_quadratics(teammates):
    """Wei et al. 2018. The narrow one pays 10 at (5, 5)."""

    def two_hills(a):
        return jnp.maximum(10 - ((a - 5) ** 2).sum(), -0.8 * ((a + 5) ** 2).sum() / 9)

    options = {"teammates": teammates, "critic": "central", "share_params": False}
    policy, _ = trained(Payoff(two_hills, bound=10), MaddpgConfig, **options)
    np.testing.assert_allclose(10 * policy.mode(), -5, atol=0.7)


@pytest.mark.learning
@pytest.mark.parametrize("config", [MasacConfig, MaddpgConfig])
def test_rivals_find_the_saddle_and_do_not_help_each_other(config):
    def zero_sum(a):
        first = (a[1] + 0.5) ** 2 - (a[0] - 0.5) ** 2
        return jnp.stack([first, -first])

    policy, _ = trained(Payoff(zero_sum, bound=1, sides=(0, 1)), config)
    np.testing.assert_allclose(policy.mode().ravel(), [0.5, -0.5], atol=0.12)


@pytest.mark.slow
def test_with_one_agent_masac_and_hasac_make_the_same_update():
    def after_an_update(teammates):
        options = {
            "steps": 128,
            "learning_starts": 0,
            "share_params": False,
            "teammates": teammates,
        }
        game = Payoff(sum_to_one, bound=2, sides=(0,))
        return games.train(games.make_learner(game, MasacConfig, **SMALL | options))[0].params

    plain, in_turn = map(after_an_update, ("current", "in_turn"))
    assert np.abs(plain.log_alpha_gain).min() > 0
    jax.tree.map(lambda *both: np.testing.assert_allclose(*both, atol=1e-5), plain, in_turn)


@pytest.mark.parametrize(("mean", "std"), [(0, 1), (1.5, 0.3), (-0.5, 1.4)])
def test_a_squashed_density_integrates_to_1(mean, std):
    noise = np.linspace(-6, 6, 4001, dtype="f")[:, None]
    policy = SquashedGaussian(jnp.float32(mean), jnp.log(std), np.array([True]), np.array([True]))
    action, log_density = policy.draw(noise)
    assert integrate.trapezoid(np.exp(log_density), action[:, 0]) == pytest.approx(1, abs=2e-3)


def test_the_density_is_exact_where_tanh_saturates_and_leaves_out_padding():
    mean, noise = np.array([30, -12, 3, 5], "f"), np.array([0.5, -1, 2, 1], "f")
    bounded, used = np.array([1, 1, 0, 1], bool), np.array([1, 1, 1, 0], bool)

    def draw(mean):
        return SquashedGaussian(mean, jnp.zeros(4), bounded, used).draw(noise)

    expected = stats.norm.logpdf(noise[:3]).sum() + 2 * np.log(np.cosh([30.5, -13])).sum()
    np.testing.assert_allclose(draw(mean)[0], [1, -1, 5, 0])
    assert draw(mean)[1] == pytest.approx(expected, rel=1e-6)
    np.testing.assert_allclose(jax.grad(lambda x: draw(x)[1])(mean), [2, -2, 0, 0], atol=1e-5)
