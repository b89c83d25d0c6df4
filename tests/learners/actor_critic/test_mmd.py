"""Magnetic mirror descent, and returns in games of turns on the device."""

import jax
import numpy as np
import pytest
from scipy.special import rel_entr

from jaxmarl_port import IppoConfig, MappoConfig, MmdConfig, Split

KEY = jax.random.key(0)


def algorithm(**options):
    return MmdConfig(env="poker/kuhn", **options).make_learner(Split()).algorithm


def test_the_extra_term_averages_to_the_divergence_from_the_old_policy():
    old, new = np.random.default_rng(0).dirichlet(np.ones(5), 2)
    loss = algorithm(kl=0.3).policy_loss(np.log(new), np.log(new / old), np.zeros(5))
    assert old @ loss == pytest.approx(0.3 * rel_entr(new, old).sum(), rel=1e-5)


def test_the_magnet_weakens_geometrically_and_then_holds():
    mmd = algorithm(entropy=0.8, anneal_entropy_to=1 / 16, schedule_updates=4)
    np.testing.assert_allclose(mmd.magnet_weight(np.arange(6)), [0.8, 0.4, 0.2, 0.1, 0.05, 0.05])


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
