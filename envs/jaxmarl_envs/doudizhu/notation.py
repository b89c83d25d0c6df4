"""Moves and positions as text, for people. Runs on the host and compiles nothing."""

import re
from collections.abc import Iterable
from functools import cache
from typing import SupportsIndex

import jax
import numpy as np

from jaxmarl_envs.doudizhu.cards import (
    HAND_SIZES,
    N_RANKS,
    RANKS,
    SEATS,
    format_cards,
    half_width,
    parse_cards,
    require_in_deck,
)
from jaxmarl_envs.doudizhu.game import HISTORY_TURNS, Position
from jaxmarl_envs.doudizhu.moves import N_MOVES, PASS, Kind, history_table
from jaxmarl_envs.errors import InputError, located

PASSES = ("pass", "p", "不出", "不要", "要不起", "过", "过牌", "過", "過牌")


def parse_move(text: str) -> int:
    """The move made of these cards. No cards, or a word such as `pass`, is PASS."""
    move = _parse_past_move(text)
    if move >= N_MOVES:
        raise InputError(
            f"{format_move(move)} is not a move here, though DouZero's engine allows it. Choose "
            "kickers without both jokers, four alike, or a trio next to the chain."
        )
    return move


def format_move(move: SupportsIndex) -> str:
    """A move's cards, lowest first. A pass is the empty string."""
    cards = history_table().cards
    if not 0 <= int(move) < len(cards):
        raise InputError(f"There is no move {move}. Moves run from 0 to {N_MOVES - 1}.")
    return format_cards(cards[int(move)])


def list_legal_moves(hand: str, to_beat: str = "") -> list[str]:
    """What `hand` may play on the move `to_beat`, or lead if there is none. "" is a pass."""
    cards, rival, table = parse_cards(hand), _parse_past_move(to_beat), history_table()
    if not 1 <= cards.sum() <= HAND_SIZES.max():
        raise InputError(f"A hand has 1 to 20 cards, but {hand!r} has {cards.sum()}.")
    require_in_deck(cards + table.cards[rival], "the hand and the move to beat")
    legal = table.answers[table.body[rival]][table.body] & (table.cards <= cards).all(axis=1)
    return [format_move(move) for move in np.flatnonzero(legal[:N_MOVES])]


def parse_legal_move(position: Position, text: str) -> int:
    """The move that a person typed, or an InputError that says why it cannot be played."""
    move = parse_move(text)
    position = jax.device_get(position)
    if not position.cards_left.all():
        raise InputError("The game is over, so no move can be played.")
    hand, needed = np.asarray(position.hand), history_table().cards[move]
    if (needed > hand).any():
        rank = int(np.argmax(needed > hand))
        raise InputError(
            f"{format_move(move)} needs {needed[rank]} of the card {RANKS[rank]}, "
            f"but the hand {format_cards(hand)} has {hand[rank] or 'none'}."
        )
    _require_answer(move, position.history.tolist())
    return move


def parse_position(hand: str, history: Iterable[str] = ()) -> Position:
    """The position of the player to move, who now holds `hand`.

    `history` is every move so far, passes included, starting with the landlord's first. It may
    hold any move that DouZero's engine allows.
    """
    if (isinstance(history, str) and history) or not isinstance(history, Iterable):
        raise InputError(f"history must list the moves, as in ['33', '', 'KK'], not {history!r}.")
    cards = parse_cards(hand)
    played = np.zeros((3, N_RANKS), np.int8)
    moves = [PASS] * HISTORY_TURNS
    for turn, text in enumerate(history):
        with located(f"Move {turn + 1} of the history"):
            moves.append(_parse_past_move(text))
            if not _outranks_in_douzero(moves[-1], moves[-2] or moves[-3]):
                _require_answer(moves[-1], moves[:-1])
            played[turn % 3] += history_table().cards[moves[-1]]
            require_in_deck(played.sum(axis=0), "the moves so far")
            _require_cards_left(played, turn % 3)

    turns = len(moves) - HISTORY_TURNS
    seat = turns % 3
    require_in_deck(cards + played.sum(axis=0), "the hand and the history")
    left = HAND_SIZES[seat] - played[seat].sum()
    if cards.sum() != left:
        raise InputError(
            f"After {turns} moves it is the turn of {SEATS[seat]}, who holds {left} cards, but the "
            f"hand {hand!r} has {cards.sum()}. Give the cards still held, and list every pass."
        )
    bombs = np.count_nonzero(history_table().kind[moves] >= Kind.BOMB)
    recent = np.array(moves[-HISTORY_TURNS:], np.int16)
    return Position(*jax.device_put((cards, played, recent, np.int8(bombs), np.int8(seat))))


