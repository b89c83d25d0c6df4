"""Learning curves with 95% bands, as numbers."""

import logging
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxmarl_envs.errors import InputError, suggest
from jaxmarl_envs.scales import read_scales
from jaxmarl_port.report.points import read_columns
from jaxmarl_port.report.scales import Scale, scale_of
from jaxmarl_port.report.statistics import STATISTICS, Statistic, student_interval
from jaxmarl_port.storage.folder import RunFolder

_PIXELS = 1000  # across a plot
LARGEST = 1e300  # beyond it, sums and the axes' limits overflow

logger = logging.getLogger(__name__)


class Curve(NamedTuple):
    x: np.ndarray  # [points]
    centre: np.ndarray  # [points]
    low: np.ndarray  # [points]
    high: np.ndarray  # [points]


def read_curves(folder: Path, metric: str, x: str, statistic: str) -> dict[str, Curve]:
    """`metric` against the column `x`, by setting. Without a sweep the only setting is ""."""
    path = RunFolder(folder).metrics
    columns = read_columns(folder, "train_s" in (metric, x), metric.startswith("agent_"))
    settings = columns.pop("setting", np.full(len(columns[x]), ""))
    if metric not in columns:
        raise InputError(f"{path} has no column {metric}. {suggest(metric, columns)}")
    measured = ~np.isnan(columns[metric])
    if not measured.any():
        raise InputError(f"{path} has no values of {metric} yet. Let the run go on for longer.")
    if not (measured := measured & np.isfinite(columns[x])).any():
        raise InputError(f"{folder} has no times in a clock.csv. Choose another --x.")
    drawn = measured & (np.abs(columns[metric]) < LARGEST)
    if overflowed := np.count_nonzero(measured & ~drawn):
        logger.warning(
            "%s overflowed in %d rows of %s, which are not drawn.", metric, overflowed, path
        )
    curves, average = {}, STATISTICS[statistic]
    scale = scale_of(metric, _declared(folder, metric), columns[metric][drawn])
    for setting in dict.fromkeys(settings[drawn].tolist()):
        rows = drawn & (settings == setting)
        curves[setting] = curve_of(columns[x][rows], columns[metric][rows], average, scale)
    return curves


def _declared(folder: Path, metric: str) -> dict[str, Any]:
    """Nothing until the run has a summary."""
    try:
        return read_scales(RunFolder(folder).read_summary().get("score_scales")).get(metric, {})
    except (InputError, AttributeError):
        return {}


def curve_of(x: np.ndarray, values: np.ndarray, average: Statistic, scale: Scale) -> Curve:
    """Each point is over the seeds that reached it."""
    order = np.argsort(x, kind="stable")
    points, starts, counts = np.unique(x[order], return_index=True, return_counts=True)
    values = values[order]

    def by_count(wanted: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Those of the `wanted` points that have equally many seeds, and values [points, seeds]."""
        for count in np.unique(counts[wanted]):
            group = wanted[counts[wanted] == count]
            yield group, values[starts[group, None] + np.arange(count)]

    centre, band = np.empty(len(points)), np.empty((2, len(points)))
    for group, by_seed in by_count(np.arange(len(points))):
        centre[group] = average(by_seed)
    shown = _outline(points, centre)
    for group, by_seed in by_count(shown):
        band[:, group] = student_interval(by_seed, average).clip(scale.low, scale.high)
    return Curve(points[shown], centre[shown], *band[:, shown])


def _outline(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Which points to draw: all of a short curve, or else its ends and each pixel's extremes."""
    if len(x) <= 2 * _PIXELS:
        return np.arange(len(x))
    shown = {0, len(x) - 1}
    edges = np.unique(np.searchsorted(x, np.linspace(x[0], x[-1], _PIXELS, endpoint=False)))
    for start, stop in pairwise([*edges, len(x)]):
        shown |= {int(start + find(y[start:stop])) for find in (np.argmin, np.argmax)}
    return np.array(sorted(shown))
