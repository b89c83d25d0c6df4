"""A report's table, as numbers and as CSV."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from jaxmarl_port.report.comparison import Comparison, plays_of, share_lost
from jaxmarl_port.report.marks import PLAYS, describe_play, some
from jaxmarl_port.report.results import Cell
from jaxmarl_port.report.statistics import t_interval

_SUMMING_ERROR = 1e-12  # of normalised scores
AGGREGATE_NAMES = {
    "iqm": "IQM",
    "mean": "Mean",
    "median": "Median",
    "optimality_gap": "Optimality gap",
}


class Entry(NamedTuple):
    point: float  # NaN if every seed was lost
    low: float  # NaN with one seed, as is the next
    high: float


class Row(NamedTuple):
    """A game's mean scores, or an aggregate of the normalised ones."""

    name: str
    statistic: str | None  # of an aggregate
    entries: dict[str, Entry]  # by label
    cells: dict[str, list[Cell]]  # by label, those that its entry is over
    leaders: set[str]  # the labels with the best entry, if there is anything to choose
    digits: int = 3  # after the point

    def number(self, value: float) -> str:
        if math.isnan(value):
            return "-"
        return f"{value:z.{self.digits}f}" if abs(value) < 1e9 else f"{value:.2e}"

    def interval(self, label: str) -> str:
        _, low, high = self.entries[label]
        return "" if math.isnan(low) else f"[{self.number(low)}, {self.number(high)}]"


def list_rows(comparison: Comparison) -> list[Row]:
    rows = [_game_row(comparison, game) for game in comparison.by_game]
    cells = {label: comparison.aggregated(label) for label in comparison.aggregates}
    for statistic, name in AGGREGATE_NAMES.items():
        entries = {}
        for label, estimates in comparison.aggregates.items():
            if statistic in estimates:
                point, *interval = map(float, estimates[statistic])
                entries[label] = Entry(
                    point, *interval if comparison.has_interval(label) else [math.nan] * 2
                )
        sign = -1 if statistic == "optimality_gap" else 1
        merits = {label: sign * entry.point for label, entry in entries.items()}
        leaders = _leaders(merits, cells) if comparison.is_ranked else set()
        rows += [Row(name, statistic, entries, cells, leaders)] if entries else []
    return rows


def describe_scores(comparison: Comparison) -> str:
    return (
        f"{comparison.metric} of each seed's {comparison.checkpoint} weights, on fresh episodes. "
        "A game has the mean over seeds, with Student's 95% interval. The aggregates are of "
        "normalised scores, with 95% stratified bootstrap intervals."
    )


def list_remarks(comparison: Comparison) -> Iterator[str]:
    """What every form of the table says beneath it."""
    scales, metric = comparison.scales, comparison.metric
    for better, words in (("lower", "A lower {} is better"), (None, "{} is not ranked")):
        if games := [game for game, scale in scales.items() if scale.better == better]:
            yield words.format(metric) + (
                f" on {some(games)}." if len(games) < len(scales) else "."
            )
    if any(cell.n_lost for cell in comparison.cells.values()):
        yield "A lost seed turned NaN or has no result. A game's mean is over the others."
        if comparison.has_direction:
            yield "In the aggregates, and for bold, a lost seed has the worst score."
    yield from describe_play(comparison.plays)
    if comparison.unequal_games:
        yield f"The budgets differ on {some(comparison.unequal_games)}."
    if comparison.level_games:
        yield f"The aggregates leave out {some(comparison.level_games)}: all scores are equal."
    if 0 < len(comparison.shared_games) < len(scales):
        yield "The aggregates are over the games that every method has."
    elif not comparison.shared_games:
        yield "Each method's aggregates are over its own games."


def describe_best(comparison: Comparison) -> str:
    """How a best setting is chosen."""
    has_lost = any(cell.n_lost for cell in comparison.cells.values())
    return "by IQM" + ", of those that lost the fewest seeds" * has_lost


def as_csv(comparison: Comparison, rows: Iterable[Row]) -> str:
    text = io.StringIO()
    names = "label game statistic value low high seeds env_steps metric checkpoint best_setting "
    names += "lost_seeds play unequal_budgets better in_aggregates"
    writer = csv.DictWriter(text, names.split(), lineterminator="\n")
    writer.writeheader()
    best = set(comparison.best_settings.values())
    counted = {(c.label, c.game) for x in comparison.labels for c in comparison.aggregated(x)}
    for row in rows:
        for label, entry in row.entries.items():
            cells, plays = row.cells[label], plays_of(row.cells[label])
            numbers = ("" if math.isnan(x) else f"{x:.7g}" for x in entry)
            line = dict(zip(("value", "low", "high"), numbers, strict=True)) | {
                "label": _text(label),
                "metric": _text(comparison.metric),
                "checkpoint": comparison.checkpoint,
                "best_setting": "yes" * (label in best),
                "lost_seeds": sum(cell.n_lost for cell in cells),
                "play": " and ".join(word for play, word in PLAYS.items() if play in plays),
                "unequal_budgets": "yes" * any(c.game in comparison.unequal_games for c in cells),
            }
            if row.statistic:
                line["statistic"] = f"normalized_{row.statistic}"
                line["seeds"] = sum(cell.n_seeds for cell in cells)
            else:
                line |= {
                    "game": _text(row.name),
                    "statistic": "mean",
                    "seeds": len(cells[0].seeds),
                    "env_steps": cells[0].run.steps if cells[0].seeds else "",
                    "better": comparison.scales[row.name].better,
                    "in_aggregates": "yes" * ((label, row.name) in counted),
                }
            writer.writerow(line)
    return text.getvalue()


def _text(name: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, and may split at semicolons."""
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", name)


def _game_row(comparison: Comparison, game: str) -> Row:
    cells = {cell.label: [cell] for cell in comparison.by_game[game]}
    entries = {label: _mean_of(comparison, cell) for label, (cell,) in cells.items()}
    merits = {
        label: float(comparison.normalized(cell, comparison.raw_scores(cell)).mean())
        for label, (cell,) in cells.items()
    }
    leaders = _leaders(merits, cells) if comparison.scales[game].better else set()
    size = max((abs(x.point) for x in entries.values() if not math.isnan(x.point)), default=0)
    digits = 3 if size <= 1 else max(0, 2 - math.floor(math.log10(size)))  # about 3 significant
    return Row(game, None, entries, cells, leaders, digits)


def _mean_of(comparison: Comparison, cell: Cell) -> Entry:
    scores = comparison.raw_scores(cell)
    if len(scores) < 2:
        return Entry(scores[0] if len(scores) else math.nan, math.nan, math.nan)
    with np.errstate(over="ignore"):
        interval = t_interval(
            scores.mean(), scores.std(ddof=1) / math.sqrt(len(scores)), len(scores)
        )
    return Entry(scores.mean(), *comparison.scales[cell.game].clip(interval))


def _leaders(merits: dict[str, float], cells: dict[str, list[Cell]]) -> set[str]:
    """None has lost more of its seeds than another label has. So there may be none."""
    lost = {label: share_lost(cells[label]) for label in merits}
    best, least = max(merits.values(), default=0), min(lost.values(), default=0)
    leaders = {x for x in merits if merits[x] >= best - _SUMMING_ERROR and lost[x] == least}
    return leaders if len(leaders) < len(merits) else set()
