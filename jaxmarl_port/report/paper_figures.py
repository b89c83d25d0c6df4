"""A report's figures, as PDF, SVG and PNG, at the size at which a two-column paper prints them."""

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
from jaxmarl_port.report.drawing import (
    DASHES,
    N_COLOURS,
    Panels,
    add_legend,
    draw_panels,
    style_of,
    wrapped,
)
from jaxmarl_port.report.marks import marked
from jaxmarl_port.report.naming import grouped
from jaxmarl_port.report.results import Cell
from jaxmarl_port.report.statistics import mean
from jaxmarl_port.report.words import capitalized

COLUMN, PAGE, _TALLEST = 3.25, 6.75, 6.5  # inches
_CHARACTERS = 14  # to an inch
_PANELS_ON_A_PAGE = 20
_MOST_PAIRS = 10
_STYLE = {"font.size": 8, "xtick.labelsize": 7, "ytick.labelsize": 7, "lines.linewidth": 1.1}
# Okabe and Ito's, which colour-blind readers can tell apart, and three of Tol's.
_PALETTE = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]
_PALETTE += ["#882255", "#999933", "#332288"]
_STEPS, _NORMALISED, _IQM = "Environment steps", "Normalised score", "IQM of normalised scores"

Marks = dict[str, list[str]]  # by label


class Drawn(NamedTuple):
    svg: Path
    caption: str


def draw_figures(comparison: Comparison, out: Path) -> list[Drawn]:
    """Returns those for the page. games/ also gets each game's curves, a column wide."""
    import matplotlib.rcsetup

    figures = _Figures(comparison, out)
    style = _STYLE | {"axes.prop_cycle": matplotlib.rcsetup.cycler(color=_PALETTE)}
    with matplotlib.rc_context(style):  # type: ignore[arg-type]
        drawn = list(figures.curves()) if comparison.has_curves else []
        if comparison.is_ranked:
            drawn.append(figures.aggregate())
            drawn += [figures.efficiency()] if comparison.has_curves else []
            drawn.append(figures.profiles())
        return drawn + ([figures.improvement()] if comparison.improvements else [])


