"""A report as one HTML page, which holds its figures, loads nothing and runs nothing."""

import base64
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from html import escape

from jaxmarl_port.files.figures import printable
from jaxmarl_port.report.comparison import Comparison
from jaxmarl_port.report.marks import PLAYS, marked
from jaxmarl_port.report.paper_figures import Drawn
from jaxmarl_port.report.score_table import Row, describe_scores, describe_wins, list_remarks
from jaxmarl_port.report.words import metric_words, setting_words
from jaxmarl_port.storage.tuning import Tuning

_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c1c1c; background: white;
  max-width: 68rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.2rem }
.notes { background: #fff6dd; border-left: 4px solid #d99a00; padding: .7rem 1rem .7rem 2rem }
.wide { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .7rem; text-align: right; border-bottom: 1px solid #ddd }
td { white-space: nowrap }
th:first-child, .text th, .text td { text-align: left; white-space: normal }
tbody th { font-weight: normal }
.chosen > * { font-weight: bold }
.group { background: #f2f2f2 }
thead th { vertical-align: bottom; border-bottom: 2px solid #444 }
small { color: #5c5c5c; display: block }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr));
  gap: 1.5rem 3rem; align-items: start }
figure { margin: 0 0 1rem }
figcaption { color: #5c5c5c }
img { width: 100% }
</style>"""


def as_page(
    comparison: Comparison,
    rows: Sequence[Row],
    figures: Sequence[Drawn],
    notes: Sequence[str],
    title: str,
) -> str:
    parts = [_HEAD, _element("title", title), _element("h1", title)]
    if notes:
        parts.append(f'<ul class="notes">{"".join(_element("li", note) for note in notes)}</ul>')
    parts += [_element("h2", "Scores"), _element("p", describe_scores(comparison))]
    parts += [_scores(comparison, rows), _element("p", " ".join(list_remarks(comparison)))]
    for family, how in describe_wins(comparison).items():
        best = comparison.best_settings[family]
        parts.append(
            _element("p", f"The best setting of {family} is {comparison.names[best]}. {how}")
        )

    curves = [figure for figure in figures if figure.svg.stem.startswith("curves")]
    others = [figure for figure in figures if figure not in curves]
    if curves:
        parts += [_element("h2", "Curves"), _figures(curves, len(comparison.by_game) == 1)]
    if others:
        about = (
            "Bars and bands are 95% stratified bootstrap intervals, widened for few seeds. A "
            "game's scores are normalised from its worst value in any evaluation to its best, so "
            "adding a method changes the others'. Rates keep their scale."
        )
        parts += [_element("h2", "Over all games"), _element("p", about), _figures(others, True)]
    if comparison.improvements:
        parts.append(_element("h2", "Probability of improvement"))
        about = "Of the row on the column, with 95% intervals that are widened for few seeds."
        parts += [_element("p", about), _improvements(comparison)]
    parts += _tuning(comparison) if comparison.tunings else []
    return "\n".join([*parts, _element("h2", "Runs"), _runs(comparison), "</html>\n"])


def _scores(comparison: Comparison, rows: Sequence[Row]) -> str:
    def cell(row: Row, label: str) -> str:
        if label not in row.entries:
            return ""
        point = row.number(row.entries[label].point)
        point = f"<b>{point}</b>" if label in row.leaders else point
        small = [row.interval(label), *row.all_marks(label)]
        return point + "".join(_element("small", text) for text in small)

    lines = [_line(name, (cell(row, x) for row in rows)) for x, name in comparison.names.items()]
    return _table(["Method", *(row.heading for row in rows)], lines)


def _tuning(comparison: Comparison) -> list[str]:
    about = (
        "Every setting was trained on tuning seeds, which count nowhere else on this page. The "
        "chosen one is bold: of those that lost the fewest seeds, it has the best IQM, and then "
        "the best mean. Both are normalised within one method, and cannot be compared across."
    )
    games = list(dict.fromkeys(x for own in comparison.tunings.values() for x in own.games))

    def lines(label: str, tuning: Tuning) -> Iterator[str]:
        how = f"{metric_words(tuning.metric)} of the {tuning.checkpoint} weights"
        method = f"{comparison.names[label]}: {how} on seeds {_ranges(tuning.seeds)}"
        yield f'<tr><th class="group" colspan="{len(games) + 4}">{_text(method)}</th></tr>'
        for setting, tried in tuning.settings.items():
            means = (tried.games.get(game) for game in games)
            numbers = ["" if x is None else f"{x:#.4g}".removesuffix(".") for x in means]
            numbers += ["" if x is None else f"{x:.3f}" for x in (tried.iqm, tried.mean)]
            line = _line(setting_words(setting), [*numbers, f"{tried.lost_seeds:,}"])
            yield (
                line.replace("<tr>", '<tr class="chosen">', 1) if setting == tuning.chosen else line
            )

    names = [comparison.game_names.get(game, game) for game in games]
    bodies = itertools.starmap(lines, comparison.tunings.items())
    table = _table(["Setting", *names, "IQM", "Mean", "Lost seeds"], *bodies)
    return [_element("h2", "Tuning"), _element("p", about), table]


def _ranges(numbers: Iterable[int]) -> str:
    """Such as "0 to 2, 4"."""
    runs = itertools.groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    spans = ([number for _, number in run] for _, run in runs)
    return ", ".join(f"{x[0]} to {x[-1]}" if len(x) > 1 else str(x[0]) for x in spans)


def _improvements(comparison: Comparison) -> str:
    def cell(x: str, y: str) -> str:
        if x == y:
            return ""
        point, low, high = comparison.improvements[x, y].widened
        small = [] if math.isnan(low) else [f"[{low:.2f}, {high:.2f}]"]
        small += ["with more steps"] * comparison.had_more_than(x, y)
        return f"{point:.2f}" + "".join(_element("small", text) for text in small)

    labels, names = comparison.drawn, comparison.names
    lines = [
        _line(marked(names[x], comparison.aggregate_marks(x)), [cell(x, y) for y in labels])
        for x in labels
    ]
    return _table(["", *(names[label] for label in labels)], lines)


def _runs(comparison: Comparison) -> str:
    lines = []
    for cell in comparison.cells.values():
        run, folders = cell.run, ", ".join(map(str, cell.folders))
        how = [f"{run.steps:,}", f"{run.episodes:,}", PLAYS[run.is_greedy], run.convention]
        numbers = _ranges(seed.number for seed in cell.seeds if seed.number is not None)
        texts = [comparison.game_names[cell.game], numbers, f"{cell.n_lost:,}"]
        texts += [*(how if cell.folders else [""] * len(how)), folders]
        lines.append(_line(comparison.names[cell.label], map(_text, texts)))
    heading = ["Method", "Game", "Seeds", "Lost", "Steps", "Episodes", "Play", "Return", "Folders"]
    return f'<div class="text">{_table(heading, lines)}</div>'


def _figures(figures: Sequence[Drawn], are_small: bool) -> str:
    def show(figure: Drawn) -> str:
        source = "data:image/svg+xml;base64," + base64.b64encode(figure.svg.read_bytes()).decode()
        caption = _element("figcaption", f"{figure.caption} ({figure.svg.stem}.pdf)")
        return f'<figure><img alt="{_text(figure.caption)}" src="{source}">{caption}</figure>'

    return f'<div class="{"figures" * are_small}">{"".join(map(show, figures))}</div>'


def _table(heading: Iterable[str], *bodies: Iterable[str]) -> str:
    head = "".join(_element("th", name) for name in heading)
    body = "".join("<tbody>\n" + "\n".join(lines) + "</tbody>" for lines in bodies)
    return f'<div class="wide"><table><thead><tr>{head}</tr></thead>{body}</table></div>'


def _line(name: str, cells: Iterable[str]) -> str:
    """`cells` are HTML already."""
    return f"<tr>{_element('th', name)}{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{_text(text)}</{tag}>"


def _text(text: str) -> str:
    return escape(printable(text))