def split_turns(turns: str | Iterable[str], name: str) -> list[str]:
    """A list of them. Text is cut at its spaces, unless it has commas or the like to cut at."""
    if not isinstance(turns, Iterable):
        raise InputError(f"{name} must be text or a list, not {turns!r}.")
    if not isinstance(turns, str):
        return list(turns)
    parts = [part.strip() for part in re.split(r"[,;|/、]", half_width(turns))]
    if len(parts) > 1 and "" in parts:
        raise InputError(
            f"Turn {parts.index('') + 1} of the {name} is empty. Write pass for a pass."
        )
    return parts if len(parts) > 1 else parts[0].split()


def _parse_past_move(text: str) -> int:
    """Also one that only DouZero's engine allows."""
    if isinstance(text, str) and half_width(text).strip().lower() in PASSES:
        return PASS
    cards = parse_cards(text)
    move = _moves_by_cards().get(cards.tobytes())
    if move is None:
        raise InputError(
            f"{format_cards(cards)} is not a move. Play a single, pair, trio, bomb or rocket; "
            "a chain up to A of 5+ singles, 3+ pairs or 2+ trios; trios with a single or a pair "
            "each; or four alike with two singles or two pairs. Kickers cannot include the body's "
            "ranks."
        )
    return move


def _outranks_in_douzero(move: int, to_beat: int) -> bool:
    """It ranks planes by their highest trio, and lets four trios in a row answer as a plane."""
    table = history_table()
    cards, rival = table.cards[move], table.cards[to_beat]
    return bool(
        table.kind[to_beat] == Kind.PLANE_WITH_SINGLES
        and table.kind[move] in (Kind.PLANE_WITH_SINGLES, Kind.CHAIN_OF_TRIOS)
        and cards.sum() == rival.sum()
        and np.flatnonzero(cards == 3)[-1] > np.flatnonzero(rival == 3)[-1]
    )


def _require_answer(move: int, earlier: list[int]) -> None:
    table, to_beat = history_table(), earlier[-1] or earlier[-2]
    if table.answers[table.body[to_beat], table.body[move]]:
        return
    if to_beat == PASS:
        raise InputError("The leader cannot pass. Play at least one card.")
    kind = Kind(table.kind[to_beat])
    name = kind.name.lower().replace("_", " ")
    options = {
        Kind.ROCKET: "Nothing beats the rocket, so pass.",
        Kind.BOMB: "Play a higher bomb or the rocket, or pass.",
    }.get(kind, f"Play a higher {name} of as many cards, a bomb or the rocket, or pass.")
    raise InputError(f"{format_move(move)} does not beat {format_move(to_beat)}. {options}")


def _require_cards_left(played: np.ndarray, seat: int) -> None:
    if played[seat].sum() >= HAND_SIZES[seat]:
        raise InputError(
            f"{SEATS[seat]} was dealt {HAND_SIZES[seat]} cards and has now played "
            f"{played[seat].sum()}, so the game cannot go on. Give the moves of a game in progress."
        )


@cache
def _moves_by_cards() -> dict[bytes, int]:
    """Of two readings of the same cards, the legal one counts, or else the one of higher rank."""
    cards = history_table().cards
    return {cards[move].tobytes(): move for move in (*range(N_MOVES, len(cards)), *range(N_MOVES))}
