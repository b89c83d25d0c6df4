"""Bidders: a network that values every bid of both auctions, and baselines. B counts auctions."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxmarl_envs import doudizhu
from jaxmarl_envs.doudizhu.auction import (
    BIDDINGS,
    DOUBLING,
    FACTORS,
    N_TURNS,
    SILENT,
    Auction,
    Bid,
    place_bid,
)
from jaxmarl_envs.doudizhu.cards import DECK, N_RANKS, TWO
from jaxmarl_envs.doudizhu.shape import Masks, plays_needed
from jaxmarl_port.learners.dmc import inputs
from jaxmarl_port.networks.douzero import BidValues

BIDS = "bids"  # the network's name among the parameters

# Chooses bids [B] in auctions, [B, ...]. It may read only the speaker's `hand`.
Bidder = Callable[[Auction], Array]

_NETWORK = BidValues(width=128, n_bids=len(Bid))
_ROB_STAKE = 8  # about what robs and doubles make of a stake
_TOP_CARDS = np.zeros(N_RANKS, np.int32)
_TOP_CARDS[TWO - 1 :] = 1, 2, 3, 4  # an ace, a 2 and the jokers
_BOMB = 4


class BidFrames(NamedTuple):
    auction: Auction  # [N, ...] before the bid
    bid: Array  # [N]
    points: Array  # [N] the speaker's, or 0 if all passed
    valid: Array  # [N] bool


def init_bids(key: Array) -> Any:
    auction = doudizhu.open_auction(jnp.zeros((3, 15)), key, "none")
    features = jax.eval_shape(_features, jax.tree.map(lambda x: x[None], auction))
    return _NETWORK.init(key, jnp.zeros(features.shape))["params"]


def bid_estimates(weights: Any, auctions: Auction) -> tuple[Array, Array]:
    """Each bid's expected points, and the logit of the speaker's winning, both [B, 8]."""
    in_units, logits = _NETWORK.apply({"params": weights}, _features(auctions))
    return in_units * _units(auctions), cast(Array, logits)


def bid_loss(weights: Any, frames: BidFrames) -> Array:
    """Summed over the valid frames. Only a deal that is played has a winner."""
    points, logit, unit = (
        jnp.take_along_axis(x, frames.bid[:, None], axis=1)[:, 0]
        for x in (*bid_estimates(weights, frames.auction), _units(frames.auction))
    )
    of_winning = optax.sigmoid_binary_cross_entropy(logit, frames.points > 0)
    loss = jnp.square((points - frames.points) / unit) + (frames.points != 0) * of_winning
    return jnp.where(frames.valid, loss, 0.0).sum()


def learned_bidder(weights: Any) -> Bidder:
    def bid(auctions: Auction) -> Array:
        points, _ = bid_estimates(weights, auctions)
        return jnp.where(legal_bids(auctions), points, -jnp.inf).argmax(axis=1)

    return bid


def always_pass(auctions: Auction) -> Array:
    return jnp.full(len(auctions.bids), Bid.PASS)


def always_bid(auctions: Auction) -> Array:
    """3, or call and rob. It never doubles."""
    return (legal_bids(auctions) * np.arange(len(Bid)))[:, : Bid.DOUBLE].max(axis=1)


def bid_on_top_cards(auctions: Auction, to_bid: int = 9, to_double: int = 12) -> Array:
    """As `always_bid` with a strong hand, and it quadruples with a stronger one."""
    hand, turn = jax.vmap(lambda auction: (auction.hand, auction.turn))(auctions)
    strength = (hand * _TOP_CARDS + _BOMB * (hand == 4)).sum(axis=1)
    doubling = Bid.QUADRUPLE * (strength >= to_double)
    return jnp.where(turn < DOUBLING, always_bid(auctions) * (strength >= to_bid), doubling)


BASELINE_BIDDERS: dict[str, Bidder] = {
    "pass": always_pass,
    "always": always_bid,
    "threshold": bid_on_top_cards,
}


def hold_auctions(bidder: Bidder, auctions: Auction) -> Auction:
    """To their ends."""
    return jax.lax.while_loop(
        lambda now: (jax.vmap(lambda auction: auction.turn)(now) < N_TURNS).any(),
        lambda now: jax.vmap(place_bid)(now, bidder(now)),
        auctions,
    )


def exploring(bidder: Bidder, epsilon: float, draws: Array) -> Bidder:
    """With chance `epsilon`, any legal bid. `draws`, [B, 7, 2], are uniform in [0, 1)."""

    def explore(auction: Auction, best: Array, draws: Array) -> Array:
        explores, pick = draws[auction.turn]
        ends = jnp.cumsum(auction.legal_bids)
        return jnp.where(explores < epsilon, (ends <= pick * ends[-1]).sum(), best)

    return lambda auctions: jax.vmap(explore)(auctions, bidder(auctions), draws)


def bid_frames(auction: Auction, points: Array, is_settled: Array) -> BidFrames:
    """The turns of one finished auction, [7, ...], with each player's `points`, [3]."""
    turns = np.arange(N_TURNS)
    before = jax.vmap(lambda t: auction._replace(bids=jnp.where(turns < t, auction.bids, SILENT)))
    was_spoken = is_settled & (auction.bids != SILENT)
    return BidFrames(before(turns), auction.bids, points[auction.speakers], was_spoken)


def legal_bids(auctions: Auction) -> Array:
    """[B, 8] bool."""
    return jax.vmap(lambda auction: auction.legal_bids)(auctions)


def _features(auctions: Auction) -> Array:
    """What the speaker knows: its hand, the kitty once it is shown, and the bids so far."""
    hand, shown, turn = jax.vmap(lambda now: (now.hand, now.shown, now.turn))(auctions)
    cards, bids = Masks.of(hand), auctions.bids
    return inputs.as_floats(
        [
            *inputs.card_fields(cards),
            *inputs.shape_fields(cards, Masks.of(DECK - hand), plays_needed(cards)),
            *inputs.card_fields(Masks.of(shown))[:2],
            inputs.one_hot(turn, N_TURNS + 1),
            inputs.one_hot(auctions.bidding, len(BIDDINGS)),
            *(inputs.one_hot(bid, len(Bid), where=bid != SILENT) for bid in bids.T[:-1]),
        ]
    )


def _units(auctions: Auction) -> Array:
    """The rough size of each bid's points, [B, 8], so that all weigh alike in the loss."""

    def of_one(auction: Auction) -> Array:
        is_rob = auction.bidding == BIDDINGS.index("rob")
        for_rob = jnp.maximum(auction.stake, 1) * jnp.where(auction.turn < DOUBLING, _ROB_STAKE, 4)
        return jnp.where(is_rob, for_rob, 2) * FACTORS

    return jax.vmap(of_one)(auctions)
