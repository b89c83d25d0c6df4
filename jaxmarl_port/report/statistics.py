"""Averages over seeds, and how far to trust them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_RESAMPLES = 2000
_DRAWS_AT_ONCE = 2**20
_NORMAL_QUANTILE = 1.96


@dataclass(frozen=True)
class Statistic:
    """A mean without the lowest and the highest values."""

    trimmed: float  # the share left out at each end

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """[..., seeds] to [...]."""
        start, stop = self.kept(values.shape[-1])
        return np.sort(values, axis=-1)[..., start:stop].mean(axis=-1)

    def kept(self, count: int) -> tuple[int, int]:
        """Where the values that count start and stop, among `count` sorted ones."""
        cut = int(count * self.trimmed)
        return cut, count - cut


mean = Statistic(0)
interquartile_mean = Statistic(0.25)  # Agarwal et al. 2021
STATISTICS = {"mean": mean, "iqm": interquartile_mean}


def student_interval(values: np.ndarray, statistic: Statistic) -> np.ndarray:
    """The 95% interval, [2, ...], of a `statistic` of `values`, [..., seeds]."""
    centre, count = statistic(values), values.shape[-1]
    if count < 2:
        return np.array([centre, centre])
    deviations = values - centre[..., None]
    unit = np.abs(deviations).max(axis=-1, keepdims=True)  # or large values' squares overflow
    spread = unit[..., 0] * bootstrap_error(deviations / np.where(unit, unit, 1), statistic)
    # Resamples of n seeds have (n - 1) / n of the true variance.
    margin = t_quantile(count - 1) * spread * np.sqrt(count / (count - 1))
    return np.array([centre - margin, centre + margin])


def bootstrap_error(values: np.ndarray, statistic: Statistic) -> np.ndarray:
    """The standard deviation of `statistic`, [...], over resamples of `values`, [..., seeds].

    A resample's statistic is a weighted sum of the sorted values, so no resample is ever built.
    """
    count = values.shape[-1]
    start, stop = statistic.kept(count)
    if not start:  # a mean's is known exactly
        return values.std(axis=-1) / np.sqrt(count)
    # The same resamples at every point of a curve keep its band smooth and repeatable.
    ordered, rng = np.sort(values, axis=-1), np.random.default_rng(0)
    at_once = max(_DRAWS_AT_ONCE // count, 1)
    estimates = np.empty((*values.shape[:-1], _RESAMPLES))
    for first in range(0, _RESAMPLES, at_once):
        size = min(at_once, _RESAMPLES - first)
        picks = rng.integers(count, size=(size, count)) + count * np.arange(size)[:, None]
        times_picked = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape)
        times_kept = np.diff(times_picked.cumsum(axis=1).clip(start, stop), prepend=start)
        estimates[..., first : first + size] = ordered @ (times_kept.T / (stop - start))
    return estimates.std(axis=-1)


def mean_interval(values: np.ndarray) -> tuple[float, float]:
    """Student's 95% interval for the mean of `values`, [seeds]."""
    return t_interval(values.mean(), values.std(ddof=1) / np.sqrt(len(values)), len(values))


def t_interval(centre: float, standard_error: float, count: int) -> tuple[float, float]:
    """Student's 95% interval for a mean of `count` values."""
    margin = float(t_quantile(count - 1)) * standard_error
    return centre - margin, centre + margin


def t_quantile(freedom: float | np.ndarray) -> np.ndarray:
    """How many standard errors a 95% interval reaches each way."""
    from scipy.special import stdtrit  # slow to import, and only the end of a run needs it

    return stdtrit(freedom, 0.975)


def unanimous_interval(rate: float, count: int) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval for a `rate` of 0 or 1, where Student's has no width."""
    least = 0.025 ** (1 / count)
    return (least, 1.0) if rate else (0.0, 1 - least)


def welch_margin(games: Sequence[np.ndarray], spread: np.ndarray | None = None) -> np.ndarray:
    """Half the width of Student's interval for the mean over games, [...], with Welch's freedom.

    It holds with few seeds, where a bootstrap's is too narrow. Each game has an array,
    [..., seeds], and weighs the same.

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


def proportion_interval(
    samples: Sequence[Sequence[np.ndarray]], n_pseudo: float
) -> tuple[np.ndarray, np.ndarray]:
    """For the mean over games of values from 0 to 1. It has a width even if all seeds agree.

    It is the normal interval after a sample's games have shared `n_pseudo` values of 0, and as
    many of 1. Each of `samples` has that same mean and adds its own error, as two methods do.
    """
    n_games = len(samples[0])
    pseudo = n_pseudo / n_games
    centre = np.mean([of_game.mean(axis=-1, dtype=float) for of_game in samples[0]], axis=0)
    variance = np.zeros_like(centre)
    for values in (of_game.astype(float) for sample in samples for of_game in sample):
        count = values.shape[-1] + 2 * pseudo
        mean, square = (((values**power).sum(axis=-1) + pseudo) / count for power in (1, 2))
        centre = centre + (mean - values.mean(axis=-1)) / n_games
        variance = variance + (square - mean**2) / max(count - 1, 1) / n_games**2
    margin = _NORMAL_QUANTILE * np.sqrt(variance)
    return centre - margin, centre + margin
