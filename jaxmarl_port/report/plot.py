"""`plot`: the curves of the runs that are named, finished or not."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.methods import METHODS, config_class, is_greedy
from jaxmarl_port.files.figures import figure_at, printable
from jaxmarl_port.options.options import symbols_of
from jaxmarl_port.options.sweep import Sweep
from jaxmarl_port.report.curves import Curve, read_curves
from jaxmarl_port.report.drawing import MAX_NAMED, add_legend, draw_panels, wrapped
from jaxmarl_port.report.finding import FoundRun, RunFinder, read_lost_seeds
from jaxmarl_port.report.marks import lost_mark, play_mark
from jaxmarl_port.report.naming import name_games

_STATISTIC_NAMES = {"mean": "Mean", "iqm": "Interquartile mean"}
_MOST_PANELS = 36


def plot_curves(
    folders: Sequence[Path],
    out: Path,
    metric: str = "eval_return",
    x: str = "env_steps",
    statistic: str = "mean",
    labels: Sequence[str] | None = None,
    title: str | None = None,
    setting: str | Mapping[str, float] | None = None,
    typed: Sequence[str] | None = None,
) -> None:
    """Draws a curve for each run or setting, and a panel for each game.

    Without `labels`, a run has its study's label, or else its folder as it was `typed`.
    """
    runs, finder = {}, RunFinder()
    for index, folder in enumerate(folders):
        with contextlib.suppress(InputError):  # metrics.csv alone makes a curve
            runs[index] = finder.open(folder)
    games = dict(zip(runs, name_games(list(runs.values())), strict=True))
    if setting is not None and not any(run.sweep for run in runs.values()):
        raise InputError("None of these runs holds a sweep. Leave the setting out.")

    if labels is None:
        listed = {i: (run.listed.label, games[i]) for i, run in runs.items() if run.listed}
        listed = listed if len(set(listed.values())) == len(listed) else {}
        labels = [listed[i][0] if i in listed else str(f) for i, f in enumerate(typed or folders)]
        is_named = len(folders) > 1
    else:
        is_named = True
    names: dict[str, int] = {}
    panels: dict[str, list[tuple[int, Curve]]] = defaultdict(list)
    sources: dict[str, list[tuple[int, str]]] = defaultdict(list)  # by name: runs and settings
    for index, (folder, label) in enumerate(zip(folders, labels, strict=True)):
        wanted = settings_of(runs.get(index), setting)
        for own, curve in read_curves(folder, metric, x, statistic).items():
            if wanted is None or own in wanted:
                name = ": ".join(filter(None, [label * (is_named or not own), own]))
                panels[games.get(index, "")].append((names.setdefault(name, len(names)), curve))
                sources[name] += [(index, own)] * (index in runs)
    if len(panels) > _MOST_PANELS:
        raise InputError(f"A plot has at most {_MOST_PANELS} games. For more, use report.")
    method = f"{_STATISTIC_NAMES[statistic]} over seeds, with Student's 95% band"
    _draw(
        out,
        panels or {"": []},
        _legend(sources, runs),
        metric,
        x,
        method if title is None else title,
    )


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


def _draw(out: Path, panels: dict, names: list[list[str]], metric: str, x: str, title: str) -> None:
    n_columns = min(math.ceil(math.sqrt(len(panels))) + (len(panels) == 3), 4)
    n_rows = math.ceil(len(panels) / n_columns)
    size = (7, 4.2) if len(panels) == 1 else (4.2 * n_columns, 3.2 * n_rows)
    texts = map(printable, [*(name for name, *_ in names[:MAX_NAMED]), *panels, metric, title])
    with figure_at(out, size, texts) as figure:
        draw_panels(figure, panels, n_columns, x, metric, 70 if len(panels) == 1 else 40)
        figure.suptitle(wrapped(title, 70), fontsize="medium")
        add_legend(figure, dict(enumerate(names)), 80)


def settings_of(run: FoundRun | None, wanted: str | Mapping[str, float] | None) -> set[str] | None:
    """Those of its sweep that match, or None for all."""
    if run is None or run.sweep is None or wanted is None:
        return None
    symbols = symbols_of(config_class(run.method)) if run.method in METHODS else {}
    sweep = Sweep(run.sweep.names, run.sweep.rows, symbols)
    labels = sweep.labels
    return {labels[index] for index in sweep.find_all(wanted)}
