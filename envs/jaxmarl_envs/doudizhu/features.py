"""The network inputs of DouZero (Zha et al. 2021, arXiv 2106.06135), bit for bit.

All are int8 zeros and ones, and all allow leading batch axes.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_envs.doudizhu.cards import CARD_COPY, HAND_SIZES, LANDLORD
from jaxmarl_envs.doudizhu.game import Position
from jaxmarl_envs.doudizhu.moves import move_cards

MOVE_FEATURES = 54
STATE_FEATURES = (319, 430, 430)  # by seat
HISTORY_SHAPE = (5, 162)
BOMB_COUNTS = 15  # from none to all thirteen and the rocket

_DOWN, _UP = 1, 2


def card_features(counts: Array) -> Array:
    """[..., 15] to [..., 54]: for each rank but the jokers, whether it has 1, 2, 3 and 4 cards."""
    spread = jnp.concatenate([jnp.repeat(counts[..., :-2], 4, axis=-1), counts[..., -2:]], axis=-1)
    return (spread > CARD_COPY).astype(jnp.int8)


def move_features(move: ArrayLike) -> Array:
    """[..., 54]. A pass is all zeros."""
    return card_features(move_cards(move))


def history_features(position: Position) -> Array:
    """The last 15 turns, oldest first and three to a row, [..., 5, 162]."""
    return move_features(position.history).reshape(*position.history.shape[:-1], *HISTORY_SHAPE)


def state_features(position: Position, seat: int) -> Array:
    """[..., 319] for the landlord and [..., 430] for a peasant.

    In DouZero's order. The landlord has its hand, the unseen cards, the move to beat, what up and
    down have played, their cards left, and the bombs. A peasant has its hand, the unseen cards,
    what the landlord and its teammate have played, the move to beat, their last moves, their cards
    left, and the bombs.

    `seat` is `position.seat` as a Python integer, because the shape depends on it.
    """
    cards_left = position.cards_left

    def played(seat: int) -> Array:
        return card_features(position.played[..., seat, :])

    def left(seat: int) -> Array:
        return jax.nn.one_hot(cards_left[..., seat] - 1, int(HAND_SIZES[seat]), dtype=jnp.int8)

    def last_move(other: int) -> Array:
        turns_ago = (seat - other) % 3
        return move_features(position.history[..., -turns_ago])

    to_beat = move_features(position.to_beat)
    if seat == LANDLORD:
        others = [to_beat, played(_UP), played(_DOWN), left(_UP), left(_DOWN)]
    else:
        pair = (LANDLORD, _DOWN + _UP - seat)
        others = [*map(played, pair), to_beat, *map(last_move, pair), *map(left, pair)]
    bombs = jax.nn.one_hot(position.bombs, BOMB_COUNTS, dtype=jnp.int8)
    parts = [card_features(position.hand), card_features(position.unseen), *others, bombs]
    return jnp.concatenate(parts, axis=-1)
