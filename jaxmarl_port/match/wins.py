"""Who beat whom in a match of rivals. Axes are R rows, C columns and E episodes."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from jaxmarl_port.match.play import Results
from jaxmarl_port.match.ratings import fit_ratings

_RESAMPLES = 500


class Tally(NamedTuple):
    """Of the row, [R, C, E]."""

    won: np.ndarray
    lost: np.ndarray
    drawn: np.ndarray  # from 0 to 1

    @classmethod
    def of_games(cls, results: Results) -> Self:
        """Each game counts the same."""
        outcome = results.outcomes
        kinds = outcome > 0, outcome < 0, outcome == 0
        return cls(*(kind.mean(axis=2, dtype=np.float32) for kind in kinds))

    @classmethod
    def of_margins(cls, results: Results) -> Self:
        """Duplicate play: an episode goes to whoever earned more in all its seatings together.

        Both have then had every seat and every card, so neither a strong side nor luck decides it.
        It counts by its margin, or many small gains would outweigh a few larger losses.
        """
        row, column = results.returns.mean(axis=3)
        margin = np.where(np.isclose(row, column, atol=1e-6), 0, row - column)
        return cls(margin.clip(min=0), (-margin).clip(min=0), margin == 0)

    def shares(self, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Of wins and of draws: [R, C], or [N, R, C] for N `weights` of the episodes, [N, E]."""
        won, lost, draws = (
            x.mean(axis=-1, dtype=float) if weights is None else np.moveaxis(x @ weights.T, -1, 0)
            for x in self
        )
        at_stake = won + lost
        return won * ((1 - draws) / np.where(at_stake, at_stake, 1)), draws


def margins_matter(results: Results) -> bool:
    """Not where every win is worth the same, as in a game of win, draw and loss."""
    margins = np.abs(np.subtract(*results.returns))[results.outcomes != 0]
    return not (results.is_for_wins or np.allclose(margins, margins[:1], rtol=1e-4))


def rate(
    tally: Tally, rows: Sequence[int], columns: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Ratings, [P], and their 95% bootstrap intervals, [P, 2], of players numbered from 0."""
    count, n_episodes = max(*rows, *columns) + 1, tally.won.shape[-1]
    row, column = np.ix_(rows, columns)
    n_games = np.zeros((count, count))
    n_games[row, column] = n_games[column, row] = 2 * n_episodes

    def points(wins: np.ndarray, draws: np.ndarray) -> np.ndarray:
        table, own = np.zeros((*wins.shape[:-2], count, count)), wins + draws / 2
        table[..., column, row], table[..., row, column] = 1 - own, own
        return table

    ratings = fit_ratings(points(*tally.shares()), n_games)
    evenly = np.full(n_episodes, 1 / n_episodes)
    weights = np.random.default_rng(0).multinomial(n_episodes, evenly, _RESAMPLES) / n_episodes
    resampled = fit_ratings(points(*tally.shares(weights)), n_games, start=ratings)
    return ratings, np.percentile(resampled, [2.5, 97.5], axis=0).T
