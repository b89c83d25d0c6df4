"""The rules. P counts players, and H the places in a hand, whose oldest card comes first."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.hanabi import cards
from jaxmarl_envs.hanabi.cards import COPIES, RANKS

PLAY, DISCARD, HINT_COLOUR, HINT_RANK = range(4)


class Move(NamedTuple):
    """What everyone saw of a turn. Each is a set, [], and empty where it does not apply."""

    actor: Array  # of seats
    kind: Array  # of PLAY, DISCARD, HINT_COLOUR and HINT_RANK
    target: Array  # of seats
    told: Array  # of the colours, and then the ranks
    touched: Array  # of places in the target's hand
    place: Array  # in the actor's hand
    card: Array
    gains: Array  # of a point, and a token for a finished pile


class Table(NamedTuple):
    """Cards are sets, as in `cards`. The deck has no order: a card is drawn when it is needed."""

    hands: Array  # [P, H]
    possible: Array  # [P, H] what each card may be, by its holder's hints
    told: Array  # [P, H] as in a `Move`
    deck: Array  # [3]
    discards: Array  # [3]
    played: Array  # []
    tokens: Array  # []
    lives: Array  # []
    turns_left: Array  # [] it falls once the deck is empty
    mover: Array  # []
    last_move: Move


class Rules(NamedTuple):
    players: int
    colours: int
    hand_size: int
    tokens: int
    lives: int

    @classmethod
    def standard(cls, players: int) -> "Rules":
        return cls(players, colours=5, hand_size=5 if players < 4 else 4, tokens=8, lives=3)

    @property
    def kinds(self) -> int:
        """Of card. It is also the perfect score."""
        return self.colours * RANKS

    @property
    def all_kinds(self) -> int:
        return (1 << self.kinds) - 1

    @property
    def copies(self) -> np.ndarray:
        """Of each kind, [kinds]."""
        return np.tile(COPIES, self.colours)

    @property
    def n_dealt(self) -> int:
        return self.players * self.hand_size

    @property
    def n_draws(self) -> int:
        return int(self.copies.sum()) - self.n_dealt

    @property
    def n_actions(self) -> int:
        """Discards, plays, hints of a colour to each later player, and then hints of a rank."""
        return 2 * self.hand_size + (self.players - 1) * (self.colours + RANKS)

    @property
    def most_turns(self) -> int:
        """Each draw but the last may pay for a hint before the last round."""
        return self.tokens + 2 * self.n_draws - 1 + self.players

    def hints(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each action: how many seats ahead its target is, what it tells, and of which cards.

        All are 0 for a discard or a play.
        """
        of_colour = [(1 << n, cards.RED << RANKS * n) for n in range(self.colours)]
        of_rank = [(1 << self.colours + n, cards.ONES << n) for n in range(RANKS)]
        hints = [
            (ahead, *hint)
            for kind in (of_colour, of_rank)
            for ahead in range(1, self.players)
            for hint in kind
        ]
        ahead, told, named = np.array([(0, 0, 0)] * 2 * self.hand_size + hints, np.int32).T
        return ahead, told, named

    def deal(self, key: Array) -> Array:
        """Everyone's first cards, [P, H]."""
        kinds = np.repeat(np.arange(self.kinds, dtype=np.int32), self.copies)
        order = np.arange(self.n_dealt)
        # Each pick counts among the cards that are left, so it skips those picked before it.
        places = picks = _below(key, len(kinds) - order)
        for earlier in order[-2::-1]:
            places += (order > earlier) & (places >= picks[earlier])
        return jnp.asarray(1 << kinds)[places].reshape(self.players, self.hand_size)

    def start(self, hands: Array) -> Table:
        left = self.copies - cards.members(hands.ravel(), self.kinds).sum(axis=0)
        zero = jnp.int32(0)
        return Table(
            hands=hands,
            possible=jnp.full(hands.shape, self.all_kinds, jnp.int32),
            told=jnp.zeros(hands.shape, jnp.int32),
            deck=cards.as_set(left > np.arange(3)[:, None]),
            discards=jnp.zeros(3, jnp.int32),
            played=zero,
            tokens=jnp.int32(self.tokens),
            lives=jnp.int32(self.lives),
            turns_left=jnp.int32(self.players),
            mover=zero,
            last_move=Move(*[zero] * len(Move._fields)),
        )

    def draw(self, table: Table, key: Array) -> Array:
        """The deck's top card, if it has one."""
        size = cards.count(table.deck)
        return jnp.where(size > 0, cards.nth_card(table.deck, _below(key, jnp.maximum(size, 1))), 0)

    def legal(self, table: Table) -> Array:
        """The mover's actions, [actions] bool. A mover's hand is always full."""
        ahead, _, named = self.hints()
        held = jnp.bitwise_or.reduce(table.hands, axis=1)[(table.mover + ahead) % self.players]
        can_hint = (held & named != 0) & (table.tokens > 0)
        is_play = np.arange(self.n_actions) >= self.hand_size
        return jnp.where(ahead > 0, can_hint, is_play | (table.tokens < self.tokens))

    def move(self, table: Table, action: Array, top_card: Array) -> Table:
        """The table after a legal `action`, which may draw the deck's `top_card`."""
        seats, places = np.arange(self.players)[:, None], np.arange(self.hand_size)
        ahead, told, named = (jnp.asarray(column)[action] for column in self.hints())
        is_hint, is_discard = ahead > 0, action < self.hand_size
        is_play = ~is_hint & ~is_discard

        target = (table.mover + ahead) % self.players
        touched = table.hands[target] & named != 0
        hears = is_hint & (seats == target)
        possible = table.possible & jnp.where(hears, jnp.where(touched, named, ~named), -1)
        knows = table.told | jnp.where(hears & touched, told, 0)

        place = action % self.hand_size
        card = jnp.where(is_hint, 0, table.hands[table.mover, place])
        scores = is_play & (card & cards.playable(table.played) != 0)
        earns_token = scores & (card & cards.FIVES != 0) & (table.tokens < self.tokens)
        kind = jnp.where(told < 1 << self.colours, HINT_COLOUR, HINT_RANK)
        kind = jnp.where(is_hint, kind, jnp.where(is_play, PLAY, DISCARD))
        after = table._replace(
            discards=cards.with_card(table.discards, jnp.where(scores, 0, card)),
            played=table.played | jnp.where(scores, card, 0),
            tokens=table.tokens + (is_discard | earns_token) - is_hint,
            lives=table.lives - (is_play & ~scores),
            turns_left=table.turns_left - (table.deck[0] == 0),
            mover=(table.mover + 1) % self.players,
            last_move=Move(
                actor=1 << table.mover,
                kind=1 << kind,
                target=jnp.where(is_hint, 1 << target, 0),
                told=told,
                touched=cards.as_set(touched),
                place=jnp.where(is_hint, 0, 1 << place),
                card=card,
                gains=scores + 2 * earns_token.astype(jnp.int32),
            ),
        )

        drawn = jnp.where(is_hint | self.is_over(after), 0, top_card)
        shifts = ~is_hint & (seats == table.mover) & (places >= place)

        def replaced(by_card: Array, new: Array | int) -> Array:
            later = jnp.where(places == places[-1], new, jnp.roll(by_card, -1, axis=1))
            return jnp.where(shifts, later, by_card)

        after = after._replace(
            hands=replaced(table.hands, drawn),
            possible=replaced(possible, jnp.where(drawn != 0, self.all_kinds, 0)),
            told=replaced(knows, 0),
            deck=cards.without_card(table.deck, drawn),
        )
        return jax.tree.map(jnp.int32, after)

    def is_over(self, table: Table) -> Array:
        return (table.lives == 0) | (table.played == self.all_kinds) | (table.turns_left == 0)

    def score(self, table: Table) -> Array:
        return jnp.where(table.lives > 0, jax.lax.population_count(table.played), 0)


SMALL = Rules(players=2, colours=2, hand_size=2, tokens=3, lives=1)
VARIANTS = (*map(Rules.standard, range(2, 6)), SMALL)


def _below(key: Array, limits: Array | np.ndarray) -> Array:
    """Uniform to within 1e-8, with half of the random bits that `randint` takes."""
    bits = jax.random.bits(key, limits.shape, jnp.uint32)
    return (bits % limits.astype(np.uint32)).astype(jnp.int32)
