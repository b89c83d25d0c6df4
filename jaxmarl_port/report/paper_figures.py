"""A report's figures, as PDF and SVG, at the size at which a two-column paper prints them."""

import itertools
import math
import zlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxmarl_port.files.disk import safe_name
from jaxmarl_port.files.figures import figure_at
from jaxmarl_port.report.aggregates import THRESHOLDS, Estimate, performance_profile
from jaxmarl_port.report.comparison import Comparison
from jaxmarl_port.report.curves import Curve, curve_of
from jaxmarl_port.report.drawing import Panels, add_legend, draw_panels, style_of, wrapped
from jaxmarl_port.report.marks import marked
from jaxmarl_port.report.results import Cell
from jaxmarl_port.report.score_table import AGGREGATE_NAMES
from jaxmarl_port.report.statistics import mean

COLUMN, PAGE = 3.25, 6.75  # inches
_CHARACTERS = 14  # to an inch
_PANELS_ON_A_PAGE = 20
_MOST_PAIRS = 10
_STYLE = {"font.size": 8, "xtick.labelsize": 7, "ytick.labelsize": 7, "lines.linewidth": 1.1}

Marks = dict[str, list[str]]  # by label


class Drawn(NamedTuple):
    svg: Path
    caption: str


def draw_figures(comparison: Comparison, out: Path) -> list[Drawn]:
    """Returns those for the page. games/ also gets each game's curves, a column wide."""
    import matplotlib

    figures = _Figures(comparison, out)
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        drawn = list(figures.curves()) if comparison.has_curves else []
        if comparison.is_ranked:
            drawn.append(figures.aggregate())
            drawn += [figures.efficiency()] if comparison.has_curves else []
            drawn.append(figures.profiles())
        return drawn + ([figures.improvement()] if comparison.improvements else [])


