"""One deal on the host, in words, for replays and for play in the terminal."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxmarl_envs import doudizhu
from jaxmarl_envs.doudizhu import PASS, SEATS, Auction, State, format_cards
from jaxmarl_envs.doudizhu.auction import DOUBLING, N_TURNS, Bidding, is_spring
from jaxmarl_envs.doudizhu.bid_notation import BID_NAMES, place_typed_bid, standing_of
from jaxmarl_envs.doudizhu.cards import DECK

_step = jax.jit(doudizhu.step)
_start_play = jax.jit(doudizhu.start_play)


class Game:
    """Its players are numbered in order of bidding. Without bidding, that is the order of SEATS."""

    _state: State

    def __init__(self, key: Array, bidding: Bidding = "none") -> None:
        self._bidding = bidding
        self.history: list[str] = []
        self.bids: list[tuple[int, str]] = []  # with their players
        self._set_auction(jax.device_get(_deal(key, bidding)))

    @property
    def is_bidding(self) -> bool:
        return self.standing.turn < N_TURNS

    @property
    def finished(self) -> bool:
        return not self.is_bidding and not self._state.hands.any(axis=1).all()

    @property
    def mover(self) -> int:
        return self.standing.speaker if self.is_bidding else self.player_of(len(self.history))

    @property
    def hands(self) -> list[str]:
        """By player."""
        if self.kitty is None and self._bidding != "none":
            return list(map(format_cards, self._auction.hands))
        return list(map(format_cards, np.roll(self._state.hands, self.standing.landlord, axis=0)))

    @property
    def hand(self) -> str:
        """The mover's."""
        return self.hands[self.mover]

    @property
    def unseen(self) -> str:
        """The cards that the mover neither holds nor has seen played."""
        return format_cards(DECK - doudizhu.parse_cards(self.hand + "".join(self.history)))

    @property
    def kitty(self) -> str | None:
        """Once it is shown."""
        is_shown = self.bids and self.standing.turn >= DOUBLING and self.standing.stake
        return format_cards(self._auction.kitty) if is_shown else None

    @property
    def to_beat(self) -> str:
        """The move on the table, or "" if the mover leads."""
        return next(filter(None, reversed(self.history[-2:])), "")

    @property
    def information_state(self) -> dict[str, Any]:
        """All that the mover knows, as the arguments of a policy's `advise`."""
        bidding, bids = None if self._bidding == "none" else self._bidding, self.bids
        of_auction = {"bidding": bidding, "bids": [bid for _, bid in bids], "kitty": self.kitty}
        return {"hand": self.hand, "history": self.history} | of_auction

    @property
    def points(self) -> list[int]:
        """By player, at the end."""
        return [int(points) for points in self._outcome()[0].tolist()]

    def player_of(self, turn: int) -> int:
        """Of a turn of card play, from 0."""
        return (self.standing.landlord + turn) % len(SEATS)

    def name_of(self, player: int) -> str:
        """Its seat, once there is a landlord."""
        if self.kitty is None and self._bidding != "none":
            return f"bidder {player + 1}"
        return SEATS[(player - self.standing.landlord) % len(SEATS)]

    def play(self, text: str) -> str:
        """Makes a bid or move as typed and returns it in standard form, or raises InputError."""
        if self.is_bidding:
            auction = place_typed_bid(self._auction, text)
            self.bids.append((self.mover, BID_NAMES[auction.bids[self.standing.turn]]))
            self._set_auction(auction)
            return self.bids[-1][1]
        move = doudizhu.parse_legal_move(self._state.position, text)
        self._state = jax.device_get(_step(self._state, np.int32(move)))
        self.history.append(doudizhu.format_move(move))
        return self.history[-1]

    def describe_hands(self, show: Callable[[str], str] = str) -> list[str]:
        hands = enumerate(self.hands)
        return [f"{self.name_of(player):<15}{show(hand)}" for player, hand in hands if hand]

    def describe_result(self) -> str:
        if not self.standing.stake:
            return "All three pass, so the deal is void."
        points, bombs = self.points[self.standing.landlord], int(self._state.bombs)
        spring = ", with a spring" * bool(self.bids and self._outcome()[1])
        return (
            f"{'The landlord wins' if points > 0 else 'The peasants win'} after "
            f"{len(self.history)} turns and {bombs} {'bomb' if bombs == 1 else 'bombs'}{spring}, "
            f"for {abs(points)} points."
        )

    def _set_auction(self, auction: Auction) -> None:
        self._auction, self.standing = auction, standing_of(auction)
        self._state = jax.device_get(_start_play(auction))

    def _outcome(self) -> tuple[Array, Array]:
        first_move = doudizhu.parse_move(self.history[0]) if self.history else PASS
        return _outcome(self._auction, self._state, first_move)


def spaced(cards: str) -> str:
    """With a space between ranks, as in `33 4 555`."""
    return " ".join(card * cards.count(card) for card in dict.fromkeys(cards))


@partial(jax.jit, static_argnums=1)
def _deal(key: Array, bidding: Bidding) -> Auction:
    return doudizhu.open_auction(doudizhu.deal(key), jax.random.fold_in(key, 1), bidding)


@jax.jit
def _outcome(auction: Auction, end: State, first_move: Array) -> tuple[Array, Array]:
    return doudizhu.settle(auction, end, first_move), is_spring(end, first_move)
