"""`plot`: the curves of the runs that are named, finished or not."""

import contextlib
import math
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.methods import METHODS, config_class, is_greedy
from jaxmarl_port.files.figures import figure_at, printable
from jaxmarl_port.options.option import option
from jaxmarl_port.options.options import Options, symbols_of
from jaxmarl_port.report.curves import Curve, read_curves
from jaxmarl_port.report.drawing import (
    AXIS_NAMES,
    MAX_NAMED,
    Panels,
    add_legend,
    draw_panels,
    wrapped,
)
from jaxmarl_port.report.finding import FoundRun, RunFinder, read_lost_seeds
from jaxmarl_port.report.marks import lost_mark, play_mark
from jaxmarl_port.report.naming import name_games
from jaxmarl_port.report.statistics import STATISTICS

_STATISTIC_NAMES = {"mean": "Mean", "iqm": "Interquartile mean"}
_MOST_PANELS = 36


@dataclass(frozen=True, kw_only=True)
class PlotOptions(Options):
    """Draws a curve for each run folder or setting, with a band over seeds, and a panel a game."""

    metric: str = option("eval_return", "a column of metrics.csv")
    x: str = option("env_steps", "the horizontal axis", choices=tuple(AXIS_NAMES))
    statistic: str = option("mean", "iqm is the interquartile mean", choices=tuple(STATISTICS))
    title: str | None = option(None, "above the curves; by default what the band means")
    setting: str | None = option(None, "only a sweep's settings with these values, such as lr=1e-3")


def plot_curves(
    folders: Sequence[str | os.PathLike[str]],
    out: Path,
    options: PlotOptions,
    labels: Sequence[str] | None = None,
    setting: str | Mapping[str, float] | None = None,
) -> None:
    """Without `labels`, a run has its study's label, or else its folder as it was typed."""
    paths, runs, finder = [Path(folder).expanduser() for folder in folders], {}, RunFinder()
    for index, path in enumerate(paths):
        with contextlib.suppress(InputError):  # metrics.csv alone makes a curve
            runs[index] = finder.open(path)
    games = dict(zip(runs, name_games(list(runs.values())), strict=True))
    if setting is not None and not any(run.sweep for run in runs.values()):
        raise InputError("None of these runs holds a sweep. Leave the setting out.")

    is_named = labels is not None or len(folders) > 1
    if labels is None:
        listed = {i: (run.listed.label, games[i]) for i, run in runs.items() if run.listed}
        listed = listed if len(set(listed.values())) == len(listed) else {}
        labels = [listed[i][0] if i in listed else str(f) for i, f in enumerate(folders)]
    names: dict[str, int] = {}
    panels: dict[str, list[tuple[int, Curve]]] = defaultdict(list)
    sources: dict[str, list[tuple[int, str]]] = defaultdict(list)  # by name: runs and settings
    for index, (path, label) in enumerate(zip(paths, labels, strict=True)):
        wanted = settings_of(runs.get(index), setting)
        for own, curve in read_curves(path, options.metric, options.x, options.statistic).items():
            if wanted is None or own in wanted:
                name = ": ".join(filter(None, [label * (is_named or not own), own]))
                panels[games.get(index, "")].append((names.setdefault(name, len(names)), curve))
                sources[name] += [(index, own)] * (index in runs)
    if len(panels) > _MOST_PANELS:
        raise InputError(f"A plot has at most {_MOST_PANELS} games. For more, use report.")
    _draw(out, panels or {"": []}, _legend(sources, runs), options)


def _legend(
    sources: Mapping[str, list[tuple[int, str]]], runs: Mapping[int, FoundRun]
) -> list[list[str]]:
    """A curve goes on with the seeds that are left, so a mark says how many are not."""
    lost_seeds = {index: read_lost_seeds(run) for index, run in runs.items()}
    plays = {index: is_greedy(run.method, run.options.get("greedy")) for index, run in runs.items()}
    everyones, names = set(plays.values()), []
    for name, own in sources.items():
        n_lost = sum(lost_seeds[index].by_setting[setting] for index, setting in own)
        lost = lost_mark(n_lost, sum(lost_seeds[index].n_seeds for index, _ in own))
        names.append([name, lost, play_mark({plays[index] for index, _ in own}, everyones)])
    return names


def _draw(out: Path, panels: Panels, names: list[list[str]], options: PlotOptions) -> None:
    method = f"{_STATISTIC_NAMES[options.statistic]} over seeds, with Student's 95% band"
    metric, title = options.metric, method if options.title is None else options.title
    n_columns = min(math.ceil(math.sqrt(len(panels))) + (len(panels) == 3), 4)
    n_rows = math.ceil(len(panels) / n_columns)
    size = (7, 4.2) if len(panels) == 1 else (4.2 * n_columns, 3.2 * n_rows)
    texts = map(printable, [*(name for name, *_ in names[:MAX_NAMED]), *panels, metric, title])
    with figure_at(out, size, texts) as figure:
        draw_panels(figure, panels, n_columns, options.x, metric, 70 if len(panels) == 1 else 40)
        figure.suptitle(wrapped(title, 70), fontsize="medium")
        add_legend(figure, dict(enumerate(names)), 80)


def settings_of(run: FoundRun | None, wanted: str | Mapping[str, float] | None) -> set[str] | None:
    """Those of its sweep that match, or None for all."""
    if run is None or run.sweep is None or wanted is None:
        return None
    symbols = symbols_of(config_class(run.method)) if run.method in METHODS else {}
    sweep = replace(run.sweep, symbols=symbols)
    labels = sweep.labels
    return {labels[index] for index in sweep.find_all(wanted)}
