"""How closely messages follow their meanings. SciPy is imported late, as that is slow."""

import numpy as np

_SHUFFLES = 100
_ROUNDING = 1e-9


def topographic_similarity(meanings: np.ndarray, messages: np.ndarray) -> float | None:
    """Whether like `meanings`, [N, F], have like `messages`, [N, M].

    It is Spearman's correlation of their distances over all pairs, or None if one side's are equal.
    """
    from scipy.stats import rankdata

    ranks = [rankdata(_distances(rows)) for rows in (meanings, messages)]
    if len(meanings) < 3 or not all(map(np.ptp, ranks)):
        return None
    return float(np.corrcoef(ranks)[0, 1])


def _distances(rows: np.ndarray) -> np.ndarray:
    """Of all pairs: Hamming's for integers, which name kinds, and Euclid's for real numbers."""
    from scipy.spatial.distance import pdist

    return pdist(rows, "hamming" if np.issubdtype(rows.dtype, np.integer) else "euclidean")


def mutual_information(counts: np.ndarray) -> float:
    """In bits, between the rows and the columns of `counts`, adjusted for chance.

    A sample of unrelated pairs shows some, which shuffles measure. The scale from their mean up to
    the most that is possible is stretched to start at 0, so it stays exact where one side
    determines the other.
    """
    rows, columns = (np.repeat(index, counts[counts > 0]) for index in np.nonzero(counts))
    apart = _estimate_entropy(rows), _estimate_entropy(columns)

    def shared_with(columns: np.ndarray) -> float:
        return sum(apart) - _estimate_entropy(rows * counts.shape[1] + columns)

    generator, found = np.random.default_rng(0), shared_with(columns)
    by_chance = [shared_with(generator.permutation(columns)) for _ in range(_SHUFFLES)]
    if found <= max(by_chance) + _ROUNDING:  # stretching would magnify the noise
        return 0.0
    least = np.mean(by_chance)
    shares = [np.unique(side, return_counts=True)[1] / len(side) for side in (rows, columns)]
    most = min(-share @ np.log2(share) for share in shares)
    return float(most * (found - least) / (min(apart) - least))


def _estimate_entropy(sample: np.ndarray) -> float:
    """In nats, by Grassberger's estimator, which errs little where values are seen only rarely."""
    from scipy.special import digamma

    counts = np.unique(sample, return_counts=True)[1]
    logs = digamma(counts // 2 + 0.5) + np.log(2)
    return float(np.log(len(sample)) - counts @ logs / len(sample))
