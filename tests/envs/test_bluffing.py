"""Kuhn, Leduc and liar's dice, against OpenSpiel."""

import jax
import numpy as np
import pyspiel
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import chisquare

from jaxmarl_envs import InputError, check_env, make
from jaxmarl_envs.bluffing.tree import list_tree
from tests.open_spiel import GAMES, after_the_deal, deal_on, games, step_of

KEY = jax.random.key(0)


def in_batches(function, size=2048):
    compiled = jax.jit(jax.vmap(function))

    def of_all(*arrays):
        count = len(jax.tree.leaves(arrays)[0])
        batches = np.resize(np.arange(count), (-(-count // size), size))
        parts = [compiled(*jax.tree.map(lambda x, rows=rows: x[rows], arrays)) for rows in batches]
        return jax.tree.map(lambda *x: np.concatenate(x)[:count], *parts)

    return of_all


@games("kuhn", "leduc", "1d3", "2d2", slow=("1d6",))
def test_every_position_is_open_spiels(game):
    env, theirs = GAMES[game].make(), pyspiel.load_game(GAMES[game].in_open_spiel)
    advance, deals = in_batches(lambda *x: env.step(*x, KEY)), env.all_deals()[0]
    state, step = in_batches(env.start)(deals)
    positions, n_endings = [after_the_deal(theirs, deal) for deal in deals], 0
    for _ in range(env.max_steps + 1):
        expected = jax.tree.map(lambda *x: np.stack(x), *map(step_of, positions))
        for name in ("obs", "action_mask", "alive", "reward", "terminated"):
            assert_array_equal(getattr(step, name), getattr(expected, name), err_msg=name)
        n_endings += step.terminated.sum()
        moves = [(row, x) for row, each in enumerate(positions) for x in each.legal_actions()]
        if not moves:
            break
        rows, actions = np.array(moves).T
        state = jax.tree.map(lambda x, rows=rows: x[rows], state)
        positions = [
            deal_on(positions[row].child(action), deal)
            for (row, action), deal in zip(moves, state.deal, strict=True)
        ]
        state, step = advance(state, step.alive[rows] * actions[:, None].astype("int32"))
    assert not moves
    assert n_endings == env.n_endings


@games("kuhn", "leduc", "2d2")
def test_the_rules_of_every_game_hold_and_deals_come_as_often_as_listed(game):
    check_env(env := GAMES[game].make(), episodes=64)
    (deals, chances), n_draws = env.all_deals(), 20_000
    drawn = jax.jit(jax.vmap(lambda key: env.reset(key)[0].deal))(jax.random.split(KEY, n_draws))
    seen, counts = np.unique(drawn, axis=0, return_counts=True)
    assert_array_equal(seen, deals)
    assert chisquare(counts, chances * n_draws).pvalue > 1e-3


@pytest.mark.parametrize(("game", "count"), [("kuhn", 12), ("leduc", 936), ("1d4", 1024)])
def test_the_tree_has_the_known_number_of_information_sets(game, count):
    views = list_tree(GAMES[game].make()).views
    assert (views.alive & views.is_own).sum() == count


def test_the_global_state_has_the_mover_both_hands_and_the_moves():
    env = make("poker/kuhn")
    _, step = env.step(env.start(np.array([2, 0]))[0], np.array([1, 0]), KEY)
    assert_array_equal(step.global_state, [0, 1, 0, 0, 1, 1, 0, 0, 0, 1, 0, 0, 0, 0])


@games("kuhn", "leduc", "2d2")
def test_illegal_moves_still_end_the_game_and_each_is_drawn(game):
    env = GAMES[game].make()
    (state, step), frames = env.start(env.all_deals()[0][-1]), []
    for _ in range(env.max_steps):
        if not step.done:
            frames.append(env.render(state).tobytes())
            state, step = jax.jit(env.step)(state, np.array([99, -1]), KEY)
    assert step.terminated
    assert len(set(frames)) == len(frames) > 1


@pytest.mark.parametrize("options", [{"faces": 1}, {"dice": 0}, {"dice": 1.5}, {"faces": 99}])
def test_impossible_dice_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        make("liars_dice", **options)
