"""What a player sees, in the order of the Hanabi Learning Environment (Bard et al. 2020)."""

from collections import OrderedDict
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.core import Symmetry
from jaxmarl_envs.hanabi import cards
from jaxmarl_envs.hanabi.cards import RANKS
from jaxmarl_envs.hanabi.rules import Rules, Table

# Each is an array, or a list with one for each seat. JAX would sort a plain dict by its names.
_Parts = OrderedDict[str, Any]


def observe(rules: Rules, table: Table, with_beliefs: bool) -> tuple[Array, Array]:
    """Everyone's observation, [P, features], and the mover's with its own cards after it.

    They are bytes, or else floats in which each card's possible kinds are weighted as in jaxmarl.
    """
    dtype = jnp.float32 if with_beliefs else jnp.uint8

    def as_rows(parts: Any) -> Any:
        parts = _stored(jax.tree.map(lambda x: x.astype(dtype), parts))
        return _stored(jax.tree.map(jnp.ravel, parts))

    parts = as_rows(_parts(rules, table, with_beliefs))
    views = [_view(parts, viewer) for viewer in range(rules.players)]
    obs = _stored(jnp.concatenate(jax.tree.leaves(views)))
    obs = _stored(obs.reshape(rules.players, -1))
    return obs, jnp.concatenate(as_rows([obs[table.mover], _own_hand(rules, table)]))


@cache
def sections(rules: Rules) -> dict[str, np.ndarray]:
    """The places of an observation's parts, in their shapes. Seats count from the viewer's.

    The last, `own_hand`, is in the global state alone.
    """

    def first_state(hands: Array) -> _Parts:
        table = rules.start(hands)
        parts = _view(_parts(rules, table, False), 0) | {"own_hand": _own_hand(rules, table)}
        return OrderedDict((name, jnp.asarray(part)) for name, part in parts.items())

    hands = jax.ShapeDtypeStruct((rules.players, rules.hand_size), jnp.int32)
    places, start = {}, 0
    for name, part in jax.eval_shape(first_state, hands).items():
        places[name] = start + np.arange(part.size).reshape(part.shape)
        start += part.size
    return places


def observation_size(rules: Rules) -> int:
    return int(sections(rules)["own_hand"].min())


def recolouring(rules: Rules, order: Array) -> Symmetry:
    """The view whose colour c is the game's colour `order[c]`."""
    places, colours = sections(rules), rules.colours
    of_kinds = places["hands"], places["piles"], places["card"], places["knowledge"]
    of_colours = places["told"], places["knowledge"][..., rules.kinds :]
    entries = [x[..., : rules.kinds].reshape(-1, colours, RANKS) for x in of_kinds]
    entries += [x[..., :colours].reshape(-1, colours, 1) for x in of_colours]
    entries += [places["discards"].reshape(1, colours, -1)]
    by_colour = np.hstack([x.swapaxes(0, 1).reshape(colours, -1) for x in entries])
    hints = 2 * rules.hand_size + np.arange((rules.players - 1) * colours).reshape(-1, colours).T

    def reordered(size: int, by_colour: np.ndarray) -> Array:
        return jnp.arange(size).at[by_colour].set(jnp.asarray(by_colour)[order])

    return Symmetry(
        reordered(observation_size(rules), by_colour), reordered(rules.n_actions, hints)
    )


def _parts(rules: Rules, table: Table, with_beliefs: bool) -> _Parts:
    move, kinds = table.last_move, rules.kinds
    kind, copy = np.argwhere(rules.copies[:, None] > np.arange(3)).astype(np.int32).T
    first, second, third = table.discards
    marks = [_marks(rules, *of_hand) for of_hand in zip(table.possible, table.told, strict=True)]
    return OrderedDict(
        hands=[cards.members(hand, kinds) for hand in table.hands],
        short_hands=list(table.hands[:, -1] == 0),
        deck=np.arange(rules.n_draws) < _stored(cards.count(table.deck)),
        piles=cards.members(table.played & ~cards.rank_below(table.played), kinds),
        tokens=np.arange(rules.tokens) < table.tokens,
        lives=np.arange(rules.lives) < table.lives,
        discards=jnp.where(copy == 0, first, jnp.where(copy == 1, second, third)) >> kind & 1,
        actor=list(cards.members(move.actor, rules.players)),
        kind=cards.members(move.kind, 4),
        target=list(cards.members(move.target, rules.players)),
        told=cards.members(move.told, rules.colours + RANKS),
        touched=cards.members(move.touched, rules.hand_size),
        place=cards.members(move.place, rules.hand_size),
        card=cards.members(move.card, kinds),
        gains=cards.members(move.gains, 2),
        knowledge=_beliefs(rules, table, marks) if with_beliefs else marks,
    )


def _view(parts: _Parts, viewer: int) -> _Parts:
    view = OrderedDict(
        (name, x[viewer:] + x[:viewer] if isinstance(x, list) else x) for name, x in parts.items()
    )
    return view | {"hands": view["hands"][1:]}


def _own_hand(rules: Rules, table: Table) -> Array:
    """The mover's, [H, kinds]."""
    return cards.members(table.hands[table.mover], rules.kinds)


def _marks(rules: Rules, possible: Array, told: Array) -> Array:
    """[H, kinds + hints]: what each card of a hand may be, and what was told of it."""
    is_kind, bit = _knowledge_entries(rules)
    return jnp.where(is_kind, possible[:, None], told[:, None]) >> bit & 1


def _beliefs(rules: Rules, table: Table, marks: list[Array]) -> list[Array]:
    """`marks`, with each possible kind's share of the copies neither played nor discarded."""
    is_kind, bit = _knowledge_entries(rules)
    spent = _stored(cards.with_card(table.discards, table.played))
    left = rules.copies[bit] - sum(each >> bit & 1 for each in spent)
    left = _stored(jnp.float32(jnp.where(is_kind, left, 1)))
    whole_deck = cards.as_set(jnp.arange(3)[:, None] < rules.copies)
    totals = cards.count(whole_deck, table.possible) - cards.count(spent, table.possible)
    totals = _stored(jnp.float32(jnp.maximum(totals, 1)))
    return [
        jnp.where(marked > 0, left / jnp.where(is_kind, total[:, None], 1), 0)
        for marked, total in zip(marks, totals, strict=True)
    ]


def _knowledge_entries(rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """For each of a card's: whether it is of a kind or else of a hint, and which of those."""
    entry = np.arange(rules.kinds + rules.colours + RANKS, dtype=np.int32)
    is_kind = entry < rules.kinds
    return is_kind, np.where(is_kind, entry, entry - rules.kinds)


def _stored(arrays: Any) -> Any:
    """Keeps a CPU from fusing them with their readers, so that joining the parts is a plain copy.

    Fused with a reshape or a join, each entry would work out where it comes from.
    """
    return jax.lax.platform_dependent(arrays, cpu=jax.lax.optimization_barrier, default=lambda x: x)
