"""The bitset, its packing into chunks, and the players built on them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_envs import InputError
from jaxmarl_envs import doudizhu as ddz

SITUATIONS = [
    ("3456789TJQKA22334", ["BR"]),
    ("333444555666789TJQKA", []),
    ("3456789TJQKA22334", ["9"]),
    ("77778888999TTTJBR", ["33344456"]),
    ("3456789TJQKA22334", ["BR"]),
    ("33334444555566667777", []),
    ("3456789TJQKA22334", ["BR"]),
]


def stack(positions):
    return jax.tree.map(lambda *fields: jnp.stack(fields), *positions)


@pytest.fixture(scope="module")
def legal():
    positions = stack([ddz.parse_position(*situation) for situation in SITUATIONS])
    return jax.jit(jax.vmap(ddz.legal_moves))(positions)


@pytest.fixture(scope="module")
def masks(legal):
    return np.asarray(jax.jit(jax.vmap(ddz.LegalMoves.mask))(legal))


def test_mask_count_is_legal_and_text_agree(legal, masks):
    every_move = jax.jit(lambda p: jax.vmap(ddz.is_legal, (None, 0))(p, jnp.arange(ddz.N_MOVES)))
    for (hand, history), mask, count in zip(SITUATIONS, masks, legal.count, strict=True):
        listed = ddz.list_legal_moves(hand, *history)
        assert [ddz.format_move(move) for move in np.flatnonzero(mask)] == listed
        assert count == len(listed)
        np.testing.assert_array_equal(every_move(ddz.parse_position(hand, history)), mask)


@pytest.mark.parametrize("size", [1, 52, 2048])
def test_chunks_hold_every_move_once(legal, masks, size):
    pack = jax.jit(jax.vmap(lambda index: ddz.pack_moves(legal, legal.count, index, size)))
    game, move, valid = jax.device_get(pack(np.arange(masks.sum() // size + 2)))
    np.testing.assert_array_equal([game[valid], move[valid]], np.nonzero(masks))
    assert masks[game, move].all()


@pytest.mark.parametrize("size", [7, 512])
def test_best_moves_equal_a_dense_argmax(legal, masks, size):
    @jax.jit
    def best(values, where):
        return ddz.best_moves(legal, lambda game, move: values[game, move], size, where)

    noise = np.random.default_rng(0).normal(size=masks.shape).astype(np.float32)
    everywhere, first = np.ones(len(masks), bool), masks.argmax(-1)
    for values in (noise, noise.round(), np.indices(masks.shape, np.float32)[1]):
        expected = np.where(masks, values, -np.inf).argmax(-1)
        np.testing.assert_array_equal(best(values, everywhere), expected)
        some = np.arange(len(masks)) != 1
        np.testing.assert_array_equal(best(values, some), np.where(some, expected, first))
    np.testing.assert_array_equal(best(noise, ~everywhere), first)
    np.testing.assert_array_equal(best(noise * np.nan, everywhere), first)


def test_the_random_player_is_uniform():
    hand, n = "3456789TJQKA22334", 6000
    positions = jax.tree.map(lambda x: jnp.repeat(x[None], n, 0), ddz.parse_position(hand, ["9"]))
    moves = jax.jit(ddz.random_player)(positions, jax.random.split(jax.random.key(0), n), 1)
    chosen, times = np.unique(moves, return_counts=True)
    assert list(map(ddz.format_move, chosen)) == ddz.list_legal_moves(hand, "9")
    np.testing.assert_allclose(times / n, 1 / len(chosen), atol=0.02)


def test_the_rule_player_keeps_its_rules():
    cases = [
        ("34567999JJQQKKAA22BR", [], "34567"),
        ("44445566778899TTJ", ["2"], "4444"),
        ("44445566778899TTJ", ["3", "2"], ""),
        ("44445566778899TTJ", ["2", ""], "4444"),
        ("666777BR", ["3456789TJQKA", "", ""], "666777"),
    ]
    positions = stack([ddz.parse_position(hand, history) for hand, history, _ in cases])
    moves = jax.jit(ddz.rule_player)(positions, None, 0)
    assert [ddz.format_move(move) for move in moves] == [case[2] for case in cases]


def test_whole_games_favour_the_rule_player_and_ignore_the_batch():
    players = [ddz.rule_player, ddz.random_player, ddz.random_player]
    play = jax.jit(lambda keys: ddz.play_games(players, jax.vmap(ddz.deal)(keys), keys))
    keys = jax.random.split(jax.random.key(0), 256)
    states = play(keys)
    assert states.finished.all()
    assert states.landlord_won.mean() > 0.9
    np.testing.assert_array_equal(play(keys[::-1]).hands, states.hands[::-1])
    with pytest.raises(InputError, match="three seats, not 2"):
        ddz.play_games(players[:2], states.hands, keys)
