"""Sets of cards as the bits of an int32, which has bit 5 colour + rank for each kind of card.

One card is a set of one, and no card is 0. Where copies count, there are three sets, [3, ...]: the
kinds with at least one, two and three.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

RANKS = 5
COPIES = np.array([3, 2, 2, 2, 1])  # of each rank in a colour
RED = 0b11111  # the first colour's cards
ONES = sum(1 << RANKS * colour for colour in range(5))
FIVES = ONES << RANKS - 1


def members(sets: Array, size: int) -> Array:
    """[..., size] of 0 and 1."""
    return sets[..., None] >> np.arange(size, dtype=np.int32) & 1


def as_set(is_member: Array) -> Array:
    """The inverse of `members`."""
    bits = 1 << np.arange(is_member.shape[-1], dtype=np.int32)
    return jnp.where(is_member, bits, 0).sum(axis=-1, dtype=jnp.int32)


def count(copies: Array, among: Array | int = -1) -> Array:
    """How many of `copies`, [3, ...], are of the kinds in `among`."""
    first, second, third = (jax.lax.population_count(each & among) for each in copies)
    return first + second + third


def with_card(copies: Array, cards: Array) -> Array:
    """`copies`, [3, ...], and one more of each kind in `cards`."""
    first, second, third = copies
    return jnp.stack([first | cards, second | first & cards, third | second & cards])


def without_card(copies: Array, cards: Array) -> Array:
    first, second, third = copies
    return jnp.stack([first & ~cards | second, second & ~cards | third, third & ~cards])


def nth_card(copies: Array, n: Array) -> Array:
    """In the order of their kinds, from 0. It bisects."""
    card = jnp.int32(1)
    for stride in (16, 8, 4, 2, 1):
        card = jnp.where(count(copies, (card << stride) - 1) <= n, card << stride, card)
    return card


def rank_above(cards: Array) -> Array:
    return (cards & ~FIVES) << 1


def rank_below(cards: Array) -> Array:
    return (cards & ~ONES) >> 1


def playable(played: Array) -> Array:
    """The next card of each pile."""
    return (ONES | rank_above(played)) & ~played
