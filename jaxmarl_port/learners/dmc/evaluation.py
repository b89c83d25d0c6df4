"""Matches of card play and of bidding. An episode is one deal, and E counts them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs import doudizhu
from jaxmarl_envs.doudizhu import SEATS, Auction, Objective, State
from jaxmarl_envs.doudizhu.auction import Bidding
from jaxmarl_envs.errors import InputError
from jaxmarl_envs.sides import Sides
from jaxmarl_port.core.config import Config
from jaxmarl_port.core.learner import Evaluation, Metrics, Pairing, episode_keys
from jaxmarl_port.learners.dmc.agent import Agent, AnySeatPlayer, Weights, play_out
from jaxmarl_port.learners.dmc.bidding import (
    BASELINE_BIDDERS,
    BIDS,
    Bidder,
    hold_auctions,
    learned_bidder,
)
from jaxmarl_port.learners.dmc.options import DmcOptions
from jaxmarl_port.learners.dmc.search import searching_player
from jaxmarl_port.learners.dmc.selfplay import contracts_of
from jaxmarl_port.tasks.agents import by_agent, cannot_meet
from jaxmarl_port.xla.trees import take

BASELINES: dict[str, AnySeatPlayer] = {
    "random": doudizhu.random_player,
    "rule": doudizhu.rule_player,
}

_SIDES = (0, 1, 1)  # of the landlord and the peasants
# Every seed, update and run meets the same deals, which takes their luck out of comparisons.
_DEAL_SEED = 2106_06135
CHOOSING_DEAL_SEED = _DEAL_SEED + 2  # of the deals on which --keep best chooses


@dataclass(frozen=True, eq=False)
class Match:
    """Each deal is played as the landlord and as the peasants.

    The first opponent gives the metrics their plain names. Others add `wp_NAME`, `adp_NAME`.
    """

    agent: Agent
    objective: Objective
    opponents: Mapping[str, AnySeatPlayer] = field(default_factory=BASELINES.copy)
    deals: np.ndarray | None = None  # [episodes, 3, 15], in place of the standard ones
    searches: bool = False
    biddings: tuple[Bidding, ...] = ()  # in which to play the baseline bidders too
    deal_seed: int = _DEAL_SEED

    def evaluate(self, params: Weights, key: Array, episodes: Array) -> Metrics:
        if self.deals is None:
            deals = jax.vmap(doudizhu.deal)(episode_keys(jax.random.key(self.deal_seed), episodes))
        else:
            deals = jnp.asarray(self.deals)[episodes]
        player = (
            searching_player(self.agent, params) if self.searches else self.agent.player(params)
        )
        keys = episode_keys(key, episodes)
        ends = play_both_sides(player, list(self.opponents.values()), deals, keys)

        def reward(objective: Objective) -> Array:
            """Ours, [sides, opponents, E]."""
            by_seat = doudizhu.score(ends, objective)
            return jnp.stack([by_seat[0, ..., 0], by_seat[1, ..., 1]])

        won = (reward("wp") > 0).astype(jnp.float32)
        # The landlord stakes a point against each peasant, so ADP is twice the reward.
        wp, adp = won.mean(axis=0), 2 * reward("adp").mean(axis=0)
        metrics = {
            "eval_return": reward(self.objective).mean(axis=0)[0],
            "wp": wp[0],
            "adp": adp[0],
            "wp_landlord": won[0, 0],
            "wp_peasants": won[1, 0],
        }
        for index, name in list(enumerate(self.opponents))[1:]:
            metrics |= {f"wp_{name}": wp[index], f"adp_{name}": adp[index]}
        return metrics | (self._score_bids(params, deals, episodes) if self.biddings else {})

    def _score_bids(self, params: Weights, deals: Array, episodes: Array) -> Metrics:
        keys = episode_keys(jax.random.key(_DEAL_SEED + 1), episodes)
        kinds = [
            jax.vmap(partial(doudizhu.open_auction, bidding=x))(deals, keys) for x in self.biddings
        ]
        auctions = jax.tree.map(lambda *x: jnp.concatenate(x), *kinds)
        ours = learned_bidder(params[BIDS])
        pairings = [(ours, theirs) for theirs in BASELINE_BIDDERS.values()]
        points = points_in_each_place(self.agent, params, pairings, auctions)
        names = (f"{kind}_v_{name}" for name in BASELINE_BIDDERS for kind in self.biddings)
        return dict(zip(names, points.reshape(-1, len(deals)), strict=True))


def play_both_sides(
    player: AnySeatPlayer, opponents: Sequence[AnySeatPlayer], deals: Array, keys: Array
) -> State:
    """The ends of `deals`, [E, 3, 15], as [2, opponents, E, ...]: `player` is the landlord first.

    All games run in one batch and all seats in one loop, so each player is compiled once.
    """
    shape = (2, len(opponents), len(deals))

    def play_turn(carry: tuple[State, Array]) -> tuple[State, Array]:
        games, turn = carry
        seat, positions = turn % len(SEATS), games.position
        side = jnp.minimum(seat, 1)  # in which `player` has this seat
        turn_keys = jax.vmap(jax.random.fold_in, (0, None))(keys, turn)
        own = jax.tree.map(lambda x: jax.lax.collapse(x[side], 0, 2), positions)
        ours = player(own, jnp.tile(turn_keys, len(opponents)), seat).reshape(shape[1:])
        theirs = [
            opponent(jax.tree.map(lambda x, i=i: x[1 - side, i], positions), turn_keys, seat)
            for i, opponent in enumerate(opponents)
        ]
        moves = jnp.where(jnp.arange(2)[:, None, None] == side, ours, jnp.stack(theirs))
        return jax.vmap(jax.vmap(jax.vmap(doudizhu.step)))(games, moves), turn + 1

    games = jax.tree.map(
        lambda x: jnp.broadcast_to(x, shape + x.shape[1:]), jax.vmap(doudizhu.start)(deals)
    )
    first = (games, jnp.int32(0))
    return jax.lax.while_loop(lambda carry: ~carry[0].finished.all(), play_turn, first)[0]


def points_in_each_place(
    agent: Agent, params: Weights, pairings: Sequence[tuple[Bidder, Bidder]], auctions: Auction
) -> Array:
    """The mean points of a pairing's first bidder against two of its second, [pairings, E].

    Each of `auctions`, [E, ...], is held three times, so that it has every hand and every turn.
    The card play is the same in every seat.
    """
    shape = (len(pairings), 3, len(auctions.bids))
    pairing, place, deal = np.indices(shape).reshape(3, -1)

    def bid(now: Auction) -> Array:
        bids = {bidder: bidder(now) for bidder in dict.fromkeys(sum(pairings, ()))}
        is_ours = jax.vmap(lambda auction: auction.speaker)(now) == place
        return jnp.select(
            [pairing == n for n in range(len(pairings))],
            [jnp.where(is_ours, bids[ours], bids[theirs]) for ours, theirs in pairings],
        )

    held = hold_auctions(bid, take(auctions, deal))
    games = jax.vmap(doudizhu.start_play)(held)
    ends, first_moves = play_out(agent, params, games, 0, contracts_of(held))
    points = jax.vmap(doudizhu.settle)(held, ends, first_moves)
    return points[np.arange(len(place)), place].reshape(shape).mean(axis=1)


def pair_players(first: DmcOptions, second: Config) -> Pairing:
    """Two runs at one table: the first is the landlord, and the second both peasants."""
    if not isinstance(second, DmcOptions):
        raise cannot_meet(first.method, second.method)

    def evaluate(params: Any, key: Array, episodes: Array) -> Metrics:
        landlord, peasant = first.agent.player(params[0]), second.agent.player(params[1])
        keys = episode_keys(key, episodes)
        ends = doudizhu.play_games(
            [landlord, peasant, peasant], jax.vmap(doudizhu.deal)(keys), keys
        )
        # The landlord stakes a point against each peasant, so ADP is twice the reward.
        return by_agent(2 * doudizhu.score(ends, "adp")[:, :1] * jnp.array([1, -1, -1]))

    def seat(sides: Sides, held: np.ndarray) -> Evaluation:
        if sides != _SIDES:
            raise InputError(
                "In DouDizhu the sides are the landlord and the peasants. Leave --sides out."
            )
        return Evaluation(evaluate)

    return Pairing(_SIDES, seat, is_for_wins=True)