class _Figures:
    def __init__(self, comparison: Comparison, out: Path) -> None:
        self._comparison, self._out, self._labels = comparison, out, comparison.drawn
        self._marks = {x: comparison.aggregate_marks(x) for x in self._labels}

    def curves(self) -> Iterator[Drawn]:
        metric, panels = self._comparison.metric, {}
        for game, cells in self._comparison.by_game.items():
            if own := [cell for cell in cells if cell.label in self._labels]:
                panels[game] = [(self._labels.index(c.label), self._curve(c)) for c in own]
        caption = (
            f"{metric} during training: the mean over the seeds that were not lost, with "
            "Student's 95% band."
        )

        def draw(name: str, games: list[str]) -> None:
            shown = {game: panels[game] for game in games}
            self._panels(name, shown, "env_steps", metric, self._marks_on(games))

        for page, first in enumerate(range(0, len(panels), _PANELS_ON_A_PAGE), start=1):
            name = "curves" if page == 1 else f"curves-{page}"
            draw(name, list(panels)[first : first + _PANELS_ON_A_PAGE])
            yield self._drawn(name, caption)
        for game in panels if len(panels) > 1 else ():
            draw(f"games/{_file_name(game)}", [game])

    def aggregate(self) -> Drawn:
        statistics = ("iqm", "mean", "optimality_gap")
        names = [wrapped(marked(label, marks), 20) for label, marks in self._marks.items()]
        with self._figure("aggregate", COLUMN, len(statistics) * _height(names)) as figure:
            for axes, statistic in zip(figure.subplots(len(statistics)), statistics, strict=True):
                estimates = [self._comparison.aggregates[x][statistic] for x in self._labels]
                _draw_intervals(axes, names, estimates, range(len(names)))
                axes.set_title(AGGREGATE_NAMES[statistic], fontsize="medium")
        caption = "Normalised scores over all games. A smaller gap is better."
        return self._drawn("aggregate", caption)

    def improvement(self) -> Drawn:
        ranked = sorted(self._labels, key=self._comparison.merit, reverse=True)
        pairs = list(itertools.combinations(ranked, 2))
        pairs = pairs if len(pairs) <= _MOST_PAIRS else pairs[: len(ranked) - 1]
        names = [wrapped(f"{self._against(x, y)} > {self._against(y, x)}", 22) for x, y in pairs]
        with self._figure("improvement", COLUMN, _height(names) + 0.1) as figure:
            axes, estimates = figure.subplots(), self._comparison.improvements
            colours = [self._labels.index(x) for x, _ in pairs]
            _draw_intervals(axes, names, [estimates[pair] for pair in pairs], colours)
            axes.axvline(0.5, color="0.35", ls=":", lw=0.8)
            axes.set(xlim=(-0.03, 1.03), xlabel="probability of improvement")
        caption = "The chance that a seed of one method beats one of another."
        return self._drawn("improvement", caption)

    def profiles(self) -> Drawn:
        scores = self._comparison.scores
        curves = [Curve(THRESHOLDS, *performance_profile(scores[x]).widened) for x in self._labels]
        self._over_all_games("profiles", curves, "normalised score", "share of runs above it")
        return self._drawn("profiles", "Performance profiles: a higher curve is better.")

    def efficiency(self) -> Drawn:
        comparison = self._comparison
        curves = [comparison.efficiency(label) for label in self._labels]
        budgets = [comparison.budgets[cell.game] for cell in comparison.aggregated(self._labels[0])]
        x = "share of each game's budget"
        if max(budgets) < 1.02 * min(budgets):
            x, curves = "env_steps", [c._replace(x=c.x * np.mean(budgets)) for c in curves]
        self._over_all_games("efficiency", curves, x, "normalised IQM")
        return self._drawn("efficiency", "Sample efficiency over all games.")

    def _curve(self, cell: Cell) -> Curve:
        if not cell.seeds:
            return Curve(*np.empty((4, 0)))  # which keeps its label in the legend
        steps, values = zip(*map(self._comparison.curve, cell.seeds), strict=True)
        scale = self._comparison.scales[cell.game]
        return curve_of(np.concatenate(steps), np.concatenate(values), mean, scale)

    def _against(self, label: str, rival: str) -> str:
        return marked(label, self._comparison.aggregate_marks(label, rival))

    def _marks_on(self, games: Sequence[str]) -> Marks:
        cells, marks = self._comparison.cells, self._comparison.marks
        return {x: marks([cells[x, g] for g in games if (x, g) in cells]) for x in self._labels}

    def _over_all_games(self, name: str, curves: list[Curve], x: str, y: str) -> None:
        self._panels(name, {"": list(enumerate(curves))}, x, y, self._marks)

    def _panels(self, name: str, panels: Panels, x: str, y: str, marks: Marks) -> None:
        n_columns = len(panels) if len(panels) <= 3 else 3 if len(panels) in (5, 6, 9) else 4
        width = COLUMN if len(panels) == 1 else PAGE
        height = 0.15 + math.ceil(len(panels) / n_columns) * min(2, 0.85 * width / n_columns)
        shown = sorted({index for curves in panels.values() for index, _ in curves})
        with self._figure(name, width, height, list(panels)) as figure:
            draw_panels(figure, panels, n_columns, x, y, int(_CHARACTERS * width / n_columns))
            for axes in figure.axes:
                axes.locator_params(nbins=4)
            names = {i: [self._labels[i], *marks[self._labels[i]]] for i in shown}
            add_legend(figure, names, int(_CHARACTERS * width))

    def _figure(
        self, name: str, width: float, height: float, titles: Sequence[str] = ()
    ) -> AbstractContextManager[Any]:
        texts = [*self._labels, *titles, self._comparison.metric]
        is_on_page = not name.startswith("games/")
        return figure_at(self._out / f"{name}.pdf", (width, height), texts, also_svg=is_on_page)

    def _drawn(self, name: str, caption: str) -> Drawn:
        return Drawn(self._out / f"{name}.svg", caption)


def _draw_intervals(
    axes: Any, names: list[str], estimates: list[Estimate], colours: Sequence[int]
) -> None:
    for row, (estimate, index) in enumerate(zip(estimates, colours, strict=True)):
        if not np.isnan(width := estimate.high - estimate.low):
            axes.barh(row, width, 0.6, estimate.low, color=style_of(index)["color"], alpha=0.7)
        axes.vlines(estimate.point, row - 0.35, row + 0.35, color="black", lw=1)
    axes.set_yticks(range(len(names)), names)
    axes.use_sticky_edges = False
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.locator_params(axis="x", nbins=4)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x", alpha=0.3)


def _height(names: list[str]) -> float:
    """Of a panel with a row for each, in inches."""
    return 0.45 + len(names) * 0.15 * max(name.count("\n") + 1 for name in names)


def _file_name(game: str) -> str:
    """A long one is cut, and kept apart from others by a checksum."""
    name = "/".join(safe_name(part) or "%" for part in game.split("/"))
    return name if len(name.encode()) <= 120 else f"{name[:40]}-{zlib.crc32(name.encode()):08x}"
