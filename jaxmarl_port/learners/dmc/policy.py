"""A trained seed: advice in any position, batched play, and replays."""

import mimetypes
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import jax
import numpy as np
from jax import Array

from jaxmarl_envs import doudizhu
from jaxmarl_envs.doudizhu import Auction, Bid, Contract, Objective, Position
from jaxmarl_envs.doudizhu.auction import N_TURNS, Bidding
from jaxmarl_envs.doudizhu.bid_notation import (
    BID_NAMES,
    parse_auction,
    require_kitty_fits,
    standing_of,
    with_speakers_hand,
)
from jaxmarl_envs.doudizhu.notation import split_turns
from jaxmarl_envs.doudizhu.transcript import Game
from jaxmarl_envs.errors import InputError
from jaxmarl_port.files.disk import write_output
from jaxmarl_port.learners.dmc.agent import Agent, AnySeatPlayer, Weights
from jaxmarl_port.learners.dmc.bidding import BIDS, bid_estimates
from jaxmarl_port.learners.dmc.search import search, searching_player

_ALTERNATIVES = 3

_rate_moves = jax.jit(Agent.rate_moves, static_argnums=0)
_search = jax.jit(search, static_argnums=0)
_bid_estimates = jax.jit(bid_estimates)
_contract = jax.jit(lambda auction: auction.contract)


class _Valued(NamedTuple):
    move: str
    value: float


class Advice(_Valued):
    """The pair (move, value). Its `win_chance` is None if the policy does not estimate one."""

    win_chance: float | None = None

    def __new__(cls, move: str, value: float, win_chance: float | None = None) -> Self:
        advice = super().__new__(cls, move, value)
        advice.win_chance = win_chance
        return advice

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, win_chance={self.win_chance!r})"


def format_advice(advice: Iterable[Advice]) -> str:
    def describe(each: Advice) -> str:
        chance = "" if each.win_chance is None else f", wins {each.win_chance:.0%}"
        return f"{each.move or 'pass'} ({each.value:+.2f}{chance})"

    return ", ".join(map(describe, advice))


@dataclass(frozen=True, eq=False)
class DmcPolicy:
    """Greedy play in all three seats, and bids if it has learned them."""

    _agent: Agent
    params: Weights
    objective: Objective  # the reward that its values estimate
    biddings: tuple[Bidding, ...] = ("none",)  # the kinds of deal that it was trained on
    searches: bool = False

    def with_search(self) -> Self:
        """The same policy, whose `advise` and `player` search before they choose a move."""
        return replace(self, searches=True)

    def playing_for(self, objective: Objective) -> Self:
        """The same policy, ranking its moves by another reward that it estimates."""
        known = self._agent.objectives
        if objective not in known:
            raise InputError(
                f"This policy estimates only {' and '.join(known)}, not {objective}. Train one "
                f"with --objective {objective}."
            )
        objectives = (objective, *(name for name in known if name != objective))
        return replace(
            self, _agent=replace(self._agent, objectives=objectives), objective=objective
        )

    def advise(
        self,
        hand: str,
        history: str | Iterable[str] = (),
        *,
        bidding: str | None = None,
        bids: str | Iterable[str] = (),
        kitty: str | None = None,
    ) -> list[Advice]:
        """Every legal move and its value, best first. "" is a pass.

        `hand` is what the player to move now holds. `history` is every move so far, passes
        included, starting with the landlord's first. It may hold any move that DouZero's engine
        allows, though only this game's moves are advised.

        With `bidding`, `bids` are all so far, and `kitty` is the three cards once they are shown.
        Until the auction ends, the advice is on bids, and values are points.
        """
        history, bids = split_turns(history, "history"), split_turns(bids, "bids")
        if bidding is None:
            if bids or kitty is not None:
                raise InputError("Bids and a kitty need the kind of bidding too: points or rob.")
            return self._advise_move(doudizhu.parse_position(hand, history), None)
        auction = parse_auction(bidding, bids, kitty)
        self.require_bidding(bidding)
        if standing_of(auction).turn < N_TURNS:
            if history:
                raise InputError(
                    f"The auction has not ended after {len(bids)} bids, so no move can have been "
                    "played. List every bid and every pass, with those of the doubling."
                )
            return self._advise_bid(with_speakers_hand(auction, hand))
        position = doudizhu.parse_position(hand, history)
        require_kitty_fits(jax.device_get(position), np.asarray(auction.kitty))
        return self._advise_move(position, _contract(auction))

    def require_bidding(self, bidding: str) -> None:
        if bidding not in self.biddings:
            raise InputError(
                f"This policy has not learned to bid by {bidding}. Use the strong policy in the "
                f"package, or train one with --bidding {bidding}."
            )

    @property
    def player(self) -> AnySeatPlayer:
        """A pure function of a batch of positions, for `doudizhu.play_games`."""
        if self.searches:
            return searching_player(self._agent, self.params)
        return self._agent.player(self.params)

    def replay(self, key: Array, path: str | os.PathLike[str]) -> None:
        """Writes one game of self-play as text, with the values behind each move."""
        if (mimetypes.guess_type(path)[0] or "").startswith(("image/", "video/")):
            raise InputError(f"A replay of DouDizhu is text. End the name of {path} with .txt.")
        game = Game(key, self.biddings[0])
        lines = [*game.describe_hands(), ""]
        lines.append(f"turn  {'seat':<15}{'hand':<22}its move ({self.objective} value); next best")
        while not game.finished:
            best, *others = self.advise(**game.information_state)[: 1 + _ALTERNATIVES]
            choice = "; ".join(filter(None, [format_advice([best]), format_advice(others)]))
            turn = "bid" if game.is_bidding else len(game.history) + 1
            lines.append(f"{turn:>4}  {game.name_of(game.mover):<15}{game.hand:<22}{choice}")
            game.play(best.move)
        write_output(Path(path), "\n".join([*lines, "", game.describe_result(), ""]).encode())

    def _advise_move(self, position: Position, contract: Contract | None) -> list[Advice]:
        rate, objectives = _search if self.searches else _rate_moves, self._agent.objectives
        moves, estimates = jax.device_get(rate(self._agent, self.params, position, contract))
        advice, n_legal = [], np.isfinite(estimates[:, 0]).sum()
        for index in np.argsort(-estimates[:, 0], kind="stable")[:n_legal]:
            values = dict(zip(objectives, estimates[index].tolist(), strict=True))
            chance = min(max((values["wp"] + 1) / 2, 0.0), 1.0) if "wp" in values else None
            advice.append(Advice(doudizhu.format_move(moves[index]), values[objectives[0]], chance))
        return advice

    def _advise_bid(self, auction: Auction) -> list[Advice]:
        from scipy.special import expit  # slow to import, and only advice on bids needs it

        auctions = jax.tree.map(lambda x: np.asarray(x)[None], auction)
        (points,), (logits,) = jax.device_get(_bid_estimates(self.params[BIDS], auctions))
        standing = standing_of(auction)
        advice = {
            bid: Advice(BID_NAMES[bid], float(points[bid]), float(expit(logits[bid])))
            for bid in np.flatnonzero(standing.legal_bids).tolist()
        }
        if standing.is_last_chance:
            advice[Bid.PASS] = Advice(BID_NAMES[Bid.PASS], 0.0, None)
        return sorted(advice.values(), key=lambda each: -each.value)
