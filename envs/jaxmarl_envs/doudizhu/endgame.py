"""Wins that no placing of the unseen cards can stop."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.doudizhu.cards import HAND_SIZES
from jaxmarl_envs.doudizhu.game import Position, is_legal
from jaxmarl_envs.doudizhu.legal import legal_moves
from jaxmarl_envs.doudizhu.moves import PASS, is_bomb, move_cards
from jaxmarl_envs.doudizhu.shape import Masks, higher_bodies, move_shape

_MOST_STEPS = 512  # so a long run of moves can be missed


class _Search(NamedTuple):
    run: Array  # [21] places among the leads: those taken, then the last one tried at `depth`
    depth: Array  # [] moves taken, or -1 once all have been tried
    hand: Array  # [15] after them
    has_won: Array  # [] bool
    steps: Array  # []


def certain_win(position: Position) -> Array:
    """The first of a run of moves that empties the hand, or PASS if none is found. []

    No unseen cards beat any move but the last. The search is depth first, and gives up after
    _MOST_STEPS.
    """
    leads, is_lead = legal_moves(position._replace(history=0 * position.history)).padded()
    cards, indices = move_cards(leads), jnp.arange(len(leads))
    is_safe = is_lead & ~_can_be_beaten(position, leads)
    answers = is_lead & jax.vmap(is_legal, (None, 0))(position, leads)

    def step(search: _Search) -> _Search:
        run, depth, hand, _, steps = search
        fits = (cards <= hand).all(axis=1) & jnp.where(depth == 0, answers, is_lead)
        goes_out = fits & (cards == hand).all(axis=1)
        # Late moves are long, so they come first. Past the first, their order does not matter.
        untried = jnp.where(fits & is_safe & (indices < run[depth]), indices, -1).max()
        taken = jnp.where(goes_out.any(), goes_out.argmax(), untried)
        deeper = run.at[depth].set(taken).at[depth + 1].set(jnp.where(depth, taken + 1, len(leads)))
        forwards = deeper, depth + 1, hand - cards[taken]
        back = run, depth - 1, hand + cards[run[depth - 1]]
        run, depth, hand = jax.tree.map(lambda *both: jnp.where(taken >= 0, *both), forwards, back)
        return _Search(run, depth, hand, goes_out.any(), steps + 1)

    def goes_on(search: _Search) -> Array:
        return ~search.has_won & (search.depth >= 0) & (search.steps < _MOST_STEPS)

    run = jnp.full(HAND_SIZES.max() + 1, len(leads))
    first = _Search(run, jnp.int32(0), position.hand, jnp.bool_(False), jnp.int32(0))
    end = jax.lax.while_loop(goes_on, step, first)
    return jnp.where(end.has_won, leads[end.run[0]], PASS)


def _can_be_beaten(position: Position, moves: Array) -> Array:
    """By either other hand, [moves] bool. It assumes that any body would find its kickers."""
    unseen, shapes, room = Masks.of(position.unseen), move_shape(moves), position.longest_other_hand
    in_kind = (higher_bodies(shapes, unseen) > 0) & (room >= shapes.cards.size)
    by_bomb = (unseen.four != 0) & (room >= 4) & ~is_bomb(moves)
    return in_kind | by_bomb | unseen.has_rocket & (room >= 2)
