"""Liar's dice, for two players and one round."""

import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.bluffing.game import BluffingGame, Table, one_hot
from jaxmarl_envs.errors import read_size


class LiarsDice(BluffingGame):
    """Each player rolls `dice` in secret. A bid says that so many of all the dice show a face.

    Bids rise by count and then by face, and the top face is wild. The last action challenges the
    standing bid, whose maker wins 1 if it is true and loses 1 if not. A deal is each player's dice
    in order, [A, dice], and the history is which actions have been played, [actions] bool.
    """

    family = "liars_dice"
    return_convention = "1 for a win, and -1 for a loss"

    def __init__(self, faces: int = 6, dice: int = 1) -> None:
        self.faces = read_size("faces", faces, minimum=2, maximum=20)
        self.dice = read_size("dice", dice, maximum=10)
        self.challenge = n_bids = 2 * self.dice * self.faces
        self.max_steps = n_bids + 1
        n_hands = math.comb(self.faces + self.dice - 1, self.dice)
        self.n_endings = n_hands**2 * (2**n_bids - 1)
        super().__init__(n_bids + 1, observation_size=2 + self.dice * self.faces + n_bids + 1)

    def all_deals(self) -> tuple[np.ndarray, np.ndarray]:
        rolls = np.array(list(itertools.product(range(self.faces), repeat=2 * self.dice)), np.int32)
        in_order = np.sort(rolls.reshape(-1, 2, self.dice))
        deals, ways = np.unique(in_order, axis=0, return_counts=True)
        return deals, ways / len(rolls)

    def _draw(self, key: Array) -> Array:
        return jax.random.randint(key, (2, self.dice), 0, self.faces, jnp.int32).sort()

    def _no_moves(self) -> Array:
        return jnp.zeros(self.challenge + 1, bool)

    def _legal(self, table: Table) -> Array:
        actions, bid = jnp.arange(self.challenge + 1), _standing_bid(table.history)
        return jnp.where(actions == self.challenge, bid >= 0, actions > bid)

    def _play(self, table: Table, action: Array) -> tuple[Table, Array]:
        count_less_one, face = jnp.divmod(_standing_bid(table.history), self.faces)
        is_true = ((table.deal == face) | (table.deal == self.faces - 1)).sum() > count_less_one
        winner = jnp.where(is_true, 1 - table.mover, table.mover)
        played = table.history | one_hot(action, self.challenge + 1)
        return Table(table.deal, played, 1 - table.mover, action == self.challenge), 1 - 2 * winner

    def _hands(self, table: Table) -> Array:
        return one_hot(table.deal, self.faces).reshape(2, -1)

    def _public(self, table: Table) -> Array:
        return table.history

    def _describe(self, table: Table) -> list[str]:
        lines = [f"Player {seat} rolled {hand + 1}" for seat, hand in enumerate(table.deal)]
        for turn, action in enumerate(np.flatnonzero(table.history)):
            bid = f"bids {action // self.faces + 1} of face {action % self.faces + 1}"
            lines.append(f"Player {turn % 2} {'challenges' if action == self.challenge else bid}")
        return lines


def _standing_bid(played: Array) -> Array:
    """[], or -1 before the first."""
    return jnp.where(played, jnp.arange(len(played)), -1).max()
