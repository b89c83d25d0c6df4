"""Statistics over games, with stratified bootstrap intervals (Agarwal et al. 2021).

A method's `Scores` have an array for each game, [seeds], normalised to go from 0 to 1. Every game
weighs the same. A resample draws, for each game, as many of its seeds as it has. Games are never
resampled.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxmarl_port.report.statistics import interquartile_mean, proportion_interval, welch_margin

Scores = Sequence[np.ndarray]

_AGGREGATE_RESAMPLES = 50_000
_CURVE_RESAMPLES = 5000
_RESAMPLES = 2000
_DRAWS_AT_ONCE = 2**21
_PSEUDO_SEEDS = 2  # as in Agresti and Coull's interval for a share
_PSEUDO_RIVALS = 0.25  # fewer, as it takes more to beat every rival than to pass a threshold
THRESHOLDS = np.linspace(0, 1, 100)


class Estimate(NamedTuple):
    """Each is a number, or [points] along a curve."""

    point: np.ndarray
    low: np.ndarray  # of the 95% interval, widened for few seeds. NaN if a game has one seed
    high: np.ndarray
    percentile_low: np.ndarray  # of the plain bootstrap's, which rliable gives
    percentile_high: np.ndarray

    @property
    def widened(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.point, self.low, self.high

    @property
    def plain(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.point, self.percentile_low, self.percentile_high

    def complement(self) -> "Estimate":
        point, low, high, plain_low, plain_high = (1 - x for x in self)
        return Estimate(point, high, low, plain_high, plain_low)


def aggregate(scores: Scores) -> dict[str, Estimate]:
    counts = _counts(scores)

    def statistics(values: np.ndarray) -> np.ndarray:
        """[resamples, entries] to [resamples, 4]."""
        means = _by_game(values, counts)
        gap = 1 - _by_game(np.minimum(values, 1), counts).mean(axis=-1)
        return np.c_[_iqm(values, counts), means.mean(-1), np.median(means, axis=-1), gap]

    iqm, mean, median, gap = _bootstrap(scores, statistics, _AGGREGATE_RESAMPLES).T
    order = np.argsort([of_game.mean() for of_game in scores])
    middle = [scores[game] for game in order[(len(order) - 1) // 2 : len(order) // 2 + 1]]
    return {
        "iqm": _around(iqm, welch_margin(_winsorized(scores), iqm[1:].std()), scores),
        "mean": _around(mean, welch_margin(scores), scores),
        "median": _around(median, welch_margin(middle, median[1:].std()), scores),
        "optimality_gap": _around(gap, welch_margin([np.minimum(x, 1) for x in scores]), scores),
    }


def iqm_and_mean(scores: Scores) -> tuple[float, float]:
    """Without intervals, which take far longer."""
    values, counts = np.concatenate(scores), _counts(scores)
    return float(_iqm(values, counts)), float(_by_game(values, counts).mean())


def sample_efficiency(curves: Scores) -> Estimate:
    """The IQM at each point. Each game's curves are [points, seeds]."""
    counts = _counts(curves)
    iqms = _bootstrap(curves, lambda values: _iqm(values, counts).T, _CURVE_RESAMPLES)
    return _around(iqms, welch_margin(_winsorized(curves), iqms[1:].std(axis=0)), curves)


def performance_profile(scores: Scores, thresholds: np.ndarray = THRESHOLDS) -> Estimate:
    """The share of a game's seeds that are above each threshold, as a mean over games."""
    is_above = [(of_game > thresholds[:, None]).astype(np.float32) for of_game in scores]
    counts = _counts(scores)
    shares = _bootstrap(is_above, lambda x: _by_game(x, counts).mean(axis=-1).T, _RESAMPLES)
    return _estimate(shares, proportion_interval([is_above], _PSEUDO_SEEDS), scores)


def probability_of_improvement(ours: Scores, theirs: Scores) -> Estimate:
    """That a seed of ours beats one of theirs on a game, a tie counting half."""
    rng, chances, wins, losses = np.random.default_rng(0), [], [], []
    for x, y in zip(ours, theirs, strict=True):
        x_weights, y_weights = _weights(rng, len(x)), _weights(rng, len(y))
        beaten = _share_beaten(x, y, y_weights)
        chances.append((x_weights * beaten).sum(axis=1))
        wins.append(beaten[0])
        losses.append(1 - _share_beaten(y, x, x_weights[:1])[0])
    interval = proportion_interval([wins, losses], _PSEUDO_RIVALS)
    return _estimate(np.mean(chances, axis=0).clip(0, 1), interval, [*ours, *theirs])


