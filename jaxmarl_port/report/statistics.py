"""Averages over seeds, and how far to trust them."""

from dataclasses import dataclass

import numpy as np

_RESAMPLES = 2000
_DRAWS_AT_ONCE = 2**20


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
    spread = unit[..., 0] * bootstrap_spread(deviations / np.where(unit, unit, 1), statistic)
    # Resamples of n seeds have (n - 1) / n of the true variance.
    reach = t_quantile(count - 1) * spread * np.sqrt(count / (count - 1))
    return np.array([centre - reach, centre + reach])


def bootstrap_spread(values: np.ndarray, statistic: Statistic) -> np.ndarray:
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


def t_interval(centre: float, standard_error: float, count: int) -> tuple[float, float]:
    """Student's 95% interval for a mean of `count` values."""
    reach = float(t_quantile(count - 1)) * standard_error
    return centre - reach, centre + reach


def t_quantile(freedom: float | np.ndarray) -> np.ndarray:
    """How many standard errors a 95% interval reaches each way."""
    from scipy.special import stdtrit  # slow to import, and only the end of a run needs it

    return stdtrit(freedom, 0.975)


def unanimous_interval(rate: float, count: int) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval for a `rate` of 0 or 1, where Student's has no width."""
    least = 0.025 ** (1 / count)
    return (least, 1.0) if rate else (0.0, 1 - least)
