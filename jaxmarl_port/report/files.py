"""`report`: from folders of runs to all of a report's files."""

import itertools
import json
import logging
import math
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxmarl_envs.errors import InputError
from jaxmarl_port.files.figures import printable
from jaxmarl_port.report.aggregates import Estimate
from jaxmarl_port.report.checks import compare
from jaxmarl_port.report.comparison import Comparison
from jaxmarl_port.report.latex import as_latex
from jaxmarl_port.report.layout import Layout, read_layout
from jaxmarl_port.report.marks import PLAYS
from jaxmarl_port.report.marl_eval import as_marl_eval
from jaxmarl_port.report.options import ReportOptions
from jaxmarl_port.report.page import as_page
from jaxmarl_port.report.paper_figures import draw_figures
from jaxmarl_port.report.publishing import publish
from jaxmarl_port.report.results import Cell, read_cells
from jaxmarl_port.report.score_table import (
    AGGREGATE_NAMES,
    IMPROVEMENT,
    Row,
    as_csv,
    describe_wins,
    list_remarks,
    list_rows,
)
from jaxmarl_port.report.table import align

logger = logging.getLogger(__name__)


def write_report(
    roots: Sequence[Path],
    out: Path,
    options: ReportOptions,
    failures: Sequence[str] = (),
    layout: Layout | None = None,
) -> str:
    """Returns a table for the terminal. It logs its notes, apart from a study's `failures`.

    A study gives the `layout`, which may name its runs that failed.
    """
    notes: list[str] = []
    try:
        cells = read_cells(roots, notes)
        if not cells:
            raise InputError(
                f"There is no finished run in {', '.join(map(str, roots[:3]))}. "
                "Name a run, or a folder that holds runs."
            )
        families, games = {x.label: x.family for x in cells}, dict.fromkeys(x.game for x in cells)
        layout = layout or read_layout(options, families, games)
        asked = options.metric, options.checkpoint
        comparison = compare(cells, *asked, notes, options.better, layout)
        for_marl_eval = as_marl_eval(comparison, notes)
    finally:
        for note in notes:
            logger.warning("%s", printable(note))
    rows, notes = list_rows(comparison), [*failures, *notes]
    with tempfile.TemporaryDirectory() as temporary:
        draft = Path(temporary)
        figures = draw_figures(comparison, draft)
        texts = {
            "marl_eval.json": for_marl_eval,
            "table.csv": as_csv(comparison, rows),
            "table.tex": as_latex(comparison, rows, notes),
            "aggregate.json": json.dumps(
                {x: _aggregates(comparison, x) for x in comparison.labels}
            ),
            "report.html": as_page(comparison, rows, figures, notes, options.title),
        }
        for name, text in texts.items():
            # Without a byte-order mark, Excel misreads other than ASCII.
            is_for_excel = name == "table.csv" and not text.isascii()
            (draft / name).write_bytes(text.encode("utf-8-sig" if is_for_excel else "utf-8"))
        publish(draft, out)
    return f"{_for_terminal(comparison, rows)}\nWrote {printable(str(out / 'report.html'))}"


def _aggregates(comparison: Comparison, label: str) -> dict[str, Any]:
    """A statistic that the label lacks is null."""
    by_game = [of_game.tolist() for of_game in comparison.scores.get(label, [])]
    estimates = comparison.aggregates.get(label, {})
    improvements = {y: own for (x, y), own in comparison.improvements.items() if x == label}
    cells = comparison.by_label[label]

    def statistics(interval: Callable[[Estimate], Iterable[Any]]) -> dict[str, Any]:
        def as_list(estimate: Estimate) -> list[float | None]:
            return [None if math.isnan(x) else float(x) for x in interval(estimate)]

        own = {name: as_list(estimate) for name, estimate in estimates.items()}
        chances = {rival: as_list(estimate) for rival, estimate in improvements.items()}
        return {**dict.fromkeys(AGGREGATE_NAMES), **own, "probability_of_improvement": chances}

    tuning = comparison.tunings.get(label)
    return {
        "tasks": [cell.game for cell in comparison.aggregated(label)],
        "scores": list(itertools.zip_longest(*by_game)),
        **statistics(lambda estimate: estimate.plain),
        "widened": statistics(lambda estimate: estimate.widened),
        "more_steps_than": [y for y in improvements if comparison.had_more_than(label, y)],
        "marks": comparison.aggregate_marks(label),
        "lost_seeds": sum(cell.n_lost for cell in cells),
        "runs": {cell.game: _about(comparison, cell) for cell in cells},
        "name": comparison.names[label],
        "tuning": tuning and tuning.as_json(),
    }


def _about(comparison: Comparison, cell: Cell) -> dict[str, Any]:
    return {
        "seeds": len(cell.seeds),
        "lost_seeds": cell.n_lost,
        "play": PLAYS[cell.run.is_greedy] if cell.seeds else None,
        "env_steps": cell.run.steps if cell.seeds else None,
        "unequal_budgets": cell.game in comparison.unequal_games,
        "unlike_options": cell.game in comparison.unlike_games,
        "better": comparison.scales[cell.game].better,
    }


def _for_terminal(comparison: Comparison, rows: Sequence[Row]) -> str:
    """The aggregates, after the games' own scores if there is one game or some label has none."""
    shown = [row for row in rows if row.statistic in ("iqm", "mean", "optimality_gap", IMPROVEMENT)]
    n_games = max(map(len, comparison.scores.values()), default=0)
    weights = f"{comparison.metric} of the {comparison.checkpoint} weights"
    about = f"The mean {weights}."
    if shown:
        games = n_games if comparison.shared_games else "their own"
        about = f"Normalised {weights} over {games} game(s)."
    if len(comparison.by_game) == 1:
        tables = [[rows[0], *shown]]
    elif len(comparison.aggregates) < len(comparison.labels):
        tables = [*([row] for row in rows if not row.statistic), *[shown] * bool(shown)]
    else:
        tables = [shown]
    lines = [line for table in tables for line in _aligned(table, comparison.layout.names)]
    wins = describe_wins(comparison)
    best = (f"Best setting of {k}: {x}. {wins[k]}" for k, x in comparison.best_settings.items())
    return "\n".join([*lines, about, *list_remarks(comparison), *best])


def _aligned(rows: Sequence[Row], names: Mapping[str, str]) -> list[str]:
    """A line for each label of the first row."""

    def text(row: Row, label: str) -> str:
        if label not in row.entries:
            return "-"
        return f"{row.number(row.entries[label].point)} {row.interval(label)}".strip()

    cells = rows[0].cells
    lines = [("", *(row.heading if row.statistic else row.name for row in rows))]
    lines += [(names.get(label, label), *(text(row, label) for row in rows)) for label in cells]
    last = [row for row in rows if row.statistic != IMPROVEMENT][-1]
    marks = ["", *(", ".join(last.marks.get(x) or rows[0].marks[x]) for x in cells)]
    return [f"{x}  {y}".rstrip() for x, y in zip(align(lines, n_texts=1), marks, strict=True)]
