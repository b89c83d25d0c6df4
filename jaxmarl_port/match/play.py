"""Plays each row with each column, all on the same episodes."""

import itertools
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.learner import WINNER
from jaxmarl_port.files.figures import printable
from jaxmarl_port.match.players import Player
from jaxmarl_port.match.seating import Seating
from jaxmarl_port.report.naming import grouped
from jaxmarl_port.runner.backend import backend_of
from jaxmarl_port.runner.compilation import enable_compilation_cache, mending_cache
from jaxmarl_port.runner.seeds import Stream, stream_key
from jaxmarl_port.tasks.agents import part_agents


class Results(NamedTuple):
    """R rows, C columns, the G games of `Seating.of_row`, and E episodes."""

    seating: Seating
    returns: np.ndarray  # [2, R, C, G, E] the row's and the column's, as means over their agents
    outcomes: np.ndarray  # [R, C, G, E] the row won (1), drew (0) or lost (-1)
    scores: dict[str, np.ndarray]  # [R, C, G] each of the game's metrics, as a mean over episodes
    is_for_wins: bool  # as in `Pairing`

    @property
    def team_returns(self) -> np.ndarray:
        """The mean over all agents, [R, C, G, E]."""
        share = self.seating.of_row.mean(axis=-1)[:, None]
        return share * self.returns[0] + (1 - share) * self.returns[1]


class Game(NamedTuple):
    """The episodes of two players in one seating, as the first of them sees it."""

    returns: np.ndarray  # [2, E]
    outcomes: np.ndarray  # [E]
    scores: dict[str, float]

    def for_the_other(self) -> "Game":
        return Game(self.returns[::-1], -self.outcomes, self.scores)


def play_all(
    rows: Sequence[Player], columns: Sequence[Player], seating: Seating, n_episodes: int
) -> Results:
    pairs = list(itertools.product(rows, columns))
    ordered = pairs + [pair[::-1] for pair in pairs] * seating.swaps
    unique = {(x.identity, y.identity): (x, y) for x, y in ordered}.values()
    # The weights of a group's pairs fit one compiled program. Every refusal comes before any play.
    meetings = []
    for group in grouped(unique, lambda pair: (pair[0].program, pair[1].program)).values():
        first, second = group[0]
        pairing = first.config.make_pairing(second.config)
        try:
            evaluations = [pairing.seat(seating.sides, held) for held in seating.held]
        except InputError as error:
            runs = printable(f"{first.run} and {second.run}")
            raise InputError(f"{runs} cannot meet: {error}") from None
        meetings += [(group, *numbered) for numbered in enumerate(evaluations)]

    enable_compilation_cache()
    played: dict[tuple[Hashable, Hashable, int], Game] = {}
    key, total = stream_key(0, Stream.MATCH), len(unique) * len(seating.held)
    with mending_cache(), tqdm(total=total, unit=" pairings", disable=None, leave=False) as bar:
        for group, number, evaluation in meetings:
            with backend_of(evaluation).playing(evaluation, n_episodes) as play:
                for first, second in group:
                    metrics = play((first.params, second.params), key)
                    game = _judge(metrics, np.array(seating.sides), seating.held[number])
                    played[first.identity, second.identity, number] = game
                    bar.update()

    def games_of(row: Hashable, column: Hashable) -> list[Game]:
        numbers = range(len(seating.held))
        swapped = [played[column, row, n].for_the_other() for n in numbers if seating.swaps]
        return [played[row, column, n] for n in numbers] + swapped

    games = [game for row, column in pairs for game in games_of(row.identity, column.identity)]
    returns, outcomes, scores = zip(*games, strict=True)
    shape = len(rows), len(columns), len(seating.of_row)
    return Results(
        seating,
        np.stack(returns, axis=1).reshape(2, *shape, -1),
        np.reshape(outcomes, (*shape, -1)),
        {name: np.reshape([own[name] for own in scores], shape) for name in scores[0]},
        pairing.is_for_wins,
    )


def _judge(metrics: dict[str, np.ndarray], sides: np.ndarray, held: np.ndarray) -> Game:
    """A side wins if the game says so, or else by the highest mean return."""
    scores, agents = part_agents(metrics)
    by_agent, winner = np.stack([*agents.values()]), scores.pop(WINNER, None)
    if winner is None:
        ours, theirs = (
            np.max([by_agent[own & (sides == x)].mean(axis=0) for x in set(sides[own])], axis=0)
            for own in (held, ~held)
        )
        is_draw, has_won = np.isclose(ours, theirs, rtol=1e-6, atol=0), ours > theirs
    else:
        is_draw, has_won = winner < 0, np.isin(winner, sides[held])
    return Game(
        np.stack([by_agent[held].mean(axis=0), by_agent[~held].mean(axis=0)]),
        np.select([is_draw, has_won], [0, 1], -1).astype(np.int8),
        {name: float(x.mean()) for name, x in scores.items() if name != "eval_return"},
    )
