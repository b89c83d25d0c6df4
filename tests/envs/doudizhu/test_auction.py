"""Bidding and scoring, by worked examples and by listing every auction."""

import jax
import numpy as np
import pytest

from jaxmarl_envs import InputError
from jaxmarl_envs import doudizhu as ddz
from jaxmarl_envs.doudizhu.auction import BIDDINGS, N_TURNS
from jaxmarl_envs.doudizhu.bid_notation import parse_auction, place_typed_bid, standing_of

step, start_play, settle = map(jax.jit, (ddz.step, ddz.start_play, ddz.settle))

# By seat. The landlord's last three cards are the kitty.
HANDS = ("3456789TJQKA2222 3 3BR", "444555666777 888 99", "3 9 TTTJJJQQQKKKAAA")
CHAIN = "3456789TJQKA"
SPRING = [CHAIN, "", "", "2222", "", "", "BR", "", "", "33"]  # two bombs
PLAIN_WIN = ["3", "9", "A", "2", "", "", CHAIN, "", "", "2223", "", "", "B", "", "", "R"]
ONE_BOMB = ["3", "9", "A", "2", "", "", CHAIN, "", "", "2223", "", "", "BR"]
ANTI_SPRING = ["3", "9", "", "", "444555666777888", "", "", "9"]
PLAIN_LOSS = ["3", "", "", "3", "9", "", "", "444555666777888", "", "", "9"]


def auction_after(bidding, bids, landlord=0):
    hands = np.array([ddz.parse_cards(hand) for hand in HANDS])
    kitty = ddz.parse_cards("3BR")
    hands[0] -= kitty
    silence = np.full(N_TURNS, -1, np.int8)
    auction = ddz.Auction(
        np.roll(hands, landlord, 0), kitty, silence, np.int8(BIDDINGS.index(bidding))
    )
    for bid in bids.split():
        auction = place_typed_bid(auction, bid)
    return jax.device_get(auction)


@pytest.mark.parametrize(
    ("bidding", "bids", "landlord", "moves", "points"),
    [
        ("points", "1 pass pass", 0, PLAIN_WIN, [2, -1, -1]),
        ("points", "1 2 pass", 1, PLAIN_LOSS, [2, -4, 2]),
        ("points", "pass 3", 1, ONE_BOMB, [-6, 12, -6]),  # 3 x 2
        ("points", "1 2 3", 2, SPRING, [-24, -24, 48]),  # 3 x 2 x 2 x 2
        ("points", "2 pass pass", 0, ANTI_SPRING, [-8, 4, 4]),  # 2 x 2
        ("rob", "pass pass call pass pass pass", 2, PLAIN_WIN, [-1, -1, 2]),
        ("rob", "call rob pass pass pass pass pass", 1, PLAIN_LOSS, [2, -4, 2]),
        ("rob", "call rob rob rob pass pass pass", 0, ONE_BOMB, [32, -16, -16]),  # 8 x 2
        # The stake is 4, and the landlord's 2 makes it 8. Only the seat after it quadruples.
        ("rob", "pass call rob rob x2 x4 pass", 1, PLAIN_WIN, [-8, 40, -32]),
        ("rob", "call pass pass x4 pass x2", 0, ANTI_SPRING, [-24, 8, 16]),
        ("none", "", 0, SPRING, [8, -4, -4]),  # as `adp`, which counts no spring
    ],
)
def test_worked_examples_of_scoring(bidding, bids, landlord, moves, points):
    auction = auction_after(bidding, bids, landlord)
    assert standing_of(auction)[::2][:2] == (N_TURNS, landlord)
    game, first_move = start_play(auction), ddz.parse_move(moves[0])
    assert game.hands.tolist() == [ddz.parse_cards(hand).tolist() for hand in HANDS]
    for move in moves:
        assert not settle(auction, game, first_move).any()
        game = step(game, ddz.parse_legal_move(game.position, move))
    assert settle(auction, game, first_move).tolist() == points


@pytest.mark.parametrize("bidding", ["points", "rob"])
def test_a_deal_that_all_pass_is_over_and_pays_nothing(bidding):
    auction = auction_after(bidding, "pass pass pass")
    game = start_play(auction)
    assert game.finished
    assert not settle(auction, game, 0).any()


