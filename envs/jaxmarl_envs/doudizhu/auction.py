"""Bidding and the standard scoring, as pure functions of one deal. Use `jax.vmap` for many.

An auction has three players, numbered in order of speaking. They become seats only at its end.
House rules differ: AlphaDou multiplies by 2n for n bombs and springs, and Botzone makes the first
player the landlord if all pass.
"""

from enum import IntEnum
from typing import Literal, NamedTuple, get_args

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_envs.doudizhu.cards import LANDLORD
from jaxmarl_envs.doudizhu.game import State, draw_cards, score, start
from jaxmarl_envs.doudizhu.moves import move_cards
from jaxmarl_envs.errors import require_choice

# Without bidding, the first player is the landlord, nobody sees the kitty, and no spring counts.
Bidding = Literal["none", "points", "rob"]
BIDDINGS = get_args(Bidding)
_NONE, _POINTS, _ROB = range(len(BIDDINGS))

KITTY_SIZE = 3
# Each player speaks, the caller may rob back, and then each seat may double.
ROB_BACK, DOUBLING, N_TURNS = 3, 4, 7
SILENT = -1


class Bid(IntEnum):
    PASS = 0
    ONE = 1
    TWO = 2
    THREE = 3
    CALL = 4
    ROB = 5
    DOUBLE = 6
    QUADRUPLE = 7


FACTORS = np.array([1, 1, 2, 3, 1, 2, 2, 4], np.int32)  # what each bid makes of a stake of 1


class Contract(NamedTuple):
    """What an auction leaves for all to see. Without bidding the first two are zeros."""

    kitty: Array  # [15] int8, the three cards that the landlord took
    said: Array  # [3] uint8 by seat, a bit for each Bid. Declining to double sets none
    stakes: Array  # [2] int32, between the landlord and each peasant. Zeros if all passed


class Auction(NamedTuple):
    hands: Array  # [3, 15] int8 by player, 17 cards each
    kitty: Array  # [15] int8, face down
    bids: Array  # [7] int8 by turn. SILENT for one that is still to come, or was left out
    bidding: Array  # [] int8, an index into BIDDINGS

    @property
    def turn(self) -> Array:
        """The next at which someone speaks, or N_TURNS after the last. []"""
        turns, has = np.arange(N_TURNS), lambda bid: (self.bids == bid).any()
        for_points = (turns < ROB_BACK) & ~has(Bid.THREE)
        for_rob = (turns < ROB_BACK) | jnp.where(turns == ROB_BACK, has(Bid.ROB), has(Bid.CALL))
        is_held = (self.bidding == _POINTS) & for_points | (self.bidding == _ROB) & for_rob
        return jnp.where(is_held & (self.bids == SILENT), turns, N_TURNS).min()

    @property
    def finished(self) -> Array:
        """[] bool."""
        return self.turn == N_TURNS

    @property
    def speakers(self) -> Array:
        """The player of each turn, [7], as far as the bids have settled it."""
        bidders = self._bidders
        return jnp.concatenate([bidders, (self.landlord + np.arange(3)) % 3])

    @property
    def speaker(self) -> Array:
        """The player who bids next, []."""
        return self.speakers[jnp.minimum(self.turn, N_TURNS - 1)]

    @property
    def landlord(self) -> Array:
        """The last player to have bid, called or robbed, or else the first. []"""
        claims = self.bids[:DOUBLING] > Bid.PASS
        return self._bidders[jnp.where(claims, np.arange(DOUBLING), 0).max()]

    @property
    def stake(self) -> Array:
        """Before any doubling, []. It is 0 while all have passed."""
        bids = self.bids[:DOUBLING]
        by_rob = (bids == Bid.CALL).sum() << (bids == Bid.ROB).sum()
        stake = jnp.where(self.bidding == _POINTS, jnp.maximum(bids.max(), 0), by_rob)
        return jnp.where(self.bidding == _NONE, 1, stake)

    @property
    def legal_bids(self) -> Array:
        """[8] bool, by Bid. After the end that is PASS alone."""
        bids = jnp.arange(len(Bid))
        for_points = (bids > self.stake) & (bids <= Bid.THREE)
        claim = bids == jnp.where(self.stake == 0, Bid.CALL, Bid.ROB)
        for_rob = jnp.where(self.turn < DOUBLING, claim, bids >= Bid.DOUBLE)
        offered = jnp.where(self.bidding == _POINTS, for_points, for_rob)
        return (bids == Bid.PASS) | offered & ~self.finished

    @property
    def shown(self) -> Array:
        """The kitty once the landlord is settled, or zeros. [15]"""
        is_shown = (self.turn >= DOUBLING) & (self.bids > Bid.PASS).any()
        return jnp.where(is_shown, self.kitty, 0)

    @property
    def hand(self) -> Array:
        """The speaker's, [15]. A landlord that may double holds the kitty."""
        return self.hands[self.speaker] + jnp.where(self.speaker == self.landlord, self.shown, 0)

    @property
    def contract(self) -> Contract:
        turns, bids = np.arange(N_TURNS), jnp.maximum(self.bids, 0).astype(jnp.int32)
        is_heard = self.bids >= np.where(turns < DOUBLING, Bid.PASS, Bid.DOUBLE)
        by_seat = (self.speakers - self.landlord) % 3 == np.arange(3)[:, None]
        said = jnp.where(by_seat & is_heard, 1 << bids, 0).sum(axis=1)
        factors = jnp.asarray(FACTORS)[bids[DOUBLING:]]
        return Contract(self.shown, said.astype(jnp.uint8), self.stake * factors[0] * factors[1:])

    @property
    def _bidders(self) -> Array:
        """The players of the turns before doubling, [4]."""
        return jnp.append(np.arange(3), jnp.argmax(self.bids[:ROB_BACK] == Bid.CALL))


