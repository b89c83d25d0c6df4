"""A report as one HTML page, which holds its figures, loads nothing and runs nothing."""

import base64
import math
from collections.abc import Iterable, Sequence
from html import escape

from jaxmarl_port.files.figures import printable
from jaxmarl_port.report.comparison import Comparison
from jaxmarl_port.report.marks import PLAYS, marked
from jaxmarl_port.report.paper_figures import Drawn
from jaxmarl_port.report.score_table import Row, describe_scores, describe_wins, list_remarks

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
thead th, tbody:has(+ tbody) tr:last-child > * { border-bottom: 2px solid #444 }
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
        parts.append(_element("p", f"The best setting of {family} is {best}. {how}"))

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
    return "\n".join([*parts, _element("h2", "Runs"), _runs(comparison), "</html>\n"])


def _scores(comparison: Comparison, rows: Sequence[Row]) -> str:
    def line(row: Row) -> str:
        cells = []
        for label in comparison.labels:
            point = row.number(row.entries[label].point) if label in row.entries else ""
            point = f"<b>{point}</b>" if label in row.leaders else point
            small = [row.interval(label), *row.all_marks(label)] if point else []
            cells.append(point + "".join(_element("small", text) for text in small))
        return _line(row.name, cells)

    games, aggregates = ([line(r) for r in rows if bool(r.statistic) == x] for x in (False, True))
    return _table(["", *comparison.labels], games, aggregates)


def _improvements(comparison: Comparison) -> str:
    def cell(x: str, y: str) -> str:
        if x == y:
            return ""
        point, low, high = comparison.improvements[x, y].widened
        small = [] if math.isnan(low) else [f"[{low:.2f}, {high:.2f}]"]
        small += ["with more steps"] * comparison.had_more_than(x, y)
        return f"{point:.2f}" + "".join(_element("small", text) for text in small)

    labels = comparison.drawn
    names = {x: marked(x, comparison.aggregate_marks(x)) for x in labels}
    return _table(["", *labels], [_line(names[x], [cell(x, y) for y in labels]) for x in labels])


def _runs(comparison: Comparison) -> str:
    lines = []
    for cell in comparison.cells.values():
        run, folders = cell.run, ", ".join(map(str, cell.folders))
        how = [f"{run.steps:,}", f"{run.episodes:,}", PLAYS[run.is_greedy], run.convention]
        texts = [cell.game, f"{cell.n_seeds:,}", f"{cell.n_lost:,}"]
        texts += [*(how if cell.folders else [""] * len(how)), folders]
        lines.append(_line(cell.label, map(_text, texts)))
    heading = ["method", "game", "seeds", "lost", "steps", "episodes", "play", "return", "folders"]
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
