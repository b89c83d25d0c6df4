"""Two small games of limit poker. Each player antes 1 and is dealt one card."""

import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.bluffing.game import BluffingGame, Table, one_hot

PASS, BET = range(2)  # in Kuhn
FOLD, CALL, RAISE = range(3)  # in Leduc
_NOT_YET = -1


class _Poker(BluffingGame):
    family = "poker"
    return_convention = "chips won in one hand"
    _deals: np.ndarray  # [D, cards] the first player's, the second's, and any public card

    def all_deals(self) -> tuple[np.ndarray, np.ndarray]:
        return self._deals, np.full(len(self._deals), 1 / len(self._deals))

    def _draw(self, key: Array) -> Array:
        return jax.random.choice(key, self._deals)


class Kuhn(_Poker):
    """Kuhn 1950: three cards, and one bet of 1. To pass against a bet is to fold.

    Its history is the moves, [3].
    """

    scenario = "kuhn"
    max_steps = 3
    n_endings = 30
    _deals = np.array(list(itertools.permutations(range(3), 2)), np.int32)

    def __init__(self) -> None:
        super().__init__(n_actions=2, observation_size=11)

    def _no_moves(self) -> Array:
        return jnp.full(3, _NOT_YET, jnp.int32)

    def _legal(self, table: Table) -> Array:
        return jnp.ones(2, bool)

    def _play(self, table: Table, action: Array) -> tuple[Table, Array]:
        turn, faces_bet = (table.history != _NOT_YET).sum(), (table.history == BET).any()
        moves = jnp.where(one_hot(turn, 3), action, table.history)
        is_over = faces_bet | ((turn == 1) & (action == PASS))
        showdown = jnp.sign(table.deal[0] - table.deal[1]) * (1 + faces_bet)
        payoff = jnp.where(faces_bet & (action == PASS), 2 * table.mover - 1, showdown)
        return Table(table.deal, moves, 1 - table.mover, is_over), payoff

    def _hands(self, table: Table) -> Array:
        return one_hot(table.deal, 3)

    def _public(self, table: Table) -> Array:
        return one_hot(table.history, 2).ravel()

    def _describe(self, table: Table) -> list[str]:
        hands = [f"Player {seat} holds {'JQK'[card]}" for seat, card in enumerate(table.deal)]
        return hands + _in_words(table.history, ("passes", "bets"))


class Betting(NamedTuple):
    moves: Array  # [2, 4] by round
    round: Array  # []
    stakes: Array  # [A] what each has put in the pot


class Leduc(_Poker):
    """Southey et al. 2005: three ranks in two suits, and a public card between two rounds.

    A raise is 2 and then 4, with at most two in a round. A pair wins, and else the higher rank.
    """

    scenario = "leduc"
    max_steps = 8
    n_endings = 5880
    _deals = np.array(list(itertools.permutations(range(6), 3)), np.int32)

    def __init__(self) -> None:
        super().__init__(n_actions=3, observation_size=30)

    def _no_moves(self) -> Betting:
        return Betting(jnp.full((2, 4), _NOT_YET, jnp.int32), jnp.int32(0), jnp.ones(2, jnp.int32))

    def _legal(self, table: Table) -> Array:
        raises = (_this_round(table.history) == RAISE).sum()
        return jnp.array([raises > 0, True, raises < 2])

    def _play(self, table: Table, action: Array) -> tuple[Table, Array]:
        moves, round_, stakes = table.history
        turn, folds = (_this_round(table.history) != _NOT_YET).sum(), action == FOLD
        moves = jnp.where(one_hot(round_, 2)[:, None] & one_hot(turn, 4), action, moves)
        stake = stakes.max() + (action == RAISE) * 2 * (round_ + 1)
        stakes = jnp.where(one_hot(table.mover, 2) & ~folds, stake, stakes)
        ends_round = (action == CALL) & (turn > 0)
        betting = Betting(moves, jnp.where(ends_round, 1, round_), stakes)
        mover = jnp.where(ends_round, 0, 1 - table.mover)
        is_over = folds | (ends_round & (round_ == 1))

        ranks = table.deal // 2
        strength = ranks[:2] + 3 * (ranks[:2] == ranks[2])
        outcome = jnp.where(folds, 2 * table.mover - 1, jnp.sign(strength[0] - strength[1]))
        return Table(table.deal, betting, mover, is_over), outcome * stakes.min()

    def _hands(self, table: Table) -> Array:
        return one_hot(table.deal[:2], 6)

    def _secrets(self, table: Table) -> Array:
        """With the public card while it is face down, a critic takes more luck out of returns."""
        return one_hot(table.deal // 2, 3).ravel()

    def _public(self, table: Table) -> Array:
        card = one_hot(table.deal[2], 6) & (table.history.round == 1)
        return jnp.concatenate([card, one_hot(table.history.moves - CALL, 2).ravel()])

    def _describe(self, table: Table) -> list[str]:
        *cards, public = ("JQK"[card // 2] for card in table.deal)
        first, second = (_in_words(x, ("folds", "calls", "raises")) for x in table.history.moves)
        hands = [f"Player {seat} holds {card}" for seat, card in enumerate(cards)]
        turned = [f"The public card is {public}"] if table.history.round else []
        return hands + first + turned + second


def _this_round(betting: Betting) -> Array:
    """Its moves, [4]."""
    return jnp.where(betting.round == 0, betting.moves[0], betting.moves[1])


def _in_words(moves: Array, verbs: tuple[str, ...]) -> list[str]:
    return [f"Player {turn % 2} {verbs[x]}" for turn, x in enumerate(moves) if x != _NOT_YET]
