"""What a player sees, in the order of the Hanabi Learning Environment (Bard et al. 2020).

Every entry is one bit of one of the table's few dozen numbers, so all players' observations are a
single look-up by a constant table.
"""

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

_WORD = 32
_DECK_BITS = 20  # in each of its two words


def observe(rules: Rules, table: Table, with_beliefs: bool) -> tuple[Array, Array]:
    """Everyone's observation, [P, features], and the mover's with its own cards after it.

    They are bytes, or else floats in which each card's possible kinds are weighted as in jaxmarl.
    """
    words = [x.ravel() for _, x in sorted(_words(table).items())]
    word, bit = np.divmod(_sources(rules), _WORD)
    is_belief = np.zeros(word.shape, bool)
    if with_beliefs:  # each is a whole word
        beliefs, places = _beliefs(rules, table), sections(rules)["knowledge"][..., : rules.kinds]
        numbered = sum(map(len, words)) + np.arange(beliefs.size).reshape(beliefs.shape)
        word[:, places] = [np.roll(numbered, -viewer, axis=0) for viewer in range(rules.players)]
        is_belief[:, places] = True
        words.append(jax.lax.bitcast_convert_type(beliefs.ravel(), jnp.int32))

    def look_up(word: Any, bit: Any, is_belief: np.ndarray) -> Array:
        found = jnp.concatenate(words).at[word].get(mode="promise_in_bounds")
        if not with_beliefs:
            return (found >> bit & 1).astype(jnp.uint8)
        belief = jax.lax.bitcast_convert_type(found, jnp.float32)
        return jnp.where(is_belief, belief, found >> bit & 1)

    # With one index for all games, XLA would put the games last, and then transpose slowly.
    zero, size = jnp.minimum(table.mover, 0), observation_size(rules)
    obs = look_up(word[:, :size] + zero, bit[:, :size], is_belief[:, :size])
    state = look_up(jnp.asarray(word)[table.mover], jnp.asarray(bit)[table.mover], is_belief[0])
    return jax.lax.optimization_barrier(obs), state  # lest each reader look it up again


@cache
def sections(rules: Rules) -> dict[str, np.ndarray]:
    """The places of an observation's parts, in their shapes. Seats count from the viewer's.

    The last, `own_hand`, is in the global state alone.
    """
    places, start = {}, 0
    for name, part in _arrange(rules, _numbered_bits(rules), viewer=0).items():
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


def _beliefs(rules: Rules, table: Table) -> Array:
    """[P, H, kinds]: each possible kind's share of the copies neither played nor discarded."""
    spent = cards.members(cards.with_card(table.discards, table.played), rules.kinds).sum(axis=0)
    weights = cards.members(table.possible, rules.kinds) * (rules.copies - spent)
    return jnp.float32(weights / jnp.maximum(weights.sum(axis=-1, keepdims=True), 1))


def _words(table: Table) -> dict[str, Array]:
    def unary(number: Array) -> Array:
        return (1 << number) - 1

    in_deck = cards.count(table.deck) - np.array([0, _DECK_BITS], np.int32)
    return {
        "hands": table.hands,
        "short_hands": cards.as_set(table.hands[:, -1] == 0),
        "deck": unary(in_deck.clip(0, _DECK_BITS)),
        "piles": table.played & ~cards.rank_below(table.played),
        "tokens": unary(table.tokens),
        "lives": unary(table.lives),
        "discards": table.discards,
        "possible": table.possible,
        "told_of_each": table.told,
        **table.last_move._asdict(),
    }


def _arrange(rules: Rules, bits: dict[str, np.ndarray], viewer: int) -> dict[str, np.ndarray]:
    """The parts of an observation, from the `bits` of each of `_words`, [..., 32]."""

    def by_seat(x: np.ndarray) -> np.ndarray:
        return np.roll(x[: rules.players], -viewer, axis=0)

    kinds, hints = rules.kinds, rules.colours + RANKS
    kind, copy = np.nonzero(rules.copies[:, None] > np.arange(3))
    knowledge = bits["possible"][..., :kinds], bits["told_of_each"][..., :hints]
    return {
        "hands": by_seat(bits["hands"])[1:, :, :kinds],
        "short_hands": by_seat(bits["short_hands"]),
        "deck": bits["deck"][:, :_DECK_BITS].ravel()[: rules.n_draws],
        "piles": bits["piles"][:kinds],
        "tokens": bits["tokens"][: rules.tokens],
        "lives": bits["lives"][: rules.lives],
        "discards": bits["discards"][copy, kind],
        "actor": by_seat(bits["actor"]),
        "kind": bits["kind"][:4],
        "target": by_seat(bits["target"]),
        "told": bits["told"][:hints],
        "touched": bits["touched"][: rules.hand_size],
        "place": bits["place"][: rules.hand_size],
        "card": bits["card"][:kinds],
        "gains": bits["gains"][:2],
        "knowledge": by_seat(np.concatenate(knowledge, axis=-1)),
        "own_hand": bits["hands"][viewer, :, :kinds],
    }


@cache
def _numbered_bits(rules: Rules) -> dict[str, np.ndarray]:
    hands = jax.ShapeDtypeStruct((rules.players, rules.hand_size), jnp.int32)
    shapes = jax.eval_shape(lambda hands: _words(rules.start(hands)), hands)
    bits, start = {}, 0
    for name, words in sorted(shapes.items()):
        bits[name] = start + np.arange(words.size * _WORD, dtype=np.int32).reshape(*words.shape, -1)
        start += bits[name].size
    return bits


@cache
def _sources(rules: Rules) -> np.ndarray:
    """Which of the bits of all `_words` each entry of `sections` shows, [P, entries]."""
    views = [_arrange(rules, _numbered_bits(rules), viewer) for viewer in range(rules.players)]
    return np.stack([np.concatenate([part.ravel() for part in view.values()]) for view in views])
