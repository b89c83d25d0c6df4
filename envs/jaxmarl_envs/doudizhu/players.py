"""Baseline players, and whole games between any players, all on the device."""

from collections.abc import Sequence
from typing import Protocol

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_envs.doudizhu.game import Position, State, start, step
from jaxmarl_envs.doudizhu.legal import LegalMoves, legal_moves
from jaxmarl_envs.doudizhu.moves import PASS, is_bomb, move_cards, move_table
from jaxmarl_envs.doudizhu.packing import best_moves
from jaxmarl_envs.errors import InputError


class Player(Protocol):
    """Chooses moves [B] in `positions`, [B, ...], with a key for each, [B].

    All are turns of `seat`, a Python integer, or finished games, where the move is ignored.
    """

    def __call__(self, positions: Position, keys: Array, seat: int, /) -> Array: ...


def random_player(positions: Position, keys: Array, seat: int) -> Array:
    """Picks uniformly among the legal moves."""
    legal = jax.vmap(legal_moves)(positions)
    # With at most 519 moves, the remainder's bias is about one in ten million.
    draws = jax.vmap(lambda key: jax.random.bits(key, (), jnp.uint32))(keys)
    return jax.vmap(LegalMoves.nth)(
        legal, (draws % legal.count.astype(jnp.uint32)).astype(jnp.int32)
    )


def rule_player(positions: Position, keys: Array, seat: int) -> Array:
    """Sheds its low cards first, without counting cards or looking ahead. Deterministic."""

    def merit(game: Array, move: Array) -> Array:
        return jax.vmap(_merit)(jax.tree.map(lambda field: field[game], positions), move)

    return best_moves(jax.vmap(legal_moves)(positions), merit)


def _merit(position: Position, move: Array) -> Array:
    cards = move_cards(move)
    kept = position.hand - cards
    rank = jnp.asarray(move_table().rank)[move]
    emptied = ((cards > 0) & (kept == 0)).sum()
    split = ((cards > 0) & (kept > 0)).sum()
    return jnp.where(move == PASS, -50.0, emptied - split - rank - 20.0 * is_bomb(move))


def play_games(players: Sequence[Player], deals: ArrayLike, keys: Array) -> State:
    """Plays `deals`, [B, 3, 15], to their ends with one player for each seat and `keys`, [B]."""
    if len(players) != 3:
        raise InputError(f"Give one player for each of the three seats, not {len(players)}.")

    def play_round(carry: tuple[State, Array]) -> tuple[State, Array]:
        states, turn = carry
        for seat, player in enumerate(players):
            turn_keys = jax.vmap(jax.random.fold_in, (0, None))(keys, turn + seat)
            states = jax.vmap(step)(states, player(states.position, turn_keys, seat))
        return states, turn + 3

    first = (jax.vmap(start)(deals), jnp.int32(0))
    return jax.lax.while_loop(lambda carry: ~carry[0].finished.all(), play_round, first)[0]
