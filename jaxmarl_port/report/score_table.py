"""A report's table, as numbers and as CSV."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from jaxmarl_port.report.comparison import Comparison, fewest_steps, had_more, plays_of, share_lost
from jaxmarl_port.report.marks import best_of_mark, describe_play, name_plays, some
from jaxmarl_port.report.results import Cell
from jaxmarl_port.report.statistics import mean_interval
from jaxmarl_port.report.words import capitalized, metric_words, setting_words

_SUMMING_ERROR = 1e-12  # of normalised scores
IMPROVEMENT = "probability_of_improvement"  # on the reference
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
    heading: str  # in words
    statistic: str | None  # of an aggregate
    entries: dict[str, Entry]  # by label
    cells: dict[str, list[Cell]]  # by label, those that its entry is over
    leaders: set[str]  # the labels with the best entry, if there is anything to choose
    marks: dict[str, list[str]]  # by label, what must be said beside its entry
    picked: dict[str, str]  # by leader, a further mark if it had several settings to win with
    digits: int = 3  # after the point

    def all_marks(self, label: str) -> list[str]:
        return [*self.marks[label], *([self.picked[label]] if label in self.picked else [])]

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
    marks = {label: comparison.aggregate_marks(label) for label in cells}
    for statistic, name in AGGREGATE_NAMES.items():
        entries = {
            label: Entry(*map(float, estimates[statistic].widened))
            for label, estimates in comparison.aggregates.items()
            if statistic in estimates
        }
        sign = -1 if statistic == "optimality_gap" else 1
        merits = {label: sign * entry.point for label, entry in entries.items()}
        leaders = _leaders(comparison, merits, cells) if comparison.is_ranked else set()
        picked = {x: mark for x, mark in _picked(leaders, cells).items() if mark not in marks[x]}
        rows += [Row(name, name, statistic, entries, cells, leaders, marks, picked)] * bool(entries)
    return rows + [_improvement_row(comparison, x) for x in [comparison.reference] if x]


def describe_scores(comparison: Comparison) -> str:
    metric = comparison.layout.y_label or capitalized(comparison.metric_name)
    return (
        f"{metric} of each seed's {comparison.checkpoint} weights, on fresh episodes. "
        "A game has the mean over seeds, and the aggregates are of normalised scores. "
        "aggregate.json also has rliable's plain intervals."
    )


def list_remarks(comparison: Comparison) -> Iterator[str]:
    """What every form of the table says beneath it."""
    scales, metric = comparison.scales, comparison.metric_name

    def named(games: Iterable[str]) -> str:
        return some(comparison.game_names[game] for game in games)

    if any(len(cell.seeds) > 1 for cell in comparison.cells.values()):
        yield "A game's mean has Student's 95% interval."
    if any(min(map(len, scores)) > 1 for scores in comparison.scores.values()):
        yield "An aggregate has rliable's 95% bootstrap interval, widened for few seeds."
    if comparison.reference:
        name = comparison.names[comparison.reference]
        yield f"Beats {name}: the probability that a seed scores better than one of {name}."
    yield from _describe_tuning(comparison)
    for better, words in (("lower", "A lower {} is better"), (None, "The {} is not ranked")):
        if games := [game for game, scale in scales.items() if scale.better == better]:
            where = f" on {named(games)}" if len(games) < len(scales) else ""
            yield f"{words.format(metric)}{where}."
    if any(cell.n_lost for cell in comparison.cells.values()):
        yield "A lost seed turned NaN or has no result. A game's mean is over the others."
        if comparison.has_direction:
            yield "In the aggregates, and for bold, a lost seed has the worst score."
    yield from describe_play(comparison.plays)
    if comparison.unequal_games:
        yield f"The budgets differ on {named(comparison.unequal_games)}."
        yield "No score is bold over one that had fewer steps."
    if comparison.unlike_games:
        yield f"The game's options differ on {named(comparison.unlike_games)}."
        yield "No score over unlike game options is bold."
    if comparison.constant_games:
        yield f"The aggregates leave out {named(comparison.constant_games)}: all scores are equal."
    if 0 < len(comparison.shared_games) < len(scales):
        yield "The aggregates are over the games that every method has."
    elif not comparison.shared_games:
        yield "Each method's aggregates are over its own games."


def _describe_tuning(comparison: Comparison) -> Iterator[str]:
    tunings, names = comparison.tunings, comparison.names
    for count, metric in dict.fromkeys((len(x.seeds), x.metric) for x in tunings.values()):
        words = comparison.metric_name if metric == comparison.metric else metric_words(metric)
        seeds = f"{count:,} other seed{'s' * (count > 1)}"
        yield f"Settings were chosen by the IQM of the {words} on {seeds}."
    for label, own in tunings.items():
        yield f"{names[label]}: {setting_words(own.chosen)}, of {len(own.settings):,} settings."
    if tunings and (others := [names[x] for x in comparison.labels if x not in tunings]):
        yield f"Not tuned: {some(others)}."


def describe_best(comparison: Comparison) -> str:
    """How a best setting is chosen."""
    has_lost = any(cell.n_lost for cell in comparison.cells.values())
    return "by IQM on the seeds that score it" + ", of those that lost the fewest" * has_lost


def describe_wins(comparison: Comparison) -> dict[str, str]:
    """By family, a sentence on how its best setting came to be that."""
    sentences = {}
    for family, best in comparison.best_settings.items():
        labels = comparison.settings[family]
        cells = [cell for label in labels for cell in comparison.aggregated(label)]
        words = f"It is the {best_of_mark(len(labels))}, {describe_best(comparison)}"
        if had_more(comparison.aggregated(best), fewest_steps(cells)):
            words += ", and had more steps than another"
        if len({(x.game, x.variant) for x in cells}) > len({x.game for x in cells}):
            words += ", under unlike game options"
        sentences[family] = f"{words}."
    return sentences


def as_csv(comparison: Comparison, rows: Iterable[Row]) -> str:
    text = io.StringIO()
    names = "label game statistic value low high seeds env_steps metric checkpoint best_setting "
    names += "lost_seeds play unequal_budgets better in_aggregates marks name reference"
    writer = csv.DictWriter(text, names.split(), lineterminator="\n")
    writer.writeheader()
    best = set(comparison.best_settings.values())
    counted = {(c.label, c.game) for x in comparison.labels for c in comparison.aggregated(x)}
    for row in rows:
        for label, entry in row.entries.items():
            cells = row.cells[label]
            numbers = ("" if math.isnan(x) else f"{x:.7g}" for x in entry)
            line = dict(zip(("value", "low", "high"), numbers, strict=True)) | {
                "label": _text(label),
                "metric": _text(comparison.metric),
                "checkpoint": comparison.checkpoint,
                "best_setting": "yes" * (label in best),
                "lost_seeds": sum(cell.n_lost for cell in cells),
                "play": name_plays(plays_of(cells)),
                "unequal_budgets": "yes" * any(c.game in comparison.unequal_games for c in cells),
                "marks": ", ".join(row.all_marks(label)),
                "name": _text(comparison.names[label]),
            }
            if row.statistic:
                line["statistic"] = f"normalized_{row.statistic}"
                line["seeds"] = sum(cell.n_seeds for cell in cells)
                if row.statistic == IMPROVEMENT:
                    line |= {"statistic": IMPROVEMENT, "reference": _text(row.name)}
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
    leaders = _leaders(comparison, merits, cells) if comparison.scales[game].better else set()
    marks = {label: comparison.marks(own) for label, own in cells.items()}
    size = max((abs(x.point) for x in entries.values() if not math.isnan(x.point)), default=0)
    digits = 3 if size <= 1 else max(0, 2 - math.floor(math.log10(size)))  # about 3 significant
    heading, picked = comparison.game_names[game], _picked(leaders, cells)
    return Row(game, heading, None, entries, cells, leaders, marks, picked, digits)


def _improvement_row(comparison: Comparison, reference: str) -> Row:
    cells = {label: comparison.aggregated(label) for label in comparison.labels}
    marks = {label: comparison.aggregate_marks(label, reference) for label in cells}
    entries = {
        label: Entry(*map(float, comparison.improvements[label, reference].widened))
        for label in cells
        if label != reference
    }
    heading = f"Beats {comparison.names[reference]}"
    return Row(reference, heading, IMPROVEMENT, entries, cells, set(), marks, {}, digits=2)


def _mean_of(comparison: Comparison, cell: Cell) -> Entry:
    scores = comparison.raw_scores(cell)
    if len(scores) < 2:
        return Entry(scores[0] if len(scores) else math.nan, math.nan, math.nan)
    with np.errstate(over="ignore"):
        interval = mean_interval(scores)
    return Entry(scores.mean(), *comparison.scales[cell.game].clip(interval))


def _leaders(
    comparison: Comparison, merits: dict[str, float], cells: dict[str, list[Cell]]
) -> set[str]:
    """None has lost more of its seeds than another label, or had more steps. There may be none."""
    best = max(merits.values(), default=0)
    leaders = {label for label, merit in merits.items() if merit >= best - _SUMMING_ERROR}
    games = {cell.game for own in cells.values() for cell in own}
    if len(leaders) == len(merits) or not games.isdisjoint(comparison.unlike_games):
        return set()
    least = min(share_lost(cells[label]) for label in merits)
    return {
        label
        for label in leaders
        if share_lost(cells[label]) == least and not had_more(cells[label], comparison.budgets)
    }


def _picked(leaders: set[str], cells: dict[str, list[Cell]]) -> dict[str, str]:
    """More settings are more chances to beat another method."""
    sizes = Counter(own[0].family for own in cells.values())
    marks = {label: best_of_mark(sizes[cells[label][0].family]) for label in leaders}
    return {label: mark for label, mark in marks.items() if mark and len(sizes) > 1}
