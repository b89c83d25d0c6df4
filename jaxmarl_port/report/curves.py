"""Learning curves with bootstrap bands."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxmarl_envs.errors import InputError, suggest
from jaxmarl_port.core.figures import figure_at
from jaxmarl_port.report.statistics import STATISTICS, bootstrap_interval
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.metrics import read_metrics

_STATISTIC_NAMES = {"mean": "Mean", "iqm": "Interquartile mean"}


class Curve(NamedTuple):
    x: np.ndarray  # [points]
    centre: np.ndarray  # [points]
    low: np.ndarray  # [points]
    high: np.ndarray  # [points]


def read_curve(folder: Path, metric: str, x: str, statistic: str) -> Curve:
    """`metric` against the column `x`, each point over the seeds that reached it."""
    path = RunFolder(folder).metrics
    if not path.is_file():
        raise InputError(f"{folder} has no metrics.csv. Name the folder that a training run wrote.")
    columns = read_metrics(path)
    if metric not in columns:
        raise InputError(f"{path} has no column {metric}. {suggest(metric, columns)}")
    measured = np.isfinite(columns[metric])
    if not measured.any():
        raise InputError(f"{path} has no values of {metric} yet. Let the run go on for longer.")
    order = np.argsort(columns[x][measured], kind="stable")
    points, starts = np.unique(columns[x][measured][order], return_index=True)
    average = STATISTICS[statistic]
    summaries = [
        (average(values), *bootstrap_interval(values, average))
        for values in np.split(columns[metric][measured][order], starts[1:])
    ]
    return Curve(points, *np.array(summaries).T)


def plot_curves(
    folders: Sequence[Path],
    out: Path,
    metric: str = "eval_return",
    x: str = "env_steps",
    statistic: str = "mean",
    labels: Sequence[str] | None = None,
) -> None:
    """Draws a curve for each run, labelled with its folder unless there are `labels`."""
    curves = [read_curve(folder, metric, x, statistic) for folder in folders]
    with figure_at(out, size=(7, 4.5)) as figure:
        axes = figure.subplots()
        lines = []
        for curve in curves:
            (line,) = axes.plot(curve.x, curve.centre, marker="o" if len(curve.x) == 1 else "")
            axes.fill_between(
                curve.x, curve.low, curve.high, color=line.get_color(), alpha=0.2, linewidth=0
            )
            lines.append(line)
        axes.set(xlabel=x, ylabel=metric)
        title = f"{_STATISTIC_NAMES[statistic]} over seeds, with a 95% bootstrap band"
        axes.set_title(title, fontsize="medium")
        axes.grid(alpha=0.3)
        # matplotlib hides a label that starts with `_`, so the texts go in afterwards.
        legend = figure.legend(lines, ["run"] * len(lines), loc="outside lower center")
        for text, label in zip(legend.get_texts(), labels or folders, strict=True):
            text.set_text(str(label))
