"""95% intervals over games that hold with few seeds, where a bootstrap's are too narrow.

Each game has an array, [..., seeds], and weighs the same.
"""

from collections.abc import Sequence

import numpy as np

from jaxmarl_port.report.statistics import t_quantile

_NORMAL_QUANTILE = 1.96


def welch_reach(games: Sequence[np.ndarray], spread: np.ndarray | None = None) -> np.ndarray:
    """Half the width of Student's interval for the mean over games, [...], with Welch's freedom.

    Another statistic gives its bootstrap's standard deviation as `spread`, and as `games` the
    values whose mean it follows. Those then only share its variance out among the games.
    """
    counts = np.array([of_game.shape[-1] for of_game in games])
    freedoms = np.maximum(counts - 1, 1)
    variances = np.stack([of_game.var(axis=-1, dtype=float) for of_game in games], -1) / freedoms
    # If no game's values vary, the one with the fewest seeds is taken to.
    is_fewest = np.arange(len(games)) == counts.argmin()
    shares = np.where(variances.any(axis=-1, keepdims=True), variances, is_fewest)
    shares /= shares.sum(axis=-1, keepdims=True)
    if spread is None:
        error = np.sqrt(variances.sum(axis=-1)) / len(games)
    else:  # resamples of n seeds have (n - 1) / n of the true variance
        error = spread / np.sqrt((shares * freedoms / counts).sum(axis=-1))
    return t_quantile(1 / (shares**2 / freedoms).sum(axis=-1)) * error


def share_interval(
    samples: Sequence[Sequence[np.ndarray]], n_made_up: float
) -> tuple[np.ndarray, np.ndarray]:
    """For the mean over games of values from 0 to 1. It has a width even if all seeds agree.

    It is the normal interval after a sample's games have shared `n_made_up` values of 0, and as
    many of 1. Each of `samples` has that same mean and adds its own error, as two methods do.
    """
    n_games = len(samples[0])
    made_up = n_made_up / n_games
    centre = np.mean([of_game.mean(axis=-1, dtype=float) for of_game in samples[0]], axis=0)
    variance = np.zeros_like(centre)
    for values in (of_game.astype(float) for sample in samples for of_game in sample):
        count = values.shape[-1] + 2 * made_up
        mean, square = (((values**power).sum(axis=-1) + made_up) / count for power in (1, 2))
        centre = centre + (mean - values.mean(axis=-1)) / n_games
        variance = variance + (square - mean**2) / max(count - 1, 1) / n_games**2
    reach = _NORMAL_QUANTILE * np.sqrt(variance)
    return centre - reach, centre + reach