class _Figures:
    def __init__(self, comparison: Comparison, out: Path) -> None:
        self._comparison, self._out, self._labels = comparison, out, comparison.drawn
        self._names, self._styles = comparison.names, choose_styles(comparison)
        self._marks = {x: comparison.aggregate_marks(x) for x in self._labels}
        self._steps = comparison.layout.x_label or _STEPS
        self._metric = comparison.layout.y_label or capitalized(comparison.metric_name)

    def curves(self) -> Iterator[Drawn]:
        panels = {}
        for game, cells in self._comparison.by_game.items():
            if own := [cell for cell in cells if cell.label in self._labels]:
                panels[game] = [(self._styles[cell.label], self._curve(cell)) for cell in own]
        caption = (
            f"{self._metric} during training: the mean over the seeds that were not lost, with "
            "Student's 95% band."
        )

        def draw(name: str, games: list[str]) -> None:
            shown = {self._comparison.game_names[game]: panels[game] for game in games}
            self._panels(name, shown, _STEPS, self._metric, self._marks_on(games))

        for page, first in enumerate(range(0, len(panels), _PANELS_ON_A_PAGE), start=1):
            name = "curves" if page == 1 else f"curves-{page}"
            draw(name, list(panels)[first : first + _PANELS_ON_A_PAGE])
            yield self._drawn(name, caption)
        for game in panels if len(panels) > 1 else ():
            draw(f"games/{_file_name(game)}", [game])

    def aggregate(self) -> Drawn:
        statistics = {
            "iqm": _IQM,
            "mean": "Mean normalised score",
            "optimality_gap": "Optimality gap",
        }
        names = [wrapped(marked(self._names[x], marks), 20) for x, marks in self._marks.items()]
        is_wide = len(statistics) * _height(names) > _TALLEST
        n_rows, n_columns = (1, len(statistics)) if is_wide else (len(statistics), 1)
        with self._figure(
            "aggregate", PAGE if is_wide else COLUMN, n_rows * _height(names)
        ) as figure:
            grid = figure.subplots(n_rows, n_columns, sharey=True)
            for axes, statistic in zip(grid, statistics, strict=True):
                estimates = [self._comparison.aggregates[x][statistic] for x in self._labels]
                _draw_intervals(axes, names, estimates, [self._styles[x] for x in self._labels])
                axes.set_xlabel(statistics[statistic])
            figure.get_layout_engine().set(hspace=0.08)
        caption = "Normalised scores over all games. A smaller gap is better."
        return self._drawn("aggregate", caption)

    def improvement(self) -> Drawn:
        """Each bar has the colour of the first of its two methods."""
        reference, about = self._comparison.reference, "Probability of improvement"
        if reference:
            pairs = [(label, reference) for label in self._labels if label != reference]
            names = [self._against(x, y) for x, y in pairs]
            about += f" over {marked(self._names[reference], self._marks[reference])}"
        else:
            ranked = sorted(self._labels, key=self._comparison.merit, reverse=True)
            pairs = list(itertools.combinations(ranked, 2))
            pairs = pairs if len(pairs) <= _MOST_PAIRS else pairs[: len(ranked) - 1]
            names = [f"{self._against(x, y)} over {self._against(y, x)}" for x, y in pairs]
        names = [wrapped(name, 22) for name in names]
        widest = max(len(line) for name in names for line in name.splitlines())
        about = wrapped(about, int(_CHARACTERS * COLUMN) - widest)
        height = _height(names) + 0.12 * about.count("\n")
        with self._figure("improvement", COLUMN, height) as figure:
            axes, estimates = figure.subplots(), self._comparison.improvements
            colours = [self._styles[x] for x, _ in pairs]
            _draw_intervals(axes, names, [estimates[pair] for pair in pairs], colours)
            axes.axvline(0.5, color="0.35", ls=":", lw=0.8)
            axes.set(xlim=(-0.03, 1.03), xticks=[0, 0.5, 1], xlabel=about)
        other = self._names[reference] if reference else "another"
        caption = f"The chance that a seed of one method beats one of {other}."
        return self._drawn("improvement", caption)

    def profiles(self) -> Drawn:
        """From just below the lowest score, as all the curves are at 1 until there."""
        scores = [self._comparison.scores[label] for label in self._labels]
        lowest = min(of_game.min() for own in scores for of_game in own)
        start = max(lowest - 0.1 * (1 - lowest), 0) if lowest < 1 else 0
        thresholds = start + (1 - start) * THRESHOLDS
        curves = [Curve(thresholds, *performance_profile(x, thresholds).widened) for x in scores]
        self._over_all_games("profiles", curves, _NORMALISED, "Share of runs above it")
        return self._drawn("profiles", "Performance profiles: a higher curve is better.")

    def efficiency(self) -> Drawn:
        comparison = self._comparison
        curves = [comparison.efficiency(label) for label in self._labels]
        budgets = [comparison.budgets[cell.game] for cell in comparison.aggregated(self._labels[0])]
        x = "Share of each game's budget"
        if max(budgets) < 1.02 * min(budgets):
            x, curves = _STEPS, [c._replace(x=c.x * np.mean(budgets)) for c in curves]
        self._over_all_games("efficiency", curves, x, _IQM)
        return self._drawn("efficiency", "Sample efficiency over all games.")

    def _curve(self, cell: Cell) -> Curve:
        if not cell.seeds:
            return Curve(*np.empty((4, 0)))  # which keeps its label in the legend
        steps, values = zip(*map(self._comparison.curve, cell.seeds), strict=True)
        scale = self._comparison.scales[cell.game]
        return curve_of(np.concatenate(steps), np.concatenate(values), mean, scale)

    def _against(self, label: str, rival: str) -> str:
        return marked(self._names[label], self._comparison.aggregate_marks(label, rival))

    def _marks_on(self, games: Sequence[str]) -> Marks:
        cells, marks = self._comparison.cells, self._comparison.marks
        return {x: marks([cells[x, g] for g in games if (x, g) in cells]) for x in self._labels}

    def _over_all_games(self, name: str, curves: list[Curve], x: str, y: str) -> None:
        styles = [self._styles[label] for label in self._labels]
        self._panels(name, {"": list(zip(styles, curves, strict=True))}, x, y, self._marks)

    def _panels(self, name: str, panels: Panels, x: str, y: str, marks: Marks) -> None:
        n_columns = len(panels) if len(panels) <= 3 else 3 if len(panels) in (5, 6, 9) else 4
        width = COLUMN if len(panels) == 1 else PAGE
        across, high = width / n_columns, min(2, 0.85 * width / n_columns)  # a panel's inches
        height = 0.15 + math.ceil(len(panels) / n_columns) * high
        shown = {index for curves in panels.values() for index, _ in curves}
        column, x = ("env_steps", self._steps) if x == _STEPS else (x, x)
        x, y = wrapped(x, int(_CHARACTERS * across)), wrapped(y, int(_CHARACTERS * high))
        with self._figure(name, width, height, list(panels)) as figure:
            draw_panels(figure, panels, n_columns, column, y, int(_CHARACTERS * across))
            for axes in figure.axes:
                axes.locator_params(nbins=4)
                axes.set_xlabel(axes.get_xlabel() and x)
                if x == _NORMALISED:
                    axes.set_xlim(*axes.dataLim.intervalx)
            styles = {label: index for label, index in self._styles.items() if index in shown}
            names = {index: [self._names[label], *marks[label]] for label, index in styles.items()}
            add_legend(figure, names, int(_CHARACTERS * width))

    def _figure(
        self, name: str, width: float, height: float, titles: Sequence[str] = ()
    ) -> AbstractContextManager[Any]:
        texts = [*(self._names[x] for x in self._labels), *titles, self._steps, self._metric]
        also = ["png"] if name.startswith("games/") else ["png", "svg"]
        return figure_at(self._out / f"{name}.pdf", (width, height), texts, also)

    def _drawn(self, name: str, caption: str) -> Drawn:
        return Drawn(self._out / f"{name}.svg", caption)


def choose_styles(comparison: Comparison) -> dict[str, int]:
    """For `style_of`, by each label that is drawn. A method has a colour, and its settings dashes.

    The colour follows its place in the study, so it holds in a report of another order or of
    fewer methods. Where colours or dashes would run out, the labels take the styles in turn.
    """
    families = grouped(comparison.drawn, comparison.family_of)
    places = {family: comparison.by_label[own[0]][0].place for family, own in families.items()}
    most = max(map(len, families.values()))
    if max(places.values()) >= N_COLOURS or most > (len(DASHES) if len(families) > 1 else 1):
        turns = sorted(comparison.drawn, key=lambda label: places[comparison.family_of(label)])
        return {label: turns.index(label) for label in comparison.drawn}
    return {
        label: places[family] + N_COLOURS * families[family].index(label)
        for label in comparison.drawn
        for family in [comparison.family_of(label)]
    }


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
    return 0.5 + len(names) * 0.15 * max(name.count("\n") + 1 for name in names)


def _file_name(game: str) -> str:
    """A long one is cut, and kept apart from others by a checksum."""
    name = "/".join(safe_name(part) or "%" for part in game.split("/"))
    return name if len(name.encode()) <= 120 else f"{name[:40]}-{zlib.crc32(name.encode()):08x}"
