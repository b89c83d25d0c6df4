"""A report's table as a LaTeX tabular, which needs no package and uses booktabs if it is loaded."""

import itertools
import math
import re
import textwrap
import unicodedata
from collections.abc import Sequence

from jaxmarl_port.files.figures import printable
from jaxmarl_port.report.comparison import Comparison
from jaxmarl_port.report.score_table import Row, describe_best, describe_scores, list_remarks

_LABELS_ACROSS = 3  # with their intervals, in an article's width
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
    best = set(comparison.best_settings.values())
    width = min(len(comparison.labels), _LABELS_ACROSS)
    comments = [describe_scores(comparison), "The best of each row is bold.", *notes]
    lines = [f"% {ascii(printable(comment))[1:-1]}" for comment in comments]
    lines += [rf"\providecommand{{\{rule}rule}}{{\hline}}" for rule in ("top", "mid", "bottom")]
    lines.append(rf"\begin{{tabular}}{{l{'r' * width}}}")
    for first in range(0, len(comparison.labels), width):
        labels = comparison.labels[first : first + width]
        lines.append(r"\midrule" if first else r"\toprule")
        lines.append(_line(["", *(escape(x) + "$^*$" * (x in best) for x in labels)]))
        for row in rows:
            lines += [r"\midrule"] * (row is rows[0] or row.statistic == "iqm")
            marks = [row.marks.get(label, []) for label in labels]
            if row.statistic == "iqm":  # they hold for all the aggregates, so they go above them
                lines += _marks(marks, r"\emph{Aggregates}")
            lines.append(_line([escape(row.name), *(_cell(row, label) for label in labels)]))
            lines += [] if row.statistic else _marks(marks)
            lines += _marks([[row.picked[x]] if x in row.picked else [] for x in labels])
    lines.append(r"\bottomrule")
    remarks = [f"The best setting of its method, {describe_best(comparison)}."] * bool(best)
    remarks += list_remarks(comparison)
    parts = [escape(x) for remark in remarks for x in textwrap.wrap(remark, _REMARK_CHARACTERS)]
    for number, part in enumerate(parts):
        star = "$^*$ " * (bool(best) and not number)
        lines.append(_line([rf"\multicolumn{{{width + 1}}}{{l}}{{\footnotesize {star}{part}}}"]))
    return "\n".join([*lines, r"\end{tabular}%", ""])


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


def _marks(marks: Sequence[Sequence[str]], heading: str = "") -> list[str]:
    """Of each label. A line for each mark, as they are too wide for one."""
    lines: list[str] = []
    for line in itertools.zip_longest(*marks, fillvalue=""):
        cells = (rf"{{\scriptsize {x}}}" * bool(x) for x in line)
        lines.append(_line(["" if lines else heading, *cells]))
    return lines


def _cell(row: Row, label: str) -> str:
    if label not in row.entries or math.isnan(row.entries[label].point):
        return "--"
    point = row.number(row.entries[label].point)
    point = rf"$\mathbf{{{point}}}$" if label in row.leaders else f"${point}$"
    return point + (rf" {{\scriptsize ${row.interval(label)}$}}" if row.interval(label) else "")


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
