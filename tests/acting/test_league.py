"""A run's own past, the chances of its players, and what its losses leave out."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_port import IppoConfig, Split
from jaxmarl_port.core.methods import config_class
from jaxmarl_port.xla.trees import where_rows


def league(**options):
    return IppoConfig(env="bids", **options).make_learner(Split()).league


def playable(state):
    """The weights of the past that may be drawn."""
    return sorted(state.past[state.chances["opponent"][-len(state.past) :] > 0].tolist())


@pytest.mark.parametrize(
    ("draw", "expected"), [("uniform", [[0], [0, 2], [4, 6, 8]]), ("latest", [[0], [2], [8]])]
)
def test_the_past_holds_the_last_players_that_joined(draw, expected):
    own = league(opponent=["past", "random"], pool_size=3, pool_every=2, pool_draw=draw)
    states = [own.init(jnp.float32(0))]
    for done in range(1, 10):
        states.append(own.update(states[-1], None, jnp.float32(done), jnp.int32(done)))
        # Episodes in flight may still play whoever could be drawn before.
        was_playable = states[-2].chances["opponent"][1:] > 0
        assert (states[-1].past == states[-2].past)[was_playable].all()
    assert [playable(states[n]) for n in (1, 3, 9)] == expected
    assert all(state.chances["opponent"][0] == 1 for state in states)


def test_by_default_the_past_spans_the_run():
    config = IppoConfig(env="bids", opponent="past", n_envs=1, rollout=1, steps=1000)
    assert (config.n_past_players, config.updates_between_players) == (16, 63)


def test_hard_players_are_drawn_by_the_square_of_the_points_lost():
    own = league(opponent=["past", "random"], pool_size=2, pool_every=1, pool_draw="hard")
    state = own.init(jnp.float32(0))
    np.testing.assert_allclose(state.chances["opponent"], [0.25, 0.25, 0, 0])
    # Against random play 7 wins, a draw and a loss. Against the first past self, 3 losses.
    returns = jnp.array([[1.0] * 7 + [0, -1] + [-1] * 3 + [99]])
    drawn = {"opponent": jnp.array([[0] * 9 + [1] * 4])}
    batch = SimpleNamespace(
        episode_return=returns, done=returns < 99, extras=SimpleNamespace(drawn=drawn)
    )
    state = own.update(state, batch, jnp.float32(1), jnp.int32(1))
    points = np.array([(7.5 + 0.5) / 10, 0.5 / 4, 0.5])
    np.testing.assert_allclose(state.chances["opponent"], [*(1 - points) ** 2, 0], 1e-5)


SMALL = {"env": "bids", "n_envs": 8, "rollout": 4, "width": 8, "layers": 1}
LEARNING = {
    "ippo": {"mask_dead": "none", "epochs": 1},
    "happo": {"epochs": 1},
    "iql": {"learning_starts": 0, "batch_size": 8, "buffer_size": 64},
}


@pytest.mark.parametrize("method", ["ippo", pytest.param("iql", marks=pytest.mark.slow)])
def test_no_frozen_row_moves_a_weight(method):
    config = config_class(method)(**SMALL, **LEARNING[method], opponent="past", partner="random")
    learner = config.make_learner(Split())

    @jax.jit
    def learn(noise):
        state, played = learner.collect(learner.init(jax.random.key(0)))
        batch = learner.league.seats.for_learning(played)
        seen = batch.observation
        spoilt = seen._replace(obs=where_rows(seen.frozen, noise[0], seen.obs))
        reward = batch.reward + jnp.where(seen.frozen, noise[0], noise[1])
        batch = batch._replace(observation=spoilt, reward=reward)
        return learner.algorithm.learn(state.algorithm_state, batch, jax.random.key(1))[0].params

    plain, of_frozen, of_own = map(learn, jnp.array([[0.0, 0], [3, 0], [0, 3]]))
    chex.assert_trees_all_equal(plain, of_frozen)
    with pytest.raises(AssertionError):
        chex.assert_trees_all_equal(plain, of_own)


@pytest.mark.slow
def test_happo_trains_its_critic_and_only_its_own_sides_actors():
    config = config_class("happo")(**SMALL, **LEARNING["happo"], opponent="random", side=1)
    learner = config.make_learner(Split())
    before = jax.jit(learner.init)(jax.random.key(0))
    after = jax.jit(learner.update)(before)[0]
    moved = jax.tree.map(lambda old, new: old != new, before.params, after.params)
    assert jax.tree.leaves(moved["policy"])[0].reshape(4, -1).any(1).tolist() == [0, 1, 0, 1]
    assert jax.tree.leaves(moved["critic_value"])[0].any()


def test_a_team_reward_is_each_sides_own():
    reward = jnp.array([[[1.0, 10, 2, 20]]])
    summed = IppoConfig(env="bids", team_reward=True).make_learner(Split())
    assert summed._shared(reward).tolist() == [[[3, 30, 3, 30]]]
    mean = config_class("vdn")(env="bids", opponent="random").make_learner(Split())
    assert mean._shared(reward).tolist() == [[[1.5, 15, 1.5, 15]]]


def test_a_loaded_mat_reads_no_rival():
    learner = config_class("mat")(**SMALL, gain=5.0, opponent="random").make_learner(Split())
    random = np.random.default_rng(0)
    first = jax.jit(learner.algorithm.init)(jax.random.key(0)).params
    # Attention starts too weak to change an action.
    policy = learner.policy(jax.tree.map(lambda x: x + random.normal(0, 0.3, x.shape), first))
    step = jax.jit(policy.env.reset)(jax.random.key(0))[1]

    def act(policy, change):
        return policy.act(policy.start(), step._replace(obs=step.obs + change))[1]

    changes = 3 * random.normal(size=(64, 4, 2)) * np.array([0, 1, 0, 1])[:, None]
    actions = np.asarray(jax.jit(jax.vmap(partial(act, policy)))(changes))
    assert (actions[:, ::2] == actions[0, ::2]).all()
    unguarded = jax.jit(jax.vmap(partial(act, replace(policy, _actor=learner.algorithm.actor))))
    leaked = np.asarray(unguarded(changes))
    assert (leaked[:, ::2] != leaked[0, ::2]).any()
