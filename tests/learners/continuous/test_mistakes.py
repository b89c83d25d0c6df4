"""The classic mistakes of off-policy methods, each against a calculation by the book."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxmarl_port import InputError, MaddpgConfig, MasacConfig, Split
from jaxmarl_port.learners.continuous.off_policy import Learnt
from jaxmarl_port.xla.trees import join_leading_axes, take
from tests.learners import games
from tests.learners.continuous.games import Walk

SMALL = {"width": 8, "layers": 1, "n_envs": 4, "rollout": 12, "batch_size": 8, "gradient_steps": 2}
SMALL |= {"gamma": 0.7, "return_steps": 3, "learning_starts": 0, "buffer_size": 96}
GAMMA, ALPHA = 0.7, 0.3


def scrambled(tree, seed):
    generator = np.random.default_rng(seed)
    return jax.tree.map(lambda x: generator.normal(0, 0.4, x.shape).astype("f"), tree)


@cache
class Case:
    """A rollout with both endings, a dead agent and a padded component, and random weights."""

    def __init__(self, config, **options):
        self.learner = games.make_learner(Walk(), config, **SMALL | options)
        self.algorithm = self.learner.algorithm
        run = jax.jit(self.learner.init)(jax.random.key(0))
        params = scrambled(run.params, 1)._replace(warms_up=np.False_)
        self.state = run._replace(params=params).algorithm_state
        self.now = Learnt(params, *scrambled(self.state[1:3], 2), self.state.optimizers)
        self.rollout = jax.device_get(jax.jit(self.learner.collect)(run._replace(params=params))[1])
        self.experience = jax.device_get(jax.jit(self.algorithm.experience)(self.rollout))
        self.batch = jax.device_get(join_leading_axes(self.experience))
        self.noise = np.random.default_rng(3).normal(size=self.batch.action.shape).astype("f")


def soft():
    return Case(MasacConfig, critic="central", alpha=ALPHA, share_params=False)


def matd3():
    return Case(MaddpgConfig, algo="matd3", target_noise=0.4, logit_penalty=0)


def by_hand(weights, *inputs):
    """A network of one hidden layer."""
    hidden, last = weights["Blocks_0"]["Dense_0"], weights["Dense_0"]
    x = np.maximum(np.hstack(inputs) @ hidden["kernel"] + hidden["bias"], 0)
    return x @ last["kernel"] + last["bias"]


def is_used(seen):
    return seen.action_mask & seen.alive[..., None]


def test_a_return_stops_with_its_episode_and_only_a_true_ending_has_no_future():
    case, endings = soft(), set()
    for start, env in np.ndindex(12, 4):
        steps = take(case.rollout, (slice(start, start + 3), env))
        n = 1 + np.append(steps.done[:-1], True).argmax()
        weights, stored = GAMMA ** np.arange(n), take(case.experience, (start, env))
        assert stored.reward[0] == pytest.approx(weights @ steps.reward[:n].mean(axis=1), rel=1e-5)
        later_entropy = -weights[1:] @ steps.extras.log_prob[1:n]
        np.testing.assert_allclose(stored.entropy, later_entropy, atol=1e-4)
        assert stored.discount == pytest.approx(0 if steps.terminated[n - 1] else GAMMA**n)
        # The same episode's tag, n steps on: never the next episode's first observation.
        np.testing.assert_array_equal(
            stored.later.obs, stored.observation.obs + np.array([0, 0, n])
        )
        endings.add((n, steps.done[n - 1], steps.terminated[n - 1]))
    assert len(endings) == 9


def test_masacs_target_has_the_lower_critic_and_the_entropy_inside_the_discount():
    case = soft()
    batch, now, used = case.batch, case.now, is_used(case.batch.later)
    outputs = [by_hand(take(now.params.actors, a), batch.later.obs[:, a]) for a in range(3)]
    mean, log_std = np.split(np.stack(outputs, axis=1).astype(float), 2, axis=-1)
    std = np.exp(np.minimum(log_std, 2))
    u = mean + std * case.noise
    log_prob = (used * (stats.norm.logpdf(u, mean, std) + 2 * np.log(np.cosh(u)))).sum(axis=-1)
    inputs = batch.later.global_state, (used * np.tanh(u)).reshape(-1, 12)
    twins = np.array([by_hand(take(twin, 0), *inputs)[:, 0] for twin in now.target_critics])
    alpha = ALPHA * np.exp(now.params.log_alpha_gain)
    later = twins.min(axis=0) - log_prob @ alpha
    expected = batch.reward[:, 0] + batch.entropy @ alpha + batch.discount * later
    assert not used.all(axis=0)[2].any()
    ours = jax.jit(case.algorithm.target)(now, batch, case.noise)
    np.testing.assert_allclose(ours[:, 0], expected, rtol=1e-4, atol=1e-4)


def test_matd3s_target_has_the_target_actors_with_clipped_noise_and_each_agents_own_reward():
    case = matd3()
    batch, now, seats = case.batch, case.now, np.tile(np.eye(3)[:, None], (1, 48, 1))
    actor = take(now.target_actors, 0)
    action = np.stack([by_hand(actor, batch.later.obs[:, a], seats[a]) for a in range(3)], axis=1)
    action = (np.tanh(action) + (0.4 * case.noise).clip(-0.5, 0.5)).clip(-1, 1)
    inputs = batch.later.global_state, (is_used(batch.later) * action).reshape(-1, 12)
    twins = [[by_hand(take(x, 0), *inputs, s)[:, 0] for s in seats] for x in now.target_critics]
    expected = batch.reward + batch.discount[:, None] * np.min(twins, axis=0).T
    ours = jax.jit(case.algorithm.target)(now, batch, case.noise)
    np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(case.experience.reward[-1], case.rollout.reward[-1], rtol=1e-6)


@pytest.mark.parametrize(
    ("critic", "teammates"),
    [
        ("agent", "current"),
        pytest.param("central", "replayed", marks=pytest.mark.slow),
        pytest.param("local", "current", marks=pytest.mark.slow),
    ],
)
def test_an_actor_climbs_its_own_value_through_its_own_action_alone(critic, teammates):
    options = {"share_params": False, "logit_penalty": 0, "critic": critic, "teammates": teammates}
    case = Case(MaddpgConfig, **options)
    algorithm, params, seen = case.algorithm, case.now.params, case.batch.observation
    n_values = 1 if critic == "central" else 3

    def own_loss(actors, agent):
        action = algorithm.actor.policy(actors, seen).mode()
        others = case.batch.action if teammates == "replayed" else jax.lax.stop_gradient(action)
        joint = jnp.asarray(others).at[:, agent].set(action[:, agent])
        values = algorithm.critics.values(params.critics, seen, joint[:, None])
        return -values[0, :, agent % n_values].mean() / n_values

    expected = jax.jit(jax.grad(lambda x: sum(own_loss(x, agent) for agent in range(3))))
    ours = jax.jit(jax.grad(lambda x: algorithm.actor_loss(x, params, case.batch, case.noise)[0]))
    gradients = (jax.tree.leaves(gradient(params.actors)) for gradient in (ours, expected))
    for got, wanted in zip(*gradients, strict=True):
        assert np.abs(wanted).max() > 0
        np.testing.assert_allclose(got, wanted, atol=1e-5)


@pytest.mark.slow
def test_each_actor_in_turn_learns_against_those_that_have_moved():
    case = Case(MaddpgConfig, critic="central", teammates="in_turn", lr=1.0)
    at_once = Case(MaddpgConfig, critic="central", share_params=False, lr=1.0)
    arguments = case.now, case.batch, case.noise, jnp.array([1, 2, 0])
    moved = [jax.jit(x.algorithm.train_actors)(*arguments)[0].params for x in (case, at_once)]
    ours, plain = (x.actors["Dense_0"]["kernel"] for x in moved)
    assert [np.allclose(ours[a], plain[a], atol=1e-4) for a in range(3)] == [False, True, False]


@pytest.mark.slow
def test_targets_follow_by_tau_once_for_each_step_of_the_actors():
    case = matd3()
    state = case.state._replace(updates=jnp.int32(1))
    after = jax.jit(case.algorithm.learn)(state, case.rollout, jax.random.key(0))[0]
    pairs = (after.params.actors, after.params.critics), state[1:3], after[1:3]
    for online, old, new in zip(*map(jax.tree.leaves, pairs), strict=True):
        np.testing.assert_allclose(new, old + 0.01 * (online - old), atol=1e-6)
    steps = [jax.tree.leaves(adam)[0].item() for adam in after.optimizers[:2]]
    assert steps == [1, 2]


@pytest.mark.slow
def test_the_warm_up_is_uniform_over_the_particles_range_of_0_to_1_and_changes_no_weight():
    learner = MasacConfig(**SMALL | {"n_envs": 32, "learning_starts": 700}).make_learner(Split())
    first = jax.jit(learner.init)(jax.random.key(0))
    action = jax.jit(learner.collect)(first)[1].action
    assert stats.kstest(action.ravel(), "uniform").pvalue > 0.01
    update = jax.jit(learner.update)
    second = update(first)[0]
    np.testing.assert_equal(*jax.device_get((second.params, first.params)))
    assert not update(second)[0].params.warms_up


@pytest.mark.slow
def test_weights_from_another_run_bring_their_own_targets_and_not_their_alpha():
    case = soft()  # whose weights have replaced the first ones, as under --init-from
    after, metrics = jax.jit(case.algorithm.learn)(case.state, case.rollout, jax.random.key(0))
    assert metrics["alpha"] == pytest.approx(ALPHA, rel=0.01)
    pairs = after.target_critics, case.state.params.critics
    jax.tree.map(lambda *both: np.testing.assert_allclose(*both, atol=1e-3), *pairs)


def test_more_games_do_not_mean_fewer_updates_for_each_step():
    configs = [MasacConfig(), MasacConfig(n_envs=64), MaddpgConfig(algo="matd3", rollout=4)]
    assert len({config.steps_per_update / config.gradient_steps for config in configs}) == 1


@pytest.mark.parametrize(
    ("config", "options", "words"),
    [
        (MasacConfig, {"env": "mpe/simple_spread"}, r"masac .* Discrete\(5\).*continuous_actions"),
        (MaddpgConfig, {"env": "matrix/climbing"}, "maddpg .* matrix/climbing are discrete"),
        (MasacConfig, {"alpha": 0}, "--alpha-lr 0"),
        (MasacConfig, {"target_entropy": 1}, "beyond even a uniform"),
        (MasacConfig, {"target_entropy": -2, "alpha_lr": 0}, "no use with --alpha-lr 0"),
        (MaddpgConfig, {"target_noise_clip": 0.1}, "no use with --target-noise 0"),
        (MasacConfig, {"return_steps": 20}, "longer --rollout"),
        (MasacConfig, {"teammates": "in_turn", "share_params": True}, "--share-params has no use"),
        (MasacConfig, {"teammates": "replayed", "critic": "local"}, "Leave out --teammates"),
        (MaddpgConfig, {"algo": "matd3", "gradient_steps": 3}, "does not divide"),
        (MaddpgConfig, {"layers": 0}, "linear in the actions"),
    ],
)
def test_what_cannot_work_is_refused(config, options, words):
    with pytest.raises(InputError, match=words):
        _ = config(**options).resolved
