"""The inputs that DouZero lacks. N counts positions, or moves.

Each is built as fields of bits in a few integers, and spread into floats only at the end.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import optimization_barrier

from jaxmarl_envs.doudizhu import PASS, Position
from jaxmarl_envs.doudizhu.auction import Bid, Contract
from jaxmarl_envs.doudizhu.cards import LANDLORD, N_RANKS, TWO
from jaxmarl_envs.doudizhu.game import HISTORY_TURNS
from jaxmarl_envs.doudizhu.moves import Kind
from jaxmarl_envs.doudizhu.shape import (
    Masks,
    MoveShape,
    chain_covers,
    higher_bodies,
    move_shape,
    plays_needed,
)

_WORD = 32


class Field(NamedTuple):
    bits: Array  # [N] integers
    width: int


class MoveContext(NamedTuple):
    """What all the moves of one position are judged against. Each array is [N] int32."""

    hand: Masks
    unseen: Masks
    plays: Array  # that the hand needs
    longest_hand: Array  # of the other two

    @classmethod
    def of(cls, positions: Position) -> "MoveContext":
        hand = Masks.of(positions.hand)
        return cls(
            hand,
            Masks.of(positions.unseen),
            plays_needed(hand),
            positions.longest_other_hand.astype(jnp.int32),
        )


def relative_state(positions: Position) -> list[Field]:
    """A position from the mover's side, so that it means the same in every seat."""
    seat, history = positions.seat.astype(jnp.int32), positions.history.astype(jnp.int32)
    owner = jnp.where(history[:, -1] != PASS, 2, history[:, -2] != PASS)
    fields = [
        *card_fields(Masks.of(positions.hand)),
        *card_fields(Masks.of(positions.unseen)),
        one_hot(3 * seat + owner, 9),
        thermometer(positions.bombs, 4),
    ]
    for ahead in (1, 2):
        is_theirs = np.arange(3) == (seat[:, None] + ahead) % 3
        played = jnp.where(is_theirs[..., None], positions.played, 0).sum(axis=1, dtype=jnp.int8)
        last = move_shape(history[:, ahead - 3])
        fields += [
            *card_fields(Masks.of(played)),
            *_body_fields(last),
            thermometer((is_theirs * positions.cards_left).sum(axis=1) - 1, 19),
            *_passed_on(seat, history, ahead),
        ]
    return fields


def contract_fields(positions: Position, contracts: Contract | None) -> list[Field]:
    """The kitty's cards that the landlord is known to hold, and each seat's bids."""
    no_bids = 0 * positions.hand, 0 * positions.cards_left
    kitty, said = no_bids if contracts is None else (contracts.kitty, contracts.said)
    held = Masks.of(kitty - positions.played[:, LANDLORD])
    return [*card_fields(held)[:2], *(Field(of_seat, len(Bid)) for of_seat in said.T)]


def move_fields(context: MoveContext, moves: Array, kept_cards: bool) -> list[Field]:
    """Each move, the shape of the hand that it leaves, and whether it can be beaten."""
    # XLA vectorises the arithmetic only if no table lookup is fused into it.
    move, context = optimization_barrier((move_shape(moves), context))
    unseen = context.unseen
    kept = context.hand.without(move.cards)
    plays = plays_needed(kept)
    answers = jnp.minimum(higher_bodies(move, unseen), 4)
    answers = jnp.where(context.longest_hand >= move.cards.size, answers, 0)
    plays, answers = optimization_barrier((plays, answers))
    is_played = move.kind != Kind.PASS
    return [
        *card_fields(kept if kept_cards else move.cards),
        *_body_fields(move),
        *shape_fields(kept, unseen, plays),
        thermometer(kept.size, 16),
        thermometer(plays - context.plays + 1, 4),
        one_hot(answers + 5 * (unseen.bombs > 0), 10, where=is_played),
        one_hot(jnp.minimum(plays, 4) + 5 * (answers > 0), 10, where=is_played),
    ]


def shape_fields(cards: Masks, unseen: Masks, plays: Array) -> list[Field]:
    """Its chains, leftovers, top cards and bombs. `plays` is `plays_needed(cards)`."""
    covers = chain_covers(cards)
    loose = cards.one & ~cards.two & ~covers[0]
    return [
        *(Field(cover, TWO) for cover in covers),
        thermometer(plays, 10),
        thermometer(jax.lax.population_count(loose), 7),
        thermometer(_at_or_above(cards.one, unseen.one), 4),
        thermometer(_at_or_above(cards.two, unseen.two), 4),
        thermometer(cards.bombs, 3),
    ]


def card_fields(cards: Masks) -> list[Field]:
    """54 bits. Only the first mask can hold a joker."""
    return [Field(cards.one, N_RANKS), *(Field(mask, N_RANKS - 2) for mask in cards[1:])]


def one_hot(number: Array, width: int, where: Array | bool = True) -> Field:
    return Field(jnp.where(where, 1 << number.astype(jnp.int32), 0), width)


def thermometer(number: Array, width: int) -> Field:
    """The lowest `number` bits."""
    return Field((1 << jnp.clip(number.astype(jnp.int32), 0, width)) - 1, width)


def as_floats(fields: Sequence[Field]) -> Array:
    """All their bits, then zeros up to a multiple of 32: [N, bits] float32."""
    words = [jnp.uint32(0)] * -(-sum(field.width for field in fields) // _WORD)
    offset = 0
    for bits, width in fields:
        word, shift = divmod(offset, _WORD)
        words[word] |= bits.astype(jnp.uint32) << shift
        if shift + width > _WORD:
            words[word + 1] |= bits.astype(jnp.uint32) >> (_WORD - shift)
        offset += width
    # Left to fuse these steps, XLA works out a word again for each bit, and does not vectorise.
    packed = optimization_barrier(jnp.stack(optimization_barrier(words), axis=1))
    spread = optimization_barrier(jnp.repeat(packed, _WORD, axis=1))
    bit = np.tile(1 << np.arange(_WORD, dtype=np.uint32), len(words))
    return (spread & bit != 0).astype(jnp.float32)


def _body_fields(move: MoveShape) -> list[Field]:
    return [one_hot(move.kind, len(Kind)), thermometer(move.rank, N_RANKS - 1)]


def _passed_on(seat: Array, history: Array, ahead: int) -> list[Field]:
    """The lowest single and pair of an enemy's that a seat let go, in its last turns."""
    turns = np.arange(HISTORY_TURNS - 3 + ahead, 1, -3)
    last, before = history[:, turns - 1], history[:, turns - 2]
    passer = (seat[:, None] + ahead) % 3
    owner = (passer + jnp.where(last == PASS, 1, 2)) % 3
    is_enemy = (passer == LANDLORD) | (owner == LANDLORD)
    let_go = jnp.where(
        (history[:, turns] == PASS) & is_enemy, jnp.where(last == PASS, before, last), PASS
    )
    fields = []
    for first, ranks in ((1, N_RANKS), (1 + N_RANKS, N_RANKS - 2)):  # in the table of moves
        rank = jnp.where(let_go >= first, let_go - first, ranks).min(axis=1)
        fields.append(thermometer(ranks - rank, ranks))
    return fields


def _at_or_above(ours: Array, theirs: Array) -> Array:
    """How many of the ranks `ours` no rank of `theirs` beats."""
    highest = jnp.maximum(_WORD - 1 - jax.lax.clz(theirs), 0)
    return jax.lax.population_count(ours >> highest)
