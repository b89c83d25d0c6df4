"""A run's evaluations, and their learning curves with 95% bands, as numbers."""

import logging
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxmarl_envs.errors import InputError, suggest
from jaxmarl_envs.scales import read_scales
from jaxmarl_port.report.scales import Scale, scale_of
from jaxmarl_port.report.statistics import STATISTICS, Statistic, student_interval
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.metrics import read_agents, read_clock, read_initial, read_metrics
from jaxmarl_port.tasks.agents import part_agents

_PIXELS = 1000  # across a plot
LARGEST = 1e300  # beyond it, sums and the axes' limits overflow

logger = logging.getLogger(__name__)

Columns = dict[str, np.ndarray]  # each [rows]


class Curve(NamedTuple):
    x: np.ndarray  # [points]
    centre: np.ndarray  # [points]
    low: np.ndarray  # [points]
    high: np.ndarray  # [points]


def read_columns(folder: Path, with_times: bool = True, with_agents: bool = False) -> Columns:
    """Those of metrics.csv, after the rows of step 0. `train_s` is NaN where no time was kept."""
    run = RunFolder(folder)
    if not run.metrics.is_file():
        raise InputError(f"{folder} has no metrics.csv. Name the folder that a training run wrote.")
    columns, initial = read_metrics(run.metrics), read_initial(run.initial)
    if initial:
        blank = np.full(len(initial["seed"]), np.nan)
        columns = {k: np.concatenate([initial.get(k, blank), x]) for k, x in columns.items()}
    if with_agents:
        columns |= _agent_returns(columns, [initial, read_agents(run.agents)])
    clock = {0: 0.0} | read_clock(run.clock) if with_times else {}
    updates, rows = np.unique(columns["update"], return_inverse=True)
    return columns | {"train_s": np.array([clock.get(n, np.nan) for n in updates.tolist()])[rows]}


def _agent_returns(columns: Columns, files: list[Columns]) -> Columns:
    """Where no file has a row, the agents' returns were equal, and so the team's."""

    def keys(of: Columns) -> list[tuple]:
        names = [name for name in ("setting", "seed", "update") if name in columns]
        return list(zip(*(of[name].tolist() for name in names), strict=True))

    row_of = {key: row for row, key in enumerate(keys(columns))}
    returns: Columns = {}
    for file in filter(None, files):
        rows = np.array([row_of.get(key, -1) for key in keys(file)], int)
        for name, values in part_agents(file)[1].items():
            own = returns.setdefault(name, columns["eval_return"].copy())
            own[rows[rows >= 0]] = values[rows >= 0]
    return returns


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
    shown = _downsample(points, centre)
    for group, by_seed in by_count(shown):
        band[:, group] = student_interval(by_seed, average).clip(scale.low, scale.high)
    return Curve(points[shown], centre[shown], *band[:, shown])


def _downsample(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Which points to draw: all of a short curve, or else its ends and each pixel's extremes."""
    if len(x) <= 2 * _PIXELS:
        return np.arange(len(x))
    shown = {0, len(x) - 1}
    edges = np.unique(np.searchsorted(x, np.linspace(x[0], x[-1], _PIXELS, endpoint=False)))
    for start, stop in pairwise([*edges, len(x)]):
        shown |= {int(start + find(y[start:stop])) for find in (np.argmin, np.argmax)}
    return np.array(sorted(shown))
