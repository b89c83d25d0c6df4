"""Hand shapes and certain wins, beside plain searches over the table of moves."""

from functools import cache

import jax
import numpy as np
import pytest

from jaxmarl_envs import doudizhu as ddz
from jaxmarl_envs.doudizhu.cards import DECK
from jaxmarl_envs.doudizhu.endgame import certain_win
from jaxmarl_envs.doudizhu.moves import Kind, move_table
from jaxmarl_envs.doudizhu.shape import Masks, chain_covers, higher_bodies, move_shape, plays_needed

TABLE = move_table()


def random_hands(sizes, seed):
    rng, deck = np.random.default_rng(seed), np.repeat(np.arange(15), DECK)
    return np.array([np.bincount(rng.permutation(deck)[:n], minlength=15) for n in sizes], np.int8)


def leads(hand):
    return np.flatnonzero((TABLE.cards <= hand).all(axis=1))[1:]


def fewest_plays(hand):
    cards = TABLE.cards[leads(hand)]

    @cache
    def of(left):
        if not any(left):
            return 0
        with_lowest = (cards <= left).all(axis=1) & (cards[:, np.flatnonzero(left)[0]] > 0)
        return 1 + min(of(tuple(rest)) for rest in (left - cards[with_lowest]).tolist())

    return of(tuple(hand.tolist()))


def test_plays_needed_is_never_too_low_and_mostly_exact():
    hands = random_hands([*range(21)] * 6, seed=0)
    ours = np.asarray(jax.jit(lambda hands: plays_needed(Masks.of(hands)))(hands))
    excess = ours - [fewest_plays(hand) for hand in hands]
    assert excess.min() == 0
    assert (excess == 0).mean() > 0.85


def test_masks_follow_the_counts():
    hands, others = random_hands([20] * 100, seed=1), random_hands([34] * 100, seed=2)
    rng = np.random.default_rng(3)
    moves = np.array([rng.choice(leads(hand)) for hand in hands])

    @jax.jit
    def measure(hands, others, moves):
        kept = Masks.of(hands).without(move_shape(moves).cards)
        same = jax.tree.map(lambda x, y: x == y, kept, Masks.of(hands - ddz.move_cards(moves)))
        higher = higher_bodies(move_shape(moves), Masks.of(others))
        return same, kept.size, chain_covers(Masks.of(hands)), higher

    same, size, covers, higher = jax.device_get(measure(hands, others, moves))
    assert np.all(same)
    assert size.tolist() == (20 - TABLE.cards[moves].sum(axis=1)).tolist()
    for n, (hand, move) in enumerate(zip(hands, moves, strict=True)):
        own = leads(hand)
        for kind, cover in enumerate(covers, start=Kind.CHAIN_OF_SINGLES):
            ranks = np.flatnonzero(TABLE.cards[own[TABLE.kind[own] == kind]].any(axis=0))
            assert cover[n] == sum(1 << ranks)
        width, length = TABLE.width[move], TABLE.length[move]
        starts = range(TABLE.rank[move] + 1, 15 if length == 1 else 13 - length)
        assert higher[n] == sum((others[n, r : r + length] >= width).all() for r in starts)


def ending(hand, down, up, to_beat=""):
    """The landlord's position with these cards left."""
    hands = np.array([ddz.parse_cards(cards) for cards in (hand, down, up)])
    gone = np.repeat(np.arange(15), DECK - hands.sum(axis=0))
    by_seat = np.split(gone, np.cumsum([20, 17] - hands.sum(axis=1)[:2]))
    played = np.array([np.bincount(cards, minlength=15) for cards in by_seat], np.int8)
    history = np.array([0] * 14 + [ddz.parse_move(to_beat)], np.int16)
    return ddz.Position(hands[0], played, history, np.int8(0), np.int8(0))


find_win = jax.jit(certain_win)


@pytest.mark.parametrize(
    ("position", "first_moves"),
    [
        (("3 22 R", "KK", "A5"), {"R", "22", "2"}),
        (("34 R", "KK", "A5"), {""}),  # two low cards
        (("3 44 55", "K", "A"), {"44", "55"}),  # nobody holds two cards
        (("3 22", "KKKK", "A5"), {""}),
        (("3 22", "KK5", "KK5"), {"22", "2"}),  # no hand is long enough for the bomb
        (("3 2222", "B4", "R5"), {""}),  # the rocket may be in one hand
        (("3 56789 BR", "9TJQK", "A5", "K"), {""}),  # both the 3 and the chain can be beaten
        (("45678 BR", "9TJQK", "A5", "K"), {"BR", "B", "R"}),
        (("3 AA", "KK", "Q5", "22"), {""}),  # it does not get the lead
    ],
)
def test_certain_wins_in_worked_endings(position, first_moves):
    assert ddz.format_move(find_win(ending(*position))) in first_moves


def test_certain_wins_are_those_of_a_plain_search():
    def is_safe(move, unseen, room):
        text = ddz.format_move(move)
        answers = ddz.list_legal_moves(unseen, text)
        return not any(0 < len(answer) <= room for answer in answers)

    def wins(hand, safe):
        cards = TABLE.cards[leads(hand)]
        rests = (hand - TABLE.cards[move] for move in leads(hand) if move in safe)
        return (cards == hand).all(axis=1).any() or any(wins(rest, safe) for rest in rests)

    rng, found = np.random.default_rng(4), []
    for _ in range(40):
        cards = "".join(rng.permutation(list(ddz.format_cards(DECK)[24:])))
        hand, room = ddz.parse_cards(cards[:5]), int(rng.integers(1, 3))
        others = cards[5 : 5 + room], cards[10 : 10 + room]
        safe = {move for move in leads(hand) if is_safe(move, "".join(others), room)}
        move = int(find_win(ending(cards[:5], *others)))
        found.append(move != ddz.PASS)
        assert found[-1] == wins(hand, safe)
        rest = hand - TABLE.cards[move]
        assert not found[-1] or not rest.any() or (move in safe and wins(rest, safe))
    assert 5 < sum(found) < 35
