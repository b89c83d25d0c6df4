"""The rows of a benchmark as tables and as a plot."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jaxmarl_port.bench.measure import Row
from jaxmarl_port.files.figures import figure_at
from jaxmarl_port.report.table import align

_OURS, _PEER = "#1f77b4", "#999999"
_GROWN = {"games": "o", "seeds": "s", "devices": "^", "processes": "x"}


def number(value: float) -> str:
    """Short, with at least three significant digits."""
    for least, size, suffix in ((1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e4, 1e3, "k")):
        if value >= least:
            return number(value / size) + suffix
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def _spread(show: Callable[[float], str]) -> Callable[[dict[str, float]], str]:
    return lambda x: f"{show(x['median'])} ({show(x['low'])} to {show(x['high'])})"


def _mebibytes(n_bytes: int) -> str:
    return number(n_bytes / 2**20)


_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "case": ("case", str),
    "side": ("side", str),
    "unit": ("unit", str),
    "rate": ("per second", _spread(number)),
    "our_lead": ("ours / peer", _spread(number)),
    "gain": ("rate / first side's", _spread(number)),
    "share": ("share of matmul", _spread("{:.0%}".format)),
    "compile_s": ("compile s", "{:.1f}".format),
    "peak_bytes": ("peak MiB", _mebibytes),
    "program_bytes": ("program MiB", _mebibytes),
}


def format_tables(rows: list[Row]) -> str:
    """A table for each kind of case, with the columns that it has."""
    tables = []
    for _, group in itertools.groupby(rows, lambda row: row["case"].partition("/")[0]):
        kind = list(group)
        names = [name for name in _COLUMNS if any(row.get(name) is not None for row in kind)]
        cells = [tuple(_COLUMNS[name][0] for name in names)]
        for row in kind:
            cells.append(tuple("" if row.get(n) is None else _COLUMNS[n][1](row[n]) for n in names))
        tables.append("\n".join(line.rstrip() for line in align(cells, n_texts=3)))
    return "\n\n".join(tables)


def plot(rows: list[Row], title: str, path: Path) -> None:
    """The rates as bars, and below them a panel for each learner's growth."""
    bars = [row for row in rows if not row["case"].startswith("growth/")]
    grown = list(dict.fromkeys(row["case"] for row in rows if "grown" in row))
    heights = [0.9 + 0.24 * len(bars)] * bool(bars) + [3.2] * bool(grown)
    with figure_at(path, (10, 0.4 + sum(heights))) as figure:
        figure.suptitle(title)
        grid = figure.add_gridspec(len(heights), max(len(grown), 1), height_ratios=heights)
        if bars:
            _draw_rates(figure.add_subplot(grid[0, :]), bars)
        for column, case in enumerate(grown):
            own = [row for row in rows if row["case"] == case and "grown" in row]
            _draw_growth(figure.add_subplot(grid[-1, column]), case, own)


def _errors(spreads: list[dict[str, float]]) -> list[list[float]]:
    return [[x["median"] - x["low"] for x in spreads], [x["high"] - x["median"] for x in spreads]]


def _draw_rates(axes: Any, rows: list[Row]) -> None:
    rates = [row["rate"] for row in rows]
    bars = axes.barh(
        [f"{row['case']}: {row['side']}" for row in rows],
        [rate["median"] for rate in rates],
        xerr=_errors(rates),
        color=[_PEER if "our_lead" in row else _OURS for row in rows],
        log=True,
    )
    axes.bar_label(bars, [f"{number(r['rate']['median'])} {r['unit']}" for r in rows], padding=4)
    axes.set(xlabel="per second", xlim=(1, 30 * max(rate["high"] for rate in rates)))
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.xaxis.set_major_formatter(lambda value, _: number(value))
    axes.minorticks_off()


def _draw_growth(axes: Any, case: str, rows: list[Row]) -> None:
    first = {"median": 1.0, "low": 1.0, "high": 1.0}
    for grown, marker in _GROWN.items():
        if own := [row for row in rows if row["grown"] == grown]:
            factors, gains = [1, *(r["factor"] for r in own)], [first, *(r["gain"] for r in own)]
            medians = [gain["median"] for gain in gains]
            axes.errorbar(factors, medians, _errors(gains), marker=marker, capsize=3, label=grown)
    ticks = sorted({1, *(row["factor"] for row in rows)})
    axes.set(title=case, xscale="log", xlabel="times as many", ylabel="rate / one seed's")
    axes.set_xticks(ticks, map(str, ticks))
    axes.set_ylim(bottom=0)
    axes.minorticks_off()
    axes.legend(frameon=False)
