"""Curves on axes, with a panel for each game and one legend."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxmarl_port.files.figures import printable
from jaxmarl_port.report.curves import Curve
from jaxmarl_port.report.marks import marked

AXIS_NAMES = {"env_steps": "game steps", "update": "updates", "train_s": "seconds of training"}
N_COLOURS = 10  # in matplotlib's cycle
DASHES = ("-", "--", ":", "-.")
MAX_NAMED = N_COLOURS * len(DASHES)  # any more would look the same as these

Panels = Mapping[str, Sequence[tuple[int, Curve]]]  # by title: curves, with their labels' indices


def style_of(index: int) -> dict[str, str]:
    colour = f"C{index % N_COLOURS}" if index < MAX_NAMED else "0.8"
    return {"color": colour, "ls": DASHES[index // N_COLOURS % len(DASHES)]}


def draw_panels(
    figure: Any, panels: Panels, n_columns: int, x: str, metric: str, title_width: int
) -> None:
    """Only the outer panels name their axes."""
    grid = np.ravel(figure.subplots(math.ceil(len(panels) / n_columns), n_columns))
    for number, (axes, (title, curves)) in enumerate(zip(grid, panels.items(), strict=False)):
        for index, curve in curves:
            draw_curve(axes, curve, **style_of(index))
        label_axes(axes, x, metric, wrapped(title, title_width))
        if number % n_columns:
            axes.set_ylabel("")
        if number + n_columns < len(panels):
            axes.set_xlabel("")
    for spare in grid[len(panels) :]:
        spare.remove()


def draw_curve(axes: Any, curve: Curve, color: str, **style: Any) -> None:
    axes.fill_between(curve.x, curve.low, curve.high, color=color, alpha=0.2, linewidth=0)
    marker = "o" if len(curve.x) == 1 else ""
    axes.plot(curve.x, curve.centre, color=color, marker=marker, **style)


def draw_histogram(axes: Any, counts: np.ndarray, edges: np.ndarray, **style: Any) -> None:
    """Of `counts`, [bins], as shares."""
    axes.stairs(counts / max(1, counts.sum()), edges, fill=True, alpha=0.6, **style)
    axes.set_ylabel("share")


def label_axes(axes: Any, x: str, metric: str, title: str) -> None:
    """After the curves are drawn."""
    from matplotlib.ticker import EngFormatter

    axes.set(xlabel=AXIS_NAMES.get(x, x), ylabel=metric)
    axes.set_xlim(left=0)
    _keep_curves_readable(axes)
    axes.set_title(title, fontsize="medium")
    axes.grid(alpha=0.3)
    if x == "env_steps":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _keep_curves_readable(axes: Any) -> None:
    """The band of two or three seeds can be many times as high as the curves. It runs off."""
    heights = np.concatenate([[], *(line.get_ydata() for line in axes.lines)])
    if axes.get_autoscaley_on() and len(heights) and (span := np.ptp(heights)):
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, heights.min() - span), min(high, heights.max() + span))


def add_legend(figure: Any, names: Mapping[int, Sequence[str]], characters: int) -> None:
    """Below the axes, for the styles of these indices. The figure grows to hold it whole.

    Each has its name and then any marks, which go beneath it. `characters` fit across the figure.
    """
    from matplotlib.lines import Line2D

    shown = {
        index: "\n".join(wrapped(x, characters) for x in (name, marked("", marks).strip()) if x)
        for index, (name, *marks) in names.items()
        if index < MAX_NAMED
    }
    widest = max((len(line) for x in shown.values() for line in x.splitlines()), default=0)
    lines = [Line2D([], [], **style_of(index)) for index in shown]  # type: ignore[arg-type]
    n_rows = math.ceil(len(lines) / max(1, characters // (widest + 6)))
    spacing = {"ncols": math.ceil(len(lines) / max(n_rows, 1)) or 1, "columnspacing": 1.2}
    # matplotlib hides a label that starts with `_`, so the texts go in afterwards.
    legend = figure.legend(
        lines,
        ["run"] * len(lines),
        loc="outside lower center",
        frameon=False,
        handletextpad=0.5,
        **spacing,
    )
    for text, name in zip(legend.get_texts(), shown.values(), strict=True):
        text.set_text(name)
    needed = legend.get_window_extent().size / figure.dpi
    width, height = figure.get_size_inches()
    figure.set_size_inches(max(width, needed[0] + 0.1), height + needed[1])


def wrapped(name: str, characters: int) -> str:
    return textwrap.fill(printable(name), characters, break_on_hyphens=False)
