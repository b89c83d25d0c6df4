"""Baseline players, and whole games between any players, all on the device."""

from collections.abc import Sequence
from typing import Protocol

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_envs.doudizhu.cards import LANDLORD, N_RANKS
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
    """Sheds its low cards first, without counting cards or looking ahead. Deterministic.

    It bombs only when nothing else answers, and never its teammate.
    """

    def merit(game: Array, move: Array) -> Array:
        return jax.vmap(_merit)(jax.tree.map(lambda field: field[game], positions), move)

    return best_moves(jax.vmap(legal_moves)(positions), merit)


def _merit(position: Position, move: Array) -> Array:
    """Low bodies first; a point for each rank used up, and one off for each rank broken up."""
    cards = move_cards(move)
    kept = position.hand - cards
    tidiness = jnp.where(cards > 0, jnp.where(kept == 0, 1.0, -1.0), 0.0).sum()
    highest = jnp.where(cards > 0, jnp.arange(N_RANKS), 0).max()  # settles ties for low kickers
    merit = tidiness - jnp.asarray(move_table().rank)[move] - highest / N_RANKS

    rival = (position.seat - jnp.where(position.history[-1] == PASS, 2, 1)) % 3
    on_teammate = (position.seat != LANDLORD) & (rival != LANDLORD)
    # Steps of 100 outweigh any merit: going out, a plain move, a bomb, a pass, a wasted bomb.
    tier = jnp.select(
        [~kept.any(), move == PASS, is_bomb(move) & on_teammate, is_bomb(move)], [1, -2, -3, -1]
    )
    return 100 * tier + merit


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
