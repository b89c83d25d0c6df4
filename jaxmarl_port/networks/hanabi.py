"""`--encoder hanabi`: cards by what they are good for, and hints by the cards that they touch.

A dense layer must learn for each of 25 kinds and each place in a hand whether a card can be played.
Here that is worked out from the observation, and from nothing else. No colour has a name, so every
order of the colours gives the same play. N counts observations, and H the places in a hand.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.hanabi import cards
from jaxmarl_envs.hanabi.cards import RANKS
from jaxmarl_envs.hanabi.observation import observation_size, sections
from jaxmarl_envs.hanabi.rules import Rules

_COLOURLESS = (
    "short_hands",
    "tokens",
    "lives",
    "actor",
    "kind",
    "target",
    "touched",
    "place",
    "gains",
)
_LAST_DRAWS = 8  # are counted one by one


def read_cards(rules: Rules, obs: Array) -> Array:
    """Features, [N, features], of observations or of global states."""

    def part(name: str) -> Array:
        return _part(rules, obs, name)

    kinds, knowledge = rules.kinds, part("knowledge")
    hands, possible = cards.as_set(part("hands") > 0), cards.as_set(knowledge[..., :kinds] > 0)
    told_colour = knowledge[..., kinds:-RANKS].max(axis=-1)
    told_rank = knowledge[..., -RANKS:].max(axis=-1)
    played = _played(cards.as_set(part("piles") > 0))
    undiscarded = _undiscarded(rules, part("discards"))
    unspent = unseen = cards.without_card(undiscarded, played)
    seen = jnp.zeros_like(unspent)
    for card in _flat(hands).T:
        seen, unseen = cards.with_card(seen, card), cards.without_card(unseen, card)
    hinted = jnp.where((told_colour + told_rank)[:, 1:] > 0, hands, 0)
    roles = _roles(played, undiscarded, seen, jnp.bitwise_or.reduce(hinted, axis=(1, 2)))

    known = [hands, cards.as_set(part("card") > 0)]
    if obs.shape[-1] > observation_size(rules):
        known.append(cards.as_set(part("own_hand") > 0))
    # The viewer can rule out the cards that it sees. What the others know is public.
    own = _chances(jnp.pad(possible[:, 0], ((0, 0), (0, 1)), constant_values=-1), unseen, roles)
    others = _chances(_flat(possible[:, 1:]), unspent, roles)
    colour_of = jnp.minimum(31 - jax.lax.clz(hands), kinds) // RANKS
    rank_of = (31 - jax.lax.clz(hands)) % RANKS
    first, second = np.triu_indices(rules.hand_size, 1)
    features = [
        own,
        others,
        own[:, :-1, :2] == 1,
        others[..., :2] == 1,
        jnp.hstack([_flat(x) for x in known])[..., None] & roles[:, None] != 0,
        colour_of[..., first] == colour_of[..., second],
        rank_of[..., first] == rank_of[..., second],
        told_colour,
        told_rank,
        jax.lax.population_count(possible) / kinds,
        jax.lax.population_count(played[:, None] & roles[:, -RANKS:]) / rules.colours,
        part("deck").mean(axis=-1),
        part("deck")[:, :_LAST_DRAWS],
        part("told")[:, -RANKS:],
        *map(part, _COLOURLESS),
    ]
    return jnp.hstack([_flat(x).astype(jnp.float32) for x in features])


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
        rules, hands = self.rules, cards.as_set(_part(self.rules, self.obs, "hands") > 0)
        of_own, of_others = jnp.split(outputs, [2 * rules.hand_size], axis=1)
        of_colours = cards.RED << RANKS * np.arange(rules.colours)
        of_hints = []
        for named, by_card in zip(
            (of_colours, cards.ONES << np.arange(RANKS)),
            jnp.split(of_others, 2, axis=1),
            strict=True,
        ):
            touches = hands[..., None] & named != 0
            total = jnp.where(touches, by_card.reshape(*hands.shape, 1), 0).sum(axis=2)
            of_hints.append(_flat(total / jnp.maximum(touches.sum(axis=2), 1)))
        return jnp.hstack([of_own, *of_hints])


def _part(rules: Rules, obs: Array, name: str) -> Array:
    places = sections(rules)[name]
    return obs[:, places.min() : places.max() + 1].reshape(-1, *places.shape)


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


def _roles(played: Array, undiscarded: Array, seen: Array, hinted: Array) -> Array:
    """Sets of kinds, [N, roles]. The first two settle a card's fate, and the last are the ranks."""
    lost = ~played & ~undiscarded[0]
    for _ in range(RANKS - 1):
        lost |= cards.rank_above(lost)
    playable, useless = cards.playable(played), played | lost
    next_but_one = cards.rank_above(playable)
    last_copies = ~useless & ~undiscarded[1]
    roles = [playable, useless, last_copies, next_but_one, cards.rank_above(next_but_one)]
    roles += [hinted, cards.rank_above(hinted & playable), seen[1]]
    roles += [jnp.full_like(played, cards.ONES << rank) for rank in range(RANKS)]
    return jnp.stack(roles, axis=-1)


def _chances(possible: Array, copies: Array, roles: Array) -> Array:
    """That each card, [N, cards], has each role, if it is any of `copies` that it may be."""
    candidates = (copies[..., None] & possible)[..., None]
    return cards.count(candidates, roles[:, None]) / jnp.maximum(cards.count(candidates), 1)
