"""Each run's mean return with strangers, and how far it would vary with other seeds."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from jaxmarl_port.match.players import Player, name_runs
from jaxmarl_port.report.naming import grouped
from jaxmarl_port.report.statistics import welch_margin

# From the seed that is to be left out, or None. It is NaN if no pairing is left.
Estimate = Callable[[Hashable], float]


def compare_runs(
    returns: np.ndarray, rows: Sequence[Player], columns: Sequence[Player]
) -> list[dict[str, Any]]:
    """From the rows' mean `returns`, [R, C]. Each setting and checkpoint is a run of its own."""
    are_strangers = np.array([[x.origin != y.origin for y in columns] for x in rows])

    def mean_of(run: list[int], without: Hashable = None) -> float:
        kept = are_strangers & [column.origin != without for column in columns]
        own = [n for n in run if rows[n].origin != without and kept[n].any()]
        return float(np.mean([returns[n, kept[n]].mean() for n in own])) if own else np.nan

    def seeds_of(run: list[int]) -> list[Hashable]:
        return [rows[n].origin for n in run if are_strangers[n].any()]

    def entry(run: list[int], first: list[int]) -> dict[str, Any]:
        ours, theirs = seeds_of(run), seeds_of(first)
        # Checkpoints or settings of the same seeds are compared seed by seed.
        both = [list(dict.fromkeys(ours + theirs))] if set(ours) & set(theirs) else [ours, theirs]
        mean, interval = _jackknife(lambda x: mean_of(run, x), [ours])
        lead = _jackknife(lambda x: mean_of(run, x) - mean_of(first, x), both)
        difference, difference_interval = (None, None) if run is first else lead
        return {
            "name": names[run[0]],
            "rows": run,
            "seeds": len(ours),
            "mean": mean,
            "interval": interval,
            "difference": difference,
            "difference_interval": difference_interval,
            "own_pairings": int((~are_strangers[run]).sum()),
            "pool_columns": [
                n for n, x in enumerate(columns) if any(rows[row].trained_with(x) for row in run)
            ],
        }

    names = name_runs(rows)
    runs = grouped(range(len(rows)), lambda n: (rows[n].named, rows[n].setting, rows[n].checkpoint))
    return [entry(run, next(iter(runs.values()))) for run in runs.values()]


def _jackknife(
    estimate: Estimate, samples: Sequence[Sequence[Hashable]]
) -> tuple[float | None, list[float] | None]:
    """The estimate and its 95% interval over independent `samples` of seeds, where there are any.

    A seed leaves as a row and as a column at once, as pairings that share it are not independent.
    If no column is among the rows, this is Student's interval, or Welch's for a difference.
    """
    centre = estimate(None)
    if np.isnan(centre):
        return None, None
    influences = [(len(x) - 1) * np.array([centre - estimate(seed) for seed in x]) for x in samples]
    if any(np.isnan(x).any() for x in influences):
        return centre, None
    margin = len(samples) * float(welch_margin(influences))  # of their sum, and not their mean
    return centre, [centre - margin, centre + margin]
