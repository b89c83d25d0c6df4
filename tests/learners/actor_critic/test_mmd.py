"""Magnetic mirror descent, and returns in games of turns on the device."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from scipy.special import rel_entr

from jaxmarl_port import InputError, IppoConfig, MappoConfig, MmdConfig, Split, train
from jaxmarl_port.learners.actor_critic.mmd import MMDState, divergence_from_uniform
from jaxmarl_port.networks.distributions import Choices

KEY = jax.random.key(0)


def algorithm(**options):
    return MmdConfig(env="poker/kuhn", **options).make_learner(Split()).algorithm


def test_the_extra_term_averages_to_the_divergence_from_the_old_policy():
    old, new = np.random.default_rng(0).dirichlet(np.ones(5), 2)
    loss = algorithm(kl=0.3).policy_loss(np.log(new), np.log(new / old), np.zeros(5))
    assert old @ loss == pytest.approx(0.3 * rel_entr(new, old).sum(), rel=1e-5)


def test_the_barrier_is_the_divergence_of_uniform_legal_play_from_the_policy():
    legal, chances = np.array([[True, False, True]]), np.array([[0.9, 0, 0.1]])
    policy = Choices(np.log(chances, where=legal, out=np.full((1, 3), -1e30)), legal)
    assert divergence_from_uniform(policy) == pytest.approx(rel_entr(legal / 2, chances).sum())


def test_the_magnet_is_the_mean_of_the_weights_and_then_trails_them():
    mmd, magnets = algorithm(magnet_updates=2), [99.0]
    for updates, weight in enumerate([1.0, 3.0, 10.0]):
        state = MMDState(weight, None, {}, (), updates, None, magnets[-1])
        magnets.append(mmd.move_magnet(state).magnet)
    assert magnets[1:] == [1, 2, 6]


def test_the_magnets_pull_is_the_gradient_of_the_divergence_from_it():
    options = {"magnet": 3, "n_envs": 2048, "rollout": 8, "width": 8, "layers": 1, "gain": 1}
    learner = MmdConfig(env="poker/kuhn", **options).make_learner(Split())
    mmd = learner.algorithm

    @jax.jit
    def gradients():
        state, played = learner.collect(learner.init(KEY))
        batch, magnet = mmd.prepare(state.algorithm_state, played)[1], mmd.team.init(KEY)
        pulled = mmd.pull_towards(magnet, batch._replace(advantage=0 * batch.advantage))

        def policy(params):
            return mmd.team.unroll(params, batch.inputs, batch.memory, batch.done, batch.action)[0]

        def sampled(params):
            return mmd.mean(-policy(params).log_prob(batch.action) * pulled.advantage, mask)

        def exact(params):
            own, theirs = policy(params).log_probs, policy(magnet).log_probs
            return 3 * mmd.mean((jnp.exp(own) * (own - theirs)).sum(axis=(-2, -1)), mask)

        mask = batch.policy_mask
        return [ravel_pytree(jax.grad(loss)(state.params))[0] for loss in (sampled, exact)]

    sampled, exact = gradients()
    assert np.linalg.norm(sampled - exact) < 0.1 * np.linalg.norm(exact)


def test_the_entropy_bonus_of_any_ppo_fades_geometrically_and_then_holds():
    options = {"entropy": 0.8, "anneal_entropy_to": 1 / 4, "schedule_updates": 2, "anneal_to": 1}
    config = IppoConfig(env="poker/kuhn", n_envs=4, rollout=4, width=4, minibatches=1, **options)
    learner = config.make_learner(Split())
    _, seen = jax.jit(
        lambda: jax.lax.scan(lambda x, _: learner.update(x), learner.init(KEY), length=4)
    )()
    bonus = seen["policy_loss"] + seen["critic_value_loss"] - seen["loss"]
    np.testing.assert_allclose(bonus / seen["entropy"], [0.8, 0.4, 0.2, 0.2], rtol=1e-4)


def test_a_barrier_needs_actions_to_choose_among():
    with pytest.raises(InputError, match="--barrier has no use"):
        MmdConfig(env="gymnasium/Pendulum-v1", barrier=0.1).make_learner(Split())


def test_only_a_fixed_opponent_is_answered_greedily():
    for config in (IppoConfig, MmdConfig):
        assert config(env="poker/leduc", opponent="random").greedy
        assert not config(env="poker/leduc", opponent="past").greedy


@pytest.mark.parametrize("env", ["poker/kuhn", "poker/leduc", "liars_dice"])
@pytest.mark.parametrize("preset", ["fast", "paper"])
@pytest.mark.parametrize("config", [IppoConfig, MappoConfig, MmdConfig])
def test_a_mixed_policy_is_evaluated_sampled(config, preset, env):
    assert not config(env=env, preset=preset).greedy


def test_each_move_is_credited_with_its_players_own_return():
    """That is the hand's payoff, or at the rollout's end the value of the player's latest turn."""
    options = {"n_envs": 64, "rollout": 7, "width": 8, "gae_lambda": 1, "gamma": 1}
    options |= {"value_norm": False, "normalize_advantages": False}
    learner = MmdConfig(env="poker/leduc", **options).make_learner(Split())

    @jax.jit
    def play():
        state, batch = learner.collect(learner.init(KEY))
        mmd, state = learner.algorithm, state.algorithm_state
        targets = mmd.prepare(state, batch)[1].targets["critic_value"]
        return batch, mmd.values(state, batch, batch.terminated), targets

    batch, values, targets = jax.device_get(play())
    targets, alive, kinds = targets.reshape(64, 7, 2).swapaxes(0, 1), batch.observation.alive, set()
    for time, game, player in np.argwhere(alive):
        if len(ends := time + np.flatnonzero(batch.done[time:, game])):
            kinds.add("moved last" if alive[ends[0], game, player] else "was answered")
            expected = batch.reward[ends[0], game, player]
        elif batch.next_observation.alive[-1, game, player]:
            kinds.add("is cut before its turn")
            expected = values.next[-1, game, player]
        else:
            kinds.add("is cut while waiting")
            expected = values.now[np.flatnonzero(alive[:, game, player])[-1], game, player]
        assert targets[time, game, player] == pytest.approx(expected, abs=1e-5)
    assert len(kinds) == 4


def final(config, folder, score, **options):
    return train(config(**options, out=folder), quiet=True).summary["final"][score]


@pytest.mark.learning
@pytest.mark.parametrize(("env", "mark"), [("poker/kuhn", 0.02), ("poker/leduc", 0.15)])
def test_self_play_nears_an_equilibrium(env, mark, tmp_path):
    assert np.median(final(MmdConfig, tmp_path, "exploitability", env=env, seeds=3)) <= mark


@pytest.mark.learning
@pytest.mark.parametrize("config", [MappoConfig, MmdConfig])
def test_a_learnt_response_finds_most_of_what_there_is_to_win(config, tmp_path):
    game, rival = {"env": "poker/leduc", "seeds": 1}, tmp_path / "rival"
    (exact,) = final(config, rival, "exploitability", **game)
    (found,) = final(IppoConfig, tmp_path / "response", "eval_return", opponent=str(rival), **game)
    assert 0.8 * exact <= found <= exact + 0.01  # for the luck of the cards
