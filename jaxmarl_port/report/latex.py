"""A report's table as a LaTeX tabular, which needs no package and uses booktabs if it is loaded."""

import itertools
import math
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence

from jaxmarl_port.files.figures import printable
from jaxmarl_port.report.comparison import Comparison
from jaxmarl_port.report.score_table import Row, describe_best, describe_scores, list_remarks
from jaxmarl_port.report.words import capitalized

_ARTICLE_POINTS, _GAP_POINTS = 345, 6
_MOST_COLUMNS = 6
_NORMALISED = "Normalised"
_POINTS, _SMALL_POINTS = 5.2, 3.4  # of a character
_NAME_CHARACTERS, _HEADING_CHARACTERS = 20, 11  # to a line
_GAP, _CLOSER = rf"@{{\hspace{{{_GAP_POINTS}pt}}}}", "[-0.4ex]"  # between columns; after a line
_REMARK_CHARACTERS = 80  # to a line, which must not widen the table
_SPECIAL = {
    **{character: "\\" + character for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",  # which the usual font lacks
    "`": r"\textasciigrave{}",
    "-": "-{}",  # or two would make a dash
    "'": "'{}",
    "[": "{[}",  # or it would be an argument of the line break before it
    "*": "{*}",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{PLUS-MINUS SIGN}": r"$\pm$",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau"
_GREEK += " upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"


def as_latex(comparison: Comparison, rows: Sequence[Row], notes: Sequence[str]) -> str:
    """A line for each method, in blocks of games and then of aggregates."""
    blocks = _fit(comparison, rows)
    width = max(map(len, blocks))
    comments = [describe_scores(comparison), "The best of each column is bold.", *notes]
    lines = [f"% {ascii(printable(comment))[1:-1]}" for comment in comments]
    lines += [rf"\providecommand{{\{rule}rule}}{{\hline}}%" for rule in ("top", "mid", "bottom")]
    lines.append(rf"\begin{{tabular}}{{@{{}}l{_GAP}{_GAP.join('c' * width)}@{{}}}}")
    for block in blocks:
        lines.append(r"\toprule" if block is blocks[0] else r"\midrule")
        lines += [*_headings(comparison, block), r"\midrule"]
        lines += [line for label in comparison.labels for line in _method(comparison, label, block)]
    lines.append(r"\bottomrule")
    has_best = bool(comparison.best_settings)
    remarks = [f"The best setting of its method, {describe_best(comparison)}."] * has_best
    remarks += list_remarks(comparison)
    parts = [escape(x) for remark in remarks for x in textwrap.wrap(remark, _REMARK_CHARACTERS)]
    for number, part in enumerate(parts):
        text = r"\footnotesize " + "$^*$ " * (has_best and not number) + part
        lines.append(_line([rf"\multicolumn{{{width + 1}}}{{@{{}}l@{{}}}}{{{text}}}"]) + _CLOSER)
    return "\n".join([*lines, r"\end{tabular}%", ""])


def _fit(comparison: Comparison, rows: Sequence[Row]) -> list[Sequence[Row]]:
    """The fewest blocks that fit an article, by a character's usual points."""

    def points(texts: Iterable[str], characters: int, small: Iterable[str]) -> float:
        large = (_POINTS * len(line) for text in texts for line in _wrap(text, characters))
        return max([*large, *(_SMALL_POINTS * (len(x) + x.count("-")) for x in small)])

    def column(row: Row) -> float:
        marks = [] if row.statistic else [x for own in row.marks.values() for x in own]
        return points([row.heading], _HEADING_CHARACTERS, [*map(row.interval, row.entries), *marks])

    games, aggregates = ([x for x in rows if bool(x.statistic) == y] for y in (False, True))
    marks = (mark for row in aggregates[:1] for own in row.marks.values() for mark in own)
    names = [*comparison.names.values(), comparison.metric_name, _NORMALISED]
    first = points(names, _NAME_CHARACTERS, marks)
    for most in range(_MOST_COLUMNS, 0, -1):
        blocks = [*_in_blocks(games, most), *_in_blocks(aggregates, most)]
        columns = itertools.zip_longest(*(map(column, block) for block in blocks), fillvalue=0)
        if first + sum(max(x) + _GAP_POINTS for x in columns) <= _ARTICLE_POINTS:
            break
    return blocks


def _in_blocks(rows: Sequence[Row], most: int) -> list[Sequence[Row]]:
    """As few as may be, and of even sizes."""
    size = math.ceil(len(rows) / math.ceil(len(rows) / most)) if rows else 1
    return [rows[first : first + size] for first in range(0, len(rows), size)]


def _headings(comparison: Comparison, block: Sequence[Row]) -> list[str]:
    """They end on one line, and the first says what the numbers are."""
    metric = comparison.layout.y_label or capitalized(comparison.metric_name)
    corner = _NORMALISED if block[0].statistic else metric
    columns = [[rf"\emph{{{x}}}" for x in _wrapped(corner, _NAME_CHARACTERS)]]
    columns += [_wrapped(row.heading, _HEADING_CHARACTERS) for row in block]
    height = max(map(len, columns))
    return _lines([[""] * (height - len(column)) + column for column in columns])


def _method(comparison: Comparison, label: str, block: Sequence[Row]) -> list[str]:
    """Intervals and marks go beneath the scores. The aggregates' marks go once, by the name."""
    name = _wrapped(comparison.names[label], _NAME_CHARACTERS)
    name[-1] += "$^*$" * (label in comparison.best_settings.values())
    shared = block[0].marks.get(label, []) if block[0].statistic else []
    columns = [[*name, *map(_small, shared)]]
    for row in block:
        has_score = label in row.entries and not math.isnan(row.entries[label].point)
        interval = [f"${row.interval(label)}$"] if has_score and row.interval(label) else []
        marks = [x for x in row.all_marks(label) if x not in shared] if label in row.entries else []
        columns.append([_point(row, label) if has_score else "--", *map(_small, interval + marks)])
    *above, last = _lines(columns)
    return [*(line + _CLOSER for line in above), last]


def _point(row: Row, label: str) -> str:
    point = row.number(row.entries[label].point)
    return rf"$\mathbf{{{point}}}$" if label in row.leaders else f"${point}$"


def _small(text: str) -> str:
    return rf"{{\scriptsize {text}}}"


def _wrapped(text: str, characters: int) -> list[str]:
    return [escape(line) for line in _wrap(text, characters)]


def _wrap(text: str, characters: int) -> list[str]:
    return textwrap.wrap(text, characters, break_long_words=False, break_on_hyphens=False) or [""]


def _lines(columns: Sequence[Sequence[str]]) -> list[str]:
    return [_line(cells) for cells in itertools.zip_longest(*columns, fillvalue="")]


def escape(text: str) -> str:
    return "".join(map(_escape_character, unicodedata.normalize("NFC", text)))


def _escape_character(character: str) -> str:
    if character in _SPECIAL or character.isascii():
        return _SPECIAL.get(character, character)
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return rf"\{_ACCENTS[marks[0]]}{{{base}}}"
    if greek := re.fullmatch(r"GREEK (\w+) LETTER (\w+)", unicodedata.name(character, "")):
        name = greek[2].replace("LAMDA", "LAMBDA")
        name = name.lower() if greek[1] == "SMALL" else name.title()
        if name in _GREEK.split():
            return f"$\\{name}$"
    # pdfLaTeX stops at a character that it lacks. XeLaTeX and LuaLaTeX take any.
    return rf"\ifdefined\Umathchar\relax{character}\else\texttt{{U+{ord(character):04X}}}\fi{{}}"


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
