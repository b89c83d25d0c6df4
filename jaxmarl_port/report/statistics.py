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


def bootstrap_interval(values: np.ndarray, statistic: Statistic) -> np.ndarray:
    """The 95% percentile interval, [2, ...], over resamples of `values`, [..., seeds].

    A resample's statistic is a weighted sum of the sorted values, so no resample is ever built.
    """
    ordered, count = np.sort(values, axis=-1), values.shape[-1]
    # The same resamples at every point of a curve keep its band smooth and repeatable.
    rng, (start, stop) = np.random.default_rng(0), statistic.kept(count)
    at_once = max(_DRAWS_AT_ONCE // count, 1)
    estimates = np.empty((*values.shape[:-1], _RESAMPLES))
    for first in range(0, _RESAMPLES, at_once):
        size = min(at_once, _RESAMPLES - first)
        picks = rng.integers(count, size=(size, count)) + count * np.arange(size)[:, None]
        times_picked = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape)
        times_kept = np.diff(times_picked.cumsum(axis=1).clip(start, stop), prepend=start)
        estimates[..., first : first + size] = ordered @ (times_kept.T / (stop - start))
    estimates.sort()  # after which the percentiles are found several times as fast
    interval = np.percentile(estimates, [2.5, 97.5], axis=-1, overwrite_input=True)
    return interval.clip(ordered[..., 0], ordered[..., -1])  # rounding may pass the bounds


def t_interval(centre: float, standard_error: float, count: int) -> tuple[float, float]:
    """Student's 95% interval for a mean of `count` values. With few, a bootstrap is too narrow."""
    from scipy.special import stdtrit  # slow to import, and only the end of a run needs it

    reach = float(stdtrit(count - 1, 0.975)) * standard_error
    return centre - reach, centre + reach


def unanimous_interval(rate: float, count: int) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval for a `rate` of 0 or 1, where Student's has no width."""
    least = 0.025 ** (1 / count)
    return (least, 1.0) if rate else (0.0, 1 - least)