def open_auction(hands: ArrayLike, key: Array, bidding: Bidding | ArrayLike) -> Auction:
    """Takes a random kitty from the first of `hands`, [3, 15], which has 20 cards as in `deal`.

    `bidding` is a name, or its index in BIDDINGS.
    """
    if isinstance(bidding, str):
        require_choice("bidding", bidding, BIDDINGS)
        bidding = jnp.int8(BIDDINGS.index(bidding))
    hands = jnp.asarray(hands, jnp.int8)
    kitty = draw_cards(key, hands[0], KITTY_SIZE, at_most=KITTY_SIZE)
    bids = jnp.full(N_TURNS, SILENT, jnp.int8)
    return Auction(hands.at[0].add(-kitty), kitty, bids, jnp.asarray(bidding).astype(jnp.int8))


def place_bid(auction: Auction, bid: ArrayLike) -> Auction:
    """One turn. An illegal bid counts as a pass, and a finished auction stays as it is."""
    is_legal = (auction.legal_bids & (jnp.arange(len(Bid)) == bid)).any()
    bid = jnp.where(is_legal, bid, Bid.PASS).astype(jnp.int8)
    return auction._replace(bids=jnp.where(np.arange(N_TURNS) == auction.turn, bid, auction.bids))


def start_play(auction: Auction) -> State:
    """The game after a finished auction. If all passed, no hand has cards, so it is over."""
    hands = auction.hands[(auction.landlord + np.arange(3)) % 3].at[LANDLORD].add(auction.kitty)
    return start(jnp.where(auction.stake > 0, hands, 0))


def is_spring(end: State, first_move: ArrayLike) -> Array:
    """Whether the losers played no card, apart from the landlord's `first_move`. [] bool."""
    only_led = (end.played[LANDLORD] == move_cards(first_move)).all()
    return end.finished & jnp.where(end.landlord_won, ~end.played[1:].any(), only_led)


def settle(auction: Auction, end: State, first_move: ArrayLike) -> Array:
    """Each player's points, [3] float32, or zeros before the end.

    Each peasant wins or loses its stake, doubled for each bomb and rocket, and for a spring.
    """
    spring = is_spring(end, first_move) & (auction.bidding != _NONE)
    peasants = score(end, "adp")[1:] * auction.contract.stakes * (1 + spring)
    by_seat = jnp.append(-peasants.sum(), peasants)
    return by_seat[(np.arange(3) - auction.landlord) % 3]
