"""A figure's three files: the picture, the points in it, and each run's command and result."""

import csv
import io
import json
import shlex
from pathlib import Path
from typing import Any

import numpy as np

from jaxmarl_port.core.methods import config_class, is_greedy
from jaxmarl_port.files.disk import write_output
from jaxmarl_port.files.figures import figure_at
from jaxmarl_port.options.option import flag
from jaxmarl_port.options.options import describe
from jaxmarl_port.report.curves import Curve, read_columns, read_curves
from jaxmarl_port.report.drawing import draw_curve, draw_histogram, label_axes
from jaxmarl_port.report.marks import lost_mark, marked, play_mark
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.identify import deciding_options
from jaxmarl_port.storage.identity import SCHEDULE, Identity
from jaxmarl_port.storage.migrations import completed
from jaxmarl_port.study.by_seed import BySeed
from jaxmarl_port.study.figure import Figure, Histogram, Panel, Run

_PANEL_INCHES = (6.4, 4.2)
_LEVEL_COLOUR = "0.35"
_FROM_SUMMARY = ("seeds", "updates", "env_steps", "train_s", "episodes")


def write_figure(name: str, figure: Figure, out: Path, compared: BySeed | None) -> list[Path]:
    """Of the runs that have finished in `out`."""
    runs = [run for run in figure.runs if RunFolder(out / run.name).summary.is_file()]
    results = {run.name: _result(run, figure, out / run.name) for run in runs}
    for histogram in (panel for panel in figure.panels if isinstance(panel, Histogram)):
        for held in results.keys() & histogram.runs:
            counts = histogram.count_in(out / held).tolist()
            results[held]["histogram"] = {"edges": histogram.edges.tolist(), "counts": counts}
    picture, points, summary = (out / f"{name}.{ending}" for ending in ("png", "csv", "json"))
    shown = [(p, [r for r in runs if r.name in (p.runs or [r.name])]) for p in figure.panels]
    shown = [(panel, own) for panel, own in shown if own]
    n_panels = len(shown) + bool(compared)
    with figure_at(picture, (_PANEL_INCHES[0] * n_panels, _PANEL_INCHES[1])) as canvas:
        row = np.ravel(canvas.subplots(1, n_panels))
        for axes, (panel, own) in zip(row, shown, strict=False):
            if isinstance(panel, Histogram):
                _draw_histograms(axes, panel, own, results)
            else:
                _draw_curves(axes, panel, own, results, out)
            axes.legend(loc="best", fontsize="small")
        if compared:
            compared.draw(row[-1])
    curves = [panel for panel in figure.panels if isinstance(panel, Panel)]
    write_output(points, _points(runs, curves, results, out).encode())
    results |= {"comparison": compared.as_json()} if compared else {}
    write_output(summary, (json.dumps(results, indent=2) + "\n").encode())
    return [picture, points, summary]


def _draw_curves(
    axes: Any, panel: Panel, runs: list[Run], results: dict[str, Any], out: Path
) -> None:
    for index, run in enumerate(runs):
        curve = read_curves(out / run.name, panel.metric, panel.x, "mean")[""]
        if panel.is_logarithmic:  # where an interval that reaches 0 would have no end
            curve = _with_range_of_seeds(curve, read_columns(out / run.name), panel)
        draw_curve(axes, curve, color=f"C{index}", label=_label(run, runs, results))
    for dashes, (label, level) in zip(("--", ":", "-."), panel.levels.items(), strict=False):
        axes.axhline(level, color=_LEVEL_COLOUR, ls=dashes, lw=1, label=f"{label}: {level:g}")
    if panel.lowest is not None:
        axes.set_ylim(panel.lowest, max(panel.levels.values()) + 0.02)
    if panel.is_logarithmic:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
    label_axes(axes, panel.x, panel.metric, panel.title)


def _with_range_of_seeds(curve: Curve, columns: dict[str, np.ndarray], panel: Panel) -> Curve:
    by_point = [columns[panel.metric][columns[panel.x] == x] for x in curve.x]
    low, high = np.array([(np.nanmin(values), np.nanmax(values)) for values in by_point]).T
    return curve._replace(low=low, high=high)


