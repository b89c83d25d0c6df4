"""Bids and auctions as text, for people. Runs on the host."""

from collections.abc import Iterable
from typing import NamedTuple

import jax
import numpy as np

from jaxmarl_envs.doudizhu.auction import (
    BIDDINGS,
    DOUBLING,
    KITTY_SIZE,
    N_TURNS,
    ROB_BACK,
    SILENT,
    Auction,
    Bid,
    place_bid,
)
from jaxmarl_envs.doudizhu.cards import (
    HAND_SIZES,
    LANDLORD,
    N_RANKS,
    RANKS,
    half_width,
    parse_cards,
    require_in_deck,
)
from jaxmarl_envs.doudizhu.game import Position
from jaxmarl_envs.doudizhu.notation import PASSES
from jaxmarl_envs.errors import InputError, located, require_choice

BID_NAMES = ("pass", "1", "2", "3", "call", "rob", "x2", "x4")  # by Bid
_SPELLINGS = {
    **{name: Bid(bid) for bid, name in enumerate(BID_NAMES)},
    **dict.fromkeys((*PASSES, "0", "x1", "不叫", "不抢", "不加倍"), Bid.PASS),
    **{f"{points}分": Bid(points) for points in (1, 2, 3)},
    **dict.fromkeys(("叫", "叫地主"), Bid.CALL),
    **dict.fromkeys(("抢", "抢地主"), Bid.ROB),
    **dict.fromkeys(("double", "加倍"), Bid.DOUBLE),
    **dict.fromkeys(("quadruple", "超级加倍"), Bid.QUADRUPLE),
}


class Standing(NamedTuple):
    """An auction's properties of these names, on the host."""

    turn: int
    speaker: int
    landlord: int
    stake: int
    legal_bids: list[bool]

    @property
    def offered(self) -> list[str]:
        return [name for name, legal in zip(BID_NAMES, self.legal_bids, strict=True) if legal]

    @property
    def is_last_chance(self) -> bool:
        """Whether a pass would void the deal."""
        return self.turn == ROB_BACK - 1 and not self.stake


def standing_of(auction: Auction) -> Standing:
    return Standing(*(np.asarray(x).tolist() for x in _standing(auction)))


def place_typed_bid(auction: Auction, text: str) -> Auction:
    """After the bid that a person typed, or an InputError that says why it cannot be made."""
    standing = standing_of(auction)
    if standing.turn == N_TURNS:
        raise InputError(f"The auction is over, so {text!r} cannot follow.")
    bid = _SPELLINGS.get(half_width(str(text)).strip().lower())
    if bid is None or not standing.legal_bids[bid]:
        fault = "is not a bid" if bid is None else "cannot be bid now"
        raise InputError(f"{text!r} {fault}. Choose from: {', '.join(standing.offered)}.")
    return jax.device_get(_place_bid(auction, np.int8(bid)))


def parse_auction(bidding: str, bids: Iterable[str], kitty: str | None) -> Auction:
    """After `bids`, in the order spoken, with empty hands. `kitty` is given once it is shown."""
    require_choice("bidding", bidding, BIDDINGS[1:])
    cards = parse_cards("" if kitty is None else kitty)
    silence, hands = np.full(N_TURNS, SILENT, np.int8), np.zeros((3, N_RANKS), np.int8)
    auction = Auction(*jax.device_put((hands, cards, silence, np.int8(BIDDINGS.index(bidding)))))
    for number, text in enumerate(bids, start=1):
        with located(f"Bid {number}"):
            auction = place_typed_bid(auction, text)
    standing = standing_of(auction)
    if standing.turn == N_TURNS and not standing.stake:
        raise InputError("All three passed, so the cards are dealt again. Give the new auction.")
    if standing.turn < DOUBLING and kitty is not None:
        raise InputError("The kitty is face down until the landlord is settled. Leave it out.")
    if standing.turn >= DOUBLING and cards.sum() != KITTY_SIZE:
        raise InputError(
            f"The landlord is settled, so give the kitty: the {KITTY_SIZE} cards that it took"
            + ("." if kitty is None else f", not {kitty!r}.")
        )
    return auction


def with_speakers_hand(auction: Auction, hand: str) -> Auction:
    """An unfinished auction in which the next to bid holds `hand`."""
    standing, cards, kitty = standing_of(auction), parse_cards(hand), np.asarray(auction.kitty)
    has_kitty = standing.turn >= DOUBLING and standing.speaker == standing.landlord
    size = HAND_SIZES[LANDLORD] - (0 if has_kitty else KITTY_SIZE)
    if cards.sum() != size:
        raise InputError(
            f"The next to bid holds {size} cards{', with the kitty' * has_kitty}, but the hand "
            f"{hand!r} has {cards.sum()}."
        )
    if has_kitty:
        _require_kitty_in(cards, kitty, "the landlord's hand")
    else:
        require_in_deck(cards + kitty, "the hand and the kitty")
    hands = np.zeros((3, N_RANKS), np.int8)
    hands[standing.speaker] = cards - has_kitty * kitty
    return auction._replace(hands=jax.device_put(hands))


def require_kitty_fits(position: Position, kitty: np.ndarray) -> None:
    """Refuses a position in which the landlord cannot have taken `kitty`, [15]."""
    played = np.asarray(position.played[LANDLORD])
    if position.seat == LANDLORD:
        _require_kitty_in(
            np.asarray(position.hand) + played, kitty, "the landlord's hand and moves"
        )
        return
    _require_kitty_in(np.asarray(position.unseen) + played, kitty, "the cards that it can have had")
    unplayed, left = np.maximum(kitty - played, 0).sum(), position.cards_left[LANDLORD]
    if unplayed > left:
        raise InputError(
            f"The landlord has not played {unplayed} cards of the kitty, but holds only {left}."
        )


def _require_kitty_in(cards: np.ndarray, kitty: np.ndarray, where: str) -> None:
    if (kitty > cards).any():
        rank = int(np.argmax(kitty > cards))
        raise InputError(
            f"The landlord took {kitty[rank]} of the card {RANKS[rank]} with the kitty, but there "
            f"{'are' if cards[rank] > 1 else 'is'} {cards[rank] or 'none'} in {where}."
        )


@jax.jit
def _standing(auction: Auction) -> list[jax.Array]:
    return [getattr(auction, name) for name in Standing._fields]


_place_bid = jax.jit(place_bid)
