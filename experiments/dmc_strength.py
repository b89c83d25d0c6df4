"""Measures a DouDizhu policy in the ways that `jaxmarl-port eval` does not.

python experiments/dmc_strength.py rlcard|calibration|bids|search-time [RUN] [--deals N]
"""

import argparse
import time
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs import doudizhu
from jaxmarl_envs.doudizhu import MAX_TURNS, Auction, State
from jaxmarl_envs.doudizhu.auction import Bidding
from jaxmarl_envs.doudizhu.transcript import Game
from jaxmarl_envs.errors import require_count
from jaxmarl_port import STRONG_POLICY, InputError, episode_keys
from jaxmarl_port.doudizhu.rlcard_match import wins_against_rlcard
from jaxmarl_port.learners.dmc.bidding import BASELINE_BIDDERS, BIDS, hold_auctions, learned_bidder
from jaxmarl_port.learners.dmc.evaluation import points_in_each_place
from jaxmarl_port.learners.dmc.policy import DmcPolicy
from jaxmarl_port.learners.dmc.selfplay import contracts_of
from jaxmarl_port.learners.dmc.stored import open_policy

BATCH = 250


def rlcard(policy: DmcPolicy, n_deals: int) -> None:
    landlord, peasants = wins_against_rlcard(policy.player, n_deals)
    print(f"WP {(landlord + peasants) / 2:.4f}: landlord {landlord:.4f}, peasants {peasants:.4f}")


def calibration(policy: DmcPolicy, n_deals: int) -> None:
    """Of the chosen move's win chance, at every turn of self-play."""
    agent, params = policy._agent, policy.params
    if "wp" not in agent.objectives:
        raise InputError("This policy estimates no win chance. Train one with --win-head.")

    @jax.jit
    def play(auctions: Auction) -> tuple[Array, Array]:
        if BIDS in params:
            auctions = hold_auctions(learned_bidder(params[BIDS]), auctions)

        def turn(games: State, seat: Array) -> tuple[State, Array]:
            positions, contracts = games.position, contracts_of(auctions)
            legal = jax.vmap(doudizhu.legal_moves)(positions)
            moves, _ = agent.best_moves(params, positions, legal, seat, contracts=contracts)
            estimates_of = agent.estimator(params, positions, seat, contracts)
            values = estimates_of(jnp.arange(len(moves)), moves)[:, agent.objectives.index("wp")]
            return jax.vmap(doudizhu.step)(games, moves), jnp.where(games.finished, np.nan, values)

        seats = jnp.arange(MAX_TURNS) % 3
        ends, values = jax.lax.scan(turn, jax.vmap(doudizhu.start_play)(auctions), seats)
        return (values + 1) / 2, doudizhu.score(ends, "wp").T[seats] > 0

    for bidding in dict.fromkeys(policy.biddings):
        played = [jax.device_get(play(batch)) for batch in auctions_of(bidding, n_deals)]
        chance, won = np.concatenate(played, axis=2).reshape(2, -1)
        chance, won = chance[np.isfinite(chance)], won[np.isfinite(chance)]
        tenths = np.clip(chance * 10, 0, 9).astype(int)
        print(f"Bidding: {bidding}. Turns, mean chance and share won, by tenth:")
        for rows in (tenths == tenth for tenth in np.unique(tenths)):
            print(f"{rows.sum():>8,}{chance[rows].mean():>8.3f}{won[rows].mean():>8.3f}")


def bids(policy: DmcPolicy, n_deals: int) -> None:
    """Each baseline against two learned bidders. `eval` has the other way round."""
    biddings = [bidding for bidding in policy.biddings if bidding != "none"]
    policy.require_bidding(biddings[0] if biddings else "points")
    learned = learned_bidder(policy.params[BIDS])
    pairings = [(baseline, learned) for baseline in BASELINE_BIDDERS.values()]
    play = jax.jit(partial(points_in_each_place, policy._agent, policy.params, pairings))
    for bidding in biddings:
        points = np.concatenate(list(map(play, auctions_of(bidding, n_deals))), axis=1)
        for name, own in zip(BASELINE_BIDDERS, points, strict=True):
            margin = 1.96 * own.std() / own.size**0.5
            print(f"{bidding:<8}{name:<11}{own.mean():+.2f} ± {margin:.2f}")


def search_time(policy: DmcPolicy, n_deals: int) -> None:
    """Of `advise` with search, at every turn of self-play that is not forced."""
    advise, seconds = policy.with_search().advise, []
    for number in range(n_deals):
        game = Game(jax.random.key(number))
        while not game.finished:
            started = time.process_time()
            advice = advise(**game.information_state)
            seconds += [time.process_time() - started] * (len(advice) > 1)
            game.play(advice[0].move)
    first, *rest = seconds
    print(f"{len(rest)} moves: mean {np.mean(rest):.3f} CPU-s, most {max(rest):.3f}.")
    print(f"The first, which compiles, took {first:.1f}.")


def auctions_of(bidding: Bidding, n_deals: int) -> list[Auction]:
    """In batches."""

    @jax.jit
    def deal(numbers: Array) -> Auction:
        deal_keys, kitty_keys = (episode_keys(jax.random.key(n), numbers) for n in (0, 1))
        hands = jax.vmap(doudizhu.deal)(deal_keys)
        return jax.vmap(partial(doudizhu.open_auction, bidding=bidding))(hands, kitty_keys)

    return list(map(deal, np.split(np.arange(n_deals), range(BATCH, n_deals, BATCH))))


# With the deals that each plays by default.
MEASURES = {
    "rlcard": (rlcard, 10_000),
    "calibration": (calibration, 5000),
    "bids": (bids, 5000),
    "search-time": (search_time, 20),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=MEASURES)
    parser.add_argument("run", type=Path, nargs="?", default=STRONG_POLICY)
    parser.add_argument("--deals", type=int)
    arguments = parser.parse_args()
    measure, n_deals = MEASURES[arguments.measure]
    try:
        n_deals = n_deals if arguments.deals is None else arguments.deals
        require_count("--deals", n_deals, minimum=1)
        measure(open_policy(arguments.run), n_deals)
    except InputError as error:
        parser.error(str(error))