def _draw_histograms(axes: Any, panel: Histogram, runs: list[Run], results: dict[str, Any]) -> None:
    for run in runs:
        counts = np.array(results[run.name]["histogram"]["counts"])
        draw_histogram(axes, counts, panel.edges, label=_label(run, runs, results))
    updates = " and ".join(dict.fromkeys(f"{results[run.name]['updates']:,}" for run in runs))
    axes.set_title(f"{panel.title} after {updates} updates", fontsize="medium")


def _label(run: Run, in_panel: list[Run], results: dict[str, Any]) -> str:
    def play_of(run: Run) -> bool | None:
        return is_greedy(run.method, results[run.name]["options"].get("greedy"))

    result = results[run.name]
    settings = {"paper": "the paper's settings", "fast": "tuned"}[result["preset"]]
    n_seeds = len(result["seeds"])
    seeds = lost_mark(len(result["failed"]), n_seeds) or f"{n_seeds} seed{'s' * (n_seeds > 1)}"
    return marked(
        run.label, [settings, seeds, play_mark({play_of(run)}, set(map(play_of, in_panel)))]
    )


def _points(runs: list[Run], panels: list[Panel], results: dict[str, Any], out: Path) -> str:
    names = list(dict.fromkeys(["seed", "update", "env_steps", *(p.x for p in panels)]))
    names += dict.fromkeys(panel.metric for panel in panels)
    names += ["lost"] * any(result["failed"] for result in results.values())
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["run", *names])
    for run in runs:
        columns = read_columns(out / run.name)
        lost = [each["seed"] for each in results[run.name]["failed"]]
        columns["lost"] = np.isin(columns["seed"], lost).astype(float)
        blank = np.full(len(columns["seed"]), np.nan)  # for the scores of another panel's game
        for row in zip(*(columns.get(name, blank) for name in names), strict=True):
            writer.writerow([run.name, *("" if np.isnan(x) else f"{x:.12g}" for x in row)])
    return text.getvalue()


def _result(run: Run, figure: Figure, path: Path) -> dict[str, Any]:
    folder = RunFolder(path)
    identity, summary = folder.read_identity(), folder.read_summary()
    cls = config_class(run.method)
    stored = completed(cls, identity.options)
    if "partner" in run.options:  # as seen from the figure's folder, which may move
        stored = {**stored, "partner": run.options["partner"]}
    fixed = [name for name, spec in describe(cls).items() if not spec.may_change_on_resume]
    return {
        "command": command_for(run, identity),
        **({"changes": list(map(str, identity.changes))} if identity.changes else {}),
        "preset": stored["preset"],
        **{name: summary[name] for name in _FROM_SUMMARY},
        "final": summary["final"] | figure.extra_scores(path),
        "failed": summary["failed"],
        "options": {name: stored[name] for name in fixed},
    }


def command_for(run: Run, stored: Identity) -> str | None:
    """The `train` command that repeats it, in the figure's folder if it has a partner there.

    None if none does, as when its schedule was extended.
    """
    if stored.changes:
        return None
    given = {name: x for name, x in run.options_like(stored).items() if x is not None}
    # A resume may have raised the budget, and a preset's values may have changed since.
    while lacking := _lacking(run.method, given, stored):
        if None in lacking.values():  # no flag takes a preset's value away
            return None
        given |= lacking
    flags = []
    for name, x in given.items():
        flags += [flag(name if x else f"no_{name}")] if type(x) is bool else [flag(name), str(x)]
    return shlex.join(["jaxmarl-port", "train", run.method, *flags])


def _lacking(method: str, given: dict[str, Any], stored: Identity) -> dict[str, Any]:
    """The stored options that bear on the results, and that `given` would resolve otherwise."""
    partner = {name: stored.options[name] for name in given.keys() & {"partner"}}
    config = config_class(method)(**given | partner)
    also = {SCHEDULE: config.horizon, "final_episodes": config.final_episodes}
    was = Identity(method, completed(type(config), stored.options))
    differences = Identity(method, deciding_options(config) | also).differences(was)
    return {x.part: x.was for x in differences if (x.part, x.was) not in given.items()}
