"""`--encoder hanabi`: cards by what they are good for, and hints by the cards that they touch.

A dense layer must learn for each of 25 kinds and each place in a hand whether a card can be played.
Here that is worked out from the observation, and from nothing else. No colour has a name, so every
order of the colours gives the same play. N counts observations, and H the places in a hand.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.hanabi import cards
from jaxmarl_envs.hanabi.cards import RANKS
from jaxmarl_envs.hanabi.observation import observation_size, sections
from jaxmarl_envs.hanabi.rules import Rules

_COUNTERS = ("short_hands", "tokens", "lives")
_LAST_MOVE = ("actor", "kind", "target", "touched", "place", "gains")  # what names no colour
_LAST_DRAWS = 8  # are counted one by one
_CERTAIN = 0.99  # any doubt is at least one card of 50


class Reading(NamedTuple):
    """What follows from an observation about its cards, each by its R `_roles`."""

    own: Array  # [N, H + 1, R] the chances for the viewer's cards, and for any that it cannot see
    others: Array  # [N, cards, R] the chances for the others' cards, by what is public
    shown: Array  # [N, cards + 1, R] bool: the truth about those, and the last card put down
    piles: Array  # [N, ranks] the share that have reached each rank


def encode_cards(rules: Rules, obs: Array) -> Array:
    """Features, [N, features], of observations or of global states."""
    part, reading = partial(_part, rules, obs), read_cards(rules, obs)
    knowledge, hands = part("knowledge"), _sets(part("hands"))
    first, second = np.triu_indices(rules.hand_size, 1)
    colours_and_ranks = jnp.divmod(31 - jax.lax.clz(hands), RANKS)
    features = [
        *reading,
        *(chances[..., :2] > _CERTAIN for chances in (reading.own[:, :-1], reading.others)),
        *(x[..., first] == x[..., second] for x in colours_and_ranks),
        knowledge[..., rules.kinds : -RANKS].max(axis=-1),  # whether a colour was told
        knowledge[..., -RANKS:].max(axis=-1),
        jax.lax.population_count(_sets(knowledge[..., : rules.kinds])) / rules.kinds,
        part("deck").mean(axis=-1),
        part("deck")[:, :_LAST_DRAWS],
        part("told")[:, -RANKS:],
        *map(part, _COUNTERS + _LAST_MOVE),
    ]
    return jnp.hstack([_flat(x).astype(jnp.float32) for x in features])


def read_cards(rules: Rules, obs: Array) -> Reading:
    """In a global state, the mover's own cards are `shown` too."""
    part = partial(_part, rules, obs)
    hands, knowledge = _flat(_sets(part("hands"))), part("knowledge")
    played, undiscarded = _played(_sets(part("piles"))), _undiscarded(rules, part("discards"))
    unspent = unseen = cards.without_card(undiscarded, played)
    seen = jnp.zeros_like(unspent)
    for card in hands.T:
        seen, unseen = cards.with_card(seen, card), cards.without_card(unseen, card)
    was_hinted = _flat(knowledge[:, 1:, :, rules.kinds :].max(axis=-1)) > 0
    hinted = jnp.bitwise_or.reduce(jnp.where(was_hinted, hands, 0), axis=1)
    roles = _roles(played, undiscarded, hinted, seen_twice=seen[1])

    shown = [hands, _sets(part("card"))[:, None]]
    if obs.shape[-1] > observation_size(rules):
        shown.append(_sets(part("own_hand")))
    possible = _sets(knowledge[..., : rules.kinds])
    with_any_card = jnp.pad(possible[:, 0], ((0, 0), (0, 1)), constant_values=rules.all_kinds)
    return Reading(
        own=_chances(with_any_card, unseen, roles),
        others=_chances(_flat(possible[:, 1:]), unspent, roles),
        shown=jnp.hstack(shown)[..., None] & roles[:, None] != 0,
        piles=jax.lax.population_count(played[:, None] & roles[:, -RANKS:]) / rules.colours,
    )


class HintsByCard(NamedTuple):
    """A last layer has an output for each discard and play, and two for each card of the others.

    A hint of a colour, or of a rank, gets the mean of that output over the cards that it touches.
    """

    rules: Rules
    obs: Array  # [N, features]

    @property
    def n_outputs(self) -> int:
        return 2 * self.rules.n_dealt

    def to_actions(self, outputs: Array) -> Array:
        """[N, n_outputs] to [N, actions]."""
        rules, hands = self.rules, _sets(_part(self.rules, self.obs, "hands"))

        def of_hints(by_card: Array, named: np.ndarray) -> Array:
            touches = hands[..., None] & named != 0
            total = jnp.where(touches, by_card.reshape(*hands.shape, 1), 0).sum(axis=2)
            return _flat(total / jnp.maximum(touches.sum(axis=2), 1))

        of_own, of_others = jnp.split(outputs, [2 * rules.hand_size], axis=1)
        named = cards.RED << RANKS * np.arange(rules.colours), cards.ONES << np.arange(RANKS)
        return jnp.hstack([of_own, *map(of_hints, jnp.split(of_others, 2, axis=1), named)])


def _part(rules: Rules, obs: Array, name: str) -> Array:
    places = sections(rules)[name]
    return obs[:, places.min() : places.max() + 1].reshape(-1, *places.shape)


def _sets(by_kind: Array) -> Array:
    """From bits or from beliefs, [..., kinds]."""
    return cards.as_set(by_kind > 0)


def _flat(x: Array) -> Array:
    return x.reshape(len(x), -1)


def _played(tops: Array) -> Array:
    played = tops
    for _ in range(RANKS - 1):
        played |= cards.rank_below(played)
    return played


def _undiscarded(rules: Rules, discards: Array) -> Array:
    """Copies, [3, N], from the observation's count of each kind's discards."""
    kind, copy = np.nonzero(rules.copies[:, None] > np.arange(3))
    is_of_set = rules.copies[kind] - 1 - copy == np.arange(3)[:, None, None]
    return jnp.where(is_of_set & (discards == 0), np.int32(1 << kind), 0).sum(axis=-1)


def _roles(played: Array, undiscarded: Array, hinted: Array, seen_twice: Array) -> Array:
    """Sets of kinds, [N, roles]. The first two settle a card's fate, and the last are the ranks."""
    lost = ~played & ~undiscarded[0]
    for _ in range(RANKS - 1):
        lost |= cards.rank_above(lost)
    playable, useless = cards.playable(played), played | lost
    next_but_one = cards.rank_above(playable)
    last_copies = ~useless & ~undiscarded[1]
    roles = [playable, useless, last_copies, next_but_one, cards.rank_above(next_but_one)]
    roles += [hinted, cards.rank_above(hinted & playable), seen_twice]
    roles += [jnp.full_like(played, cards.ONES << rank) for rank in range(RANKS)]
    return jnp.stack(roles, axis=-1)


def _chances(possible: Array, copies: Array, roles: Array) -> Array:
    """That each card, [N, cards], has each role, if it is any of `copies` that it may be."""
    candidates = (copies[..., None] & possible)[..., None]
    return cards.count(candidates, roles[:, None]) / jnp.maximum(cards.count(candidates), 1)