def _share_beaten(x: np.ndarray, y: np.ndarray, y_weights: np.ndarray) -> np.ndarray:
    """Of `y` by each of `x`, [resamples, seeds of x]. No pair is ever built."""
    order = np.argsort(y)
    below = np.pad(y_weights[:, order].cumsum(axis=1), ((0, 0), (1, 0)))
    return (below[:, y[order].searchsorted(x)] + below[:, y[order].searchsorted(x, "right")]) / 2


def _weights(rng: np.random.Generator, count: int) -> np.ndarray:
    """[1 + resamples, count]: each seed's share of the sample itself, and of each resample."""
    even = np.full(count, 1 / count)
    return np.vstack([even, rng.multinomial(count, even, _RESAMPLES) / count])


def _counts(scores: Scores) -> np.ndarray:
    return np.array([of_game.shape[-1] for of_game in scores])


def _by_game(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Means, from [..., entries] to [..., games]."""
    return np.add.reduceat(values, counts.cumsum() - counts, axis=-1) / counts


def _iqm(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """[..., entries] to [...]. Entries that weigh the same are left out whole, as rliable does."""
    if not np.ptp(counts):
        return interquartile_mean(values)
    ordered, kept = _middle_half(values, counts)
    return (ordered * kept).sum(axis=-1) / kept.sum(axis=-1)


def _middle_half(values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted entries, and how much of each one's weight lies between the quartiles."""
    order = np.argsort(values, axis=-1)
    reached = np.repeat(1 / counts / len(counts), counts)[order].cumsum(axis=-1)
    kept = np.diff(reached.clip(0.25, 0.75), prepend=0.25)
    return np.take_along_axis(values, order, axis=-1), kept


def _winsorized(scores: Scores) -> Scores:
    """Held within the quartiles, beyond which a score does not move the IQM."""
    ordered, kept = _middle_half(np.concatenate(scores, axis=-1), _counts(scores))
    middle = np.where(kept > 1e-12, ordered, np.nan)
    low, high = (find(middle, axis=-1, keepdims=True) for find in (np.nanmin, np.nanmax))
    return [of_game.clip(low, high) for of_game in scores]


def _around(values: np.ndarray, margin: np.ndarray, scores: Scores) -> Estimate:
    return _estimate(values, (values[0] - margin, values[0] + margin), scores)


def _estimate(
    values: np.ndarray, interval: tuple[np.ndarray, np.ndarray], scores: Scores
) -> Estimate:
    """From a statistic's `values`, [1 + resamples, ...], with its percentiles widened to this."""
    point, (plain_low, plain_high) = values[0], np.percentile(values[1:], [2.5, 97.5], axis=0)
    ends = np.array([*np.clip(interval, 0, 1), point, plain_low, plain_high])
    if _counts(scores).min() < 2:  # nothing tells how that game's seeds vary
        ends[:] = np.nan
    return Estimate(point, ends.min(axis=0), ends.max(axis=0), plain_low, plain_high)


def _bootstrap(
    scores: Scores, statistic: Callable[[np.ndarray], np.ndarray], n_resamples: int
) -> np.ndarray:
    """`statistic` of the scores themselves and then of each resample, [1 + resamples, K].

    It takes all games' entries, [..., resamples, entries], and gives [resamples, K].
    """
    joined = np.concatenate(scores, axis=-1)
    picks = _picks(_counts(scores), n_resamples, max(_DRAWS_AT_ONCE // joined.size, 1))
    resampled = (statistic(joined[..., each]) for each in picks)
    return np.concatenate([statistic(joined[..., None, :]), *resampled])


def _picks(counts: np.ndarray, n_resamples: int, at_once: int) -> Iterator[np.ndarray]:
    """Indices into the joined entries, [resamples, entries]."""
    rng = np.random.default_rng(0)
    sizes, starts = np.repeat(counts, counts), np.repeat(np.cumsum(counts) - counts, counts)
    for done in range(0, n_resamples, at_once):
        draws = rng.random((min(at_once, n_resamples - done), len(sizes)))
        yield starts + (draws * sizes).astype(int)
