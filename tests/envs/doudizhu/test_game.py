import subprocess
import sys

import jax
import numpy as np
import pytest

import jaxmarl_envs
from jaxmarl_envs import InputError, check_env
from jaxmarl_envs import doudizhu as ddz

DECK = [4] * 13 + [1, 1]
HANDS = ("33334444555566667777", "88889999TTTTJJJJQ", "QQQKKKKAAAA2222BR")

step = jax.jit(ddz.step)


def keys(n, seed=0):
    return jax.random.split(jax.random.key(seed), n)


def play(*moves, hands=HANDS):
    state = ddz.start(np.stack([ddz.parse_cards(hand) for hand in hands]))
    for move in map(ddz.parse_move, moves):
        assert not state.finished
        state = step(state, move)
        assert state.history[-1] == move
    return state


def assert_same(left, right):
    jax.tree.map(np.testing.assert_array_equal, left, right)


def test_deals_are_whole_and_uniform():
    n = 20_000
    deals = np.asarray(jax.jit(jax.vmap(ddz.deal))(keys(n)))
    assert (deals.sum(1) == DECK).all()
    assert (deals.sum(2) == [20, 17, 17]).all()
    np.testing.assert_allclose(deals.mean(0), np.outer([20, 17, 17], DECK) / 54, atol=0.025)
    four_alike = (20 * 19 * 18 * 17) / (54 * 53 * 52 * 51)
    np.testing.assert_allclose((deals[:, 0, :13] == 4).mean(0), four_alike, atol=0.0035)


def test_all_54_cards_stay_accounted_for_whatever_is_played():
    def advance(states, key):
        legal = ddz.random_player(states.position, jax.random.split(key, 128), 0)
        wild = jax.random.randint(key, (128,), -50, 400) * np.tile([1, 100], 64)
        states = jax.vmap(ddz.step)(states, jax.numpy.where(np.arange(128) < 64, legal, wild))
        return states, states

    deals = jax.jit(jax.vmap(ddz.deal))(keys(128))
    last, states = jax.lax.scan(advance, jax.vmap(ddz.start)(deals), keys(ddz.MAX_TURNS, 1))
    assert (states.hands >= 0).all()
    assert (states.hands + states.played == deals).all()
    assert last.finished.all()
    assert ((last.hands.sum(-1) == 0).sum(-1) == 1).all()


def test_the_longest_game_has_152_turns():
    def alone(cards):
        return [move for card in cards for move in (card, "", "")]

    # Twice the lead changes hands after one pass; every other card is followed by two.
    landlord, down, up = HANDS[0], "R88889999TTTTJJJJ", "QQQQKKKKAAAA2222B"
    moves = alone(landlord[:19])[:-1] + alone(up[:16])[:-1] + alone(down)[:-2]
    assert play(*moves, hands=(landlord, down, up)).finished
    assert len(moves) == ddz.MAX_TURNS == 152


@pytest.mark.parametrize("move", ["", "8", "BR", -1, ddz.N_MOVES, 2**16 + 2, -ddz.N_MOVES])
def test_an_illegal_lead_plays_the_lowest_single(move):
    move = ddz.parse_move(move) if isinstance(move, str) else move
    assert not ddz.is_legal(play().position, move)
    assert_same(step(play(), move), play("3"))


@pytest.mark.parametrize("move", ["8", "KK", "888"])
def test_an_illegal_answer_passes(move):
    assert_same(step(play("33"), ddz.parse_move(move)), play("33", ""))


def test_scores_count_bombs_and_a_finished_game_freezes():
    before = play("3333", "8888", "BR", "", "", "2222", "", "", "AAAA", "", "", "KKKK", "", "")
    assert not ddz.score(before, "adp").any()
    state = step(before, ddz.parse_move("QQQ"))
    for objective, stake in {"wp": 1, "adp": 64, "logadp": 7}.items():
        assert ddz.score(state, objective).tolist() == [-stake, stake, stake]
    assert_same(step(state, ddz.parse_move("4444")), state)
    assert np.flatnonzero(ddz.legal_moves(state.position).mask()).tolist() == [ddz.PASS]


def test_a_position_takes_92_bytes():
    assert sum(field.nbytes for field in play().position) == 92


def test_the_env_conforms():
    check_env(jaxmarl_envs.make("doudizhu", objective="logadp"), episodes=2)


def test_the_env_shows_and_obeys_the_mover_alone():
    env, before = ddz.DouDizhu("adp"), play("3333", "8888", "BR", "", "", "2222", "", "", "AAAA")
    env_step, key = jax.jit(env.step), jax.random.key(0)
    state, seen = env_step(before, np.array([ddz.PASS, 7, 7]), key)
    position = state.position
    parts = [ddz.state_features(position, 1), ddz.history_features(position).ravel(), [0, 1, 0]]
    np.testing.assert_array_equal(seen.obs[1], np.concatenate(parts))
    assert not seen.obs[::2].any()
    assert seen.action_mask.sum(-1).tolist() == [1, 1, 1]
    for move in ("", "KKKK", "", "", "QQQ"):
        assert not seen.reward.any()
        state, seen = env_step(state, np.eye(3, dtype=int)[state.seat] * ddz.parse_move(move), key)
    assert seen.terminated
    assert seen.reward.tolist() == [-64, 64, 64]


def test_bad_options_are_named():
    with pytest.raises(InputError, match="Did you mean logadp"):
        ddz.DouDizhu("log_adp")
    with pytest.raises(InputError, match=r"\(3, 15\), not \(2, 3, 15\)"):
        ddz.start(np.zeros((2, 3, 15)))


def test_import_and_notation_start_no_backend():
    script = (
        "import jax; from jaxmarl_envs import doudizhu; doudizhu.list_legal_moves('33');"
        "jax.config.update('jax_num_cpu_devices', 2)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
