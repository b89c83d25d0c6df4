"""Scripted players in seats, where every answer is known."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_envs import VmapBatch
from jaxmarl_port.acting.outcomes import Outcomes, judge
from jaxmarl_port.acting.policy import DevicePolicy
from jaxmarl_port.acting.rollout import Rollouts
from jaxmarl_port.acting.seats import (
    OPPONENT,
    OWN,
    PARTNER,
    Cast,
    Players,
    RandomPlay,
    Seats,
    list_lineups,
)
from jaxmarl_port.runner.evaluator import Score
from jaxmarl_port.xla.batching import with_drawn_weights
from tests.acting.games import Bids, Names

GAME = Bids()
RANDOM = Players(RandomPlay(GAME.action_space), 1, (), greedy=False)


def seats(game=GAME, side=None, **pools):
    lineups = list_lineups(game.sides, list(pools), side)
    return Seats(Names(), game.action_space, game.sides, lineups, pools)


def roll_out(actor, cast, n_games=256):
    rollouts, batch = Rollouts(actor, 24, True), VmapBatch(GAME)

    def play(keys):
        return rollouts.collect(batch, cast, rollouts.start(batch, keys[0]), keys[1])[1]

    return jax.device_get(jax.jit(play)(jax.random.split(jax.random.key(0), (2, n_games))))


@pytest.mark.parametrize(("n_rows", "size"), [(5, 1), (6, 4), (64, 7), (50, 3)])
def test_each_row_gets_its_own_weights(n_rows, size):
    random = np.random.default_rng(n_rows)
    stack, rows = random.normal(size=(size, 3, 2)), random.normal(size=(n_rows, 3))
    run = jax.jit(
        lambda drawn: with_drawn_weights(lambda w, x: x @ w, stack, drawn, jnp.array(rows), False)
    )
    for shares in [*np.eye(size), *random.dirichlet(np.full(size, 0.5), 20)]:
        drawn = random.choice(size, n_rows, p=shares)
        np.testing.assert_allclose(run(drawn), np.einsum("nf,nfk->nk", rows, stack[drawn]), 0, 1e-5)


def test_many_games_copy_no_more_than_twice_the_pool():
    stack, rows = np.zeros((8, 256, 256), np.float32), jnp.zeros((1024, 256))

    def play(drawn, rows):
        return with_drawn_weights(lambda w, x: x @ w, stack, drawn, rows, False)

    plan = jax.jit(play).lower(jnp.zeros(1024, int), rows).compile().memory_analysis()
    assert plan.temp_size_in_bytes < 2 * stack.nbytes + 5 * rows.nbytes


def test_lineups_keep_sides_whole():
    def spelt(*arguments):
        letters = {OWN: "x", PARTNER: "p", OPPONENT: "-"}
        return ["".join(map(letters.get, lineup)) for lineup in list_lineups(*arguments)]

    assert spelt((0, 1, 0, 1), [OPPONENT]) == ["x-x-", "-x-x"]
    assert spelt((0, 0, 0, 1), [OPPONENT], 1) == ["---x"]
    assert spelt((0, 1, 0, 1), [PARTNER, OPPONENT], 0) == ["x-p-", "p-x-"]
    assert spelt((0, 0, 1), [PARTNER, OPPONENT]) == ["xp-", "--x", "px-", "--x"]
    assert spelt((0, 0, 0), [PARTNER]) == ["xpp", "pxp", "ppx"]


def test_an_episode_has_one_player_with_a_memory_of_its_own():
    pool = [Players(Names(), 2, np.array([0, 1]), True), Players(Names(True), 1, None, True)]
    chances = {OPPONENT: jnp.array([1.0, 3.0, 4.0])}
    batch = roll_out(seats(opponent=pool), Cast(jnp.int32(2), jnp.array([1]), chances))
    is_own, drawn = batch.extras.is_own, batch.extras.drawn[OPPONENT]
    time = batch.observation.obs[..., 0, 1].astype(int)

    goes_on = ~batch.done[:-1]
    assert (drawn[1:] == drawn[:-1])[goes_on].all()
    assert (is_own[1:] == is_own[:-1])[goes_on].all()
    theirs = np.choose(drawn, [0, 1, (1 + time) % 3])
    np.testing.assert_array_equal(batch.action, np.where(is_own, 2, theirs[..., None]))
    first = time == 0
    np.testing.assert_allclose(
        np.bincount(drawn[first]) / first.sum(), [1 / 8, 3 / 8, 1 / 2], 0, 0.03
    )
    assert is_own[first, 0].mean() == pytest.approx(0.5, abs=0.03)
    ends = batch.done & (drawn == 0)
    np.testing.assert_allclose(batch.episode_return[ends], 2 * (time[ends] + 1))


def test_the_policy_sees_and_learns_nothing_of_a_frozen_seat():
    actor = seats(partner=[RANDOM], opponent=[RANDOM])
    played = roll_out(actor, Cast(jnp.int32(2)), n_games=16)
    batch, is_own = actor.for_learning(played), played.extras.is_own

    assert (is_own.sum(axis=-1) == 1).all()
    for seen in (batch.extras, batch.observation, batch.next_observation):  # the first in acting
        np.testing.assert_array_equal(seen.frozen, ~is_own)
        np.testing.assert_array_equal(seen.alive, is_own)
        assert not seen.obs[~is_own].any()
        assert (seen.action_mask[~is_own].sum(axis=-1) == 1).all()
    np.testing.assert_array_equal(batch.observation.obs[is_own], played.observation.obs[is_own])
    assert (batch.action == 2).all()
    assert (batch.reward == played.reward[is_own].reshape(24, 16, 1)).all()


@pytest.mark.parametrize(
    ("pools", "wins", "draws", "mean"),
    [
        ({}, 8 / 9, 1 / 9, 1),  # 4 against the sum of two random numbers
        ({"partner": [RANDOM]}, 17 / 27, 6 / 27, 1 / 2),
    ],
)
def test_scores_against_random_play_are_the_sides(pools, wins, draws, mean):
    game = Bids(longest=1)
    actor = seats(game, **pools, opponent=[RANDOM])
    policy = DevicePolicy(game, Cast(jnp.int32(2)), actor, True)
    scores = jax.jit(lambda x: judge(actor, policy.play(jax.random.key(0), x)))(jnp.arange(20_000))
    expected = {"win_rate": wins, "draw_rate": draws, "eval_return": mean, "side_1_return": mean}
    for name, value in expected.items():
        assert np.nanmean(scores[name]) == pytest.approx(value, abs=0.015)
    assert np.isnan(scores["side_1_return"]).mean() == 0.5


def test_a_game_may_name_the_winner_and_each_side_has_its_own_mean():
    game = Bids(sides=(0, 0, 1))
    returns = np.array([[10, 20, -1], [0, 0, -2], [30, 30, -5], [0, 0, -4]], np.float32)
    outcomes = Outcomes(np.arange(4), {}, returns, winner=np.array([0, 1, 1, -1]))
    scores = judge(seats(game, opponent=[RANDOM]), outcomes)
    assert scores["eval_return"].tolist() == [15, -2, 30, -4]
    assert scores["win_rate"].tolist() == [1, 1, 0, 0]
    assert scores["draw_rate"].tolist() == [0, 0, 0, 1]

    def score(name, values):
        return np.ravel(Score.from_sums(Score.sums(name, values[None], np.zeros((3, 1))))).tolist()

    assert score("side_1_return", scores["side_1_return"]) == [-3, 1]
    assert np.isnan(score("eval_return", scores["side_1_return"])).all()
    assert "side_0_return" not in judge(seats(game, 1, opponent=[RANDOM]), outcomes)