def every_auction(auction, spoken=()):
    standing = standing_of(auction)
    if standing.turn == N_TURNS:
        yield spoken
    else:
        for bid in standing.offered:
            yield from every_auction(
                place_typed_bid(auction, bid), (*spoken, (standing.speaker, bid))
            )


def test_every_auction_for_points():
    listed = {
        " ".join(bid for _, bid in bids) for bids in every_auction(auction_after("points", ""))
    }
    assert listed == {
        *("3", "pass 3", "1 3", "2 3", "pass pass 3", "pass 1 3", "pass 2 3", "1 pass 3"),
        *("1 2 3", "2 pass 3", "pass pass 2", "pass 1 2", "1 pass 2", "pass pass 1"),
        *("pass pass pass", "pass 1 pass", "pass 2 pass", "1 pass pass", "1 2 pass", "2 pass pass"),
    }


def test_every_auction_of_call_and_rob():
    auctions = list(every_auction(auction_after("rob", "")))
    # By who calls: 7, 3 and 1 ways to settle the landlord, and then three choices for each seat.
    assert len(auctions) == 1 + (7 + 3 + 1) * 3**3
    for bids in filter(lambda bids: len(bids) > 3, auctions):
        claims = [player for player, bid in bids if bid in ("call", "rob")]
        speakers = [player for player, _ in bids]
        robs_back = claims[:1] * (len(bids) == 7)
        assert speakers == [0, 1, 2, *robs_back, *((claims[-1] + n) % 3 for n in range(3))]


def test_an_illegal_bid_counts_as_a_pass():
    auction = auction_after("points", "2")
    after = jax.jit(jax.vmap(ddz.place_bid, (None, 0)))(auction, np.array([-1, 1, 2, 3, 4, 99]))
    assert after.bids[:, 1].tolist() == [0, 0, 0, 3, 0, 0]


def test_the_contract_tells_each_seats_bids_and_no_hidden_card():
    contract = jax.jit(lambda auction: auction.contract)
    after = contract(auction_after("rob", "pass call rob rob x2 x4 pass"))
    bids = [[bid.name for bid in ddz.Bid if said >> bid & 1] for said in after.said.tolist()]
    assert bids == [["CALL", "ROB", "DOUBLE"], ["ROB", "QUADRUPLE"], ["PASS"]]
    assert ddz.format_cards(after.kitty) == "3BR"
    for bidding, bids in (("none", ""), ("rob", "call rob"), ("points", "1")):
        assert not contract(auction_after(bidding, bids)).kitty.any()


def test_the_kitty_is_any_three_of_the_twenty():
    hands = np.array([ddz.parse_cards(hand) for hand in HANDS])
    keys = jax.random.split(jax.random.key(0), 4000)
    auctions = jax.jit(jax.vmap(lambda key: ddz.open_auction(hands, key, "points")))(keys)
    first, kitty = np.asarray(auctions.hands)[:, 0], np.asarray(auctions.kitty)
    assert (first + kitty == hands[0]).all()
    assert first.min() == 0
    np.testing.assert_allclose(kitty.mean(axis=0), hands[0] * 3 / 20, atol=0.035)


@pytest.mark.parametrize(
    ("bidding", "bids", "kitty", "message"),
    [
        ("points", "2 1", None, "Bid 2: '1' cannot be bid now. Choose from: pass, 3"),
        ("points", "3 pass", "345", "Bid 2: The auction is over"),
        ("points", "four", None, "Bid 1: 'four' is not a bid"),
        ("rob", "pass rob", None, "Bid 2: 'rob' cannot be bid now. Choose from: pass, call"),
        ("rob", "call pass pass rob", "345", "Bid 4: .* pass, x2, x4"),
        ("rob", "不叫 pass 0", None, "All three passed"),
        ("rob", "call", "345", "face down"),
        ("points", "3", None, "give the kitty"),
        ("points", "3", "34", "not '34'"),
        ("auction", "", None, "no bidding 'auction'"),
    ],
)
def test_an_impossible_auction_is_refused_with_its_turn(bidding, bids, kitty, message):
    with pytest.raises(InputError, match=message):
        parse_auction(bidding, bids.split(), kitty)


def test_an_auction_opens_by_name_or_by_index():
    hands = np.array([ddz.parse_cards(hand) for hand in HANDS])
    for bidding in ("rob", BIDDINGS.index("rob")):
        auction = ddz.open_auction(hands, jax.random.key(0), bidding)
        assert BIDDINGS[auction.bidding] == "rob"
