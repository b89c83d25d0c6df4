"""More steps, an easier game or more settings never win a comparison unsaid."""

import contextlib
import csv
import io
import json
import re

import numpy as np
import pytest

from jaxmarl_port.cli import main
from jaxmarl_port.report.latex import as_latex
from jaxmarl_port.report.page import as_page
from jaxmarl_port.report.score_table import describe_wins, list_rows
from jaxmarl_port.report.table import format_table
from jaxmarl_port.storage.listing import Listed, write_listing
from tests.report.runs import compared, lines_of, write_run

GAME, OTHER = "mpe/simple_spread", "smax/3m"
SWEEP = [{"lr": 0.1}, {"lr": 0.2}, {"lr": 0.3}]


def write_study(folder, runs):
    """By label and game: a score, and further options. A label's first word is its family."""
    listed = [Listed(f"{label}/{game}", label, label.split()[0], game) for label, game in runs]
    for entry, (end, options) in zip(listed, runs.values(), strict=True):
        write_run(
            folder / entry.folder, np.linspace(0, [end, end + 0.5], 3).T, env=entry.game, **options
        )
    write_listing(folder, listed)
    return compared(folder)[0]


def typeset_lines(comparison):
    lines = as_latex(comparison, list_rows(comparison), []).splitlines()
    return [line for line in lines if not line.startswith("%")]


@pytest.mark.parametrize(
    ("every", "leaders"),
    [(200, set()), (50, {"a"}), (140, {"a"})],  # the last is the same budget in whole updates
)
def test_a_score_is_not_bold_over_one_that_had_fewer_steps(tmp_path, every, leaders):
    runs = {("a", GAME): (9, {"every": every}), ("b", GAME): (1, {})}
    runs |= {("a", OTHER): (9, {}), ("b", OTHER): (1, {})}
    game, other, *aggregates = list_rows(write_study(tmp_path, runs))
    assert [row.leaders for row in (game, *aggregates)] == [leaders] * 5
    assert other.leaders == {"a"}


def test_no_score_is_bold_over_unlike_game_options(tmp_path):
    runs = {("a", GAME): (9, {"env_options": "n_agents=2"}), ("b", GAME): (1, {})}
    for row in list_rows(write_study(tmp_path, runs)):
        assert (row.leaders, row.marks["a"]) == (set(), ["unlike game options"])


@pytest.mark.parametrize(
    ("options", "ending"),
    [
        ({}, "best of 2, by IQM on the seeds that score it."),
        ({"every": 200}, "and had more steps than another."),
        ({"env_options": "n_agents=2"}, "under unlike game options."),
    ],
)
def test_a_best_setting_says_how_it_won(tmp_path, options, ending):
    comparison = write_study(tmp_path, {("a 1", GAME): (9, options), ("a 2", GAME): (1, {})})
    assert describe_wins(comparison)["a"].endswith(ending)


def test_aggregates_over_unlike_games_are_marked(tmp_path):
    runs = {("a", GAME): (9, {}), ("a", "third"): (9, {}), ("b", OTHER): (1, {})}
    lines = typeset_lines(write_study(tmp_path, runs))
    assert re.findall(r"over its own \w+ \w+", "".join(lines)) == [
        "over its own 2 games",
        "over its own 1 game",
    ]
    assert not any("mathbf" in line for line in lines)


def test_the_best_of_a_sweep_says_so_where_it_is_bold(tmp_path):
    sweep = write_run(tmp_path / "a", np.c_[[0, 0, 0], [1, 9, 2]], sweep=SWEEP)
    summary = json.loads((sweep / "summary.json").read_text())
    assert "best of 3 on the seeds that score it" in format_table(summary)
    write_run(tmp_path / "b", [[0, 5]], method="ippo")
    comparison = compared(tmp_path)[0]
    lines = typeset_lines(comparison)
    bold = [n for n, line in enumerate(lines) if "mathbf" in line]
    assert ["best of 3" in "".join(lines[n : n + 3]) for n in bold] == [True, True]
    assert "".join(lines).count("best of 3") == 2  # for the game, and for all the aggregates
    page = as_page(comparison, list_rows(comparison), [], [], "")
    assert [cell.count("best of 3") for cell in re.findall("<td><b>.*?</td>", page)] == [1] * 5


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Of three budgets on two games, so the two larger both have more steps than the least."""
    folder, budgets = tmp_path_factory.mktemp("study"), {"a 1": 4, "a 2": 2, "b": 1}
    runs = {(x, g): (n, {"every": 100 * n}) for x, n in budgets.items() for g in (GAME, OTHER)}
    write_study(folder, runs)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(["report", str(folder), "--out", str(folder / "report")]) == 0
    (folder / "report/printed").write_text(printed.getvalue())
    return folder / "report"


def test_a_probability_of_improvement_says_which_of_its_two_had_more_steps(report):
    page = (report / "report.html").read_text().partition("Of the row on the column")[2]
    rows = re.findall("<tr>.*?</tr>", page)[1:4]
    assert [row.count("with more steps") for row in rows] == [2, 1, 0]
    aggregates = json.loads((report / "aggregate.json").read_text()).values()
    assert [own["more_steps_than"] for own in aggregates] == [["a 2", "b"], ["b"], []]
    assert "over a 2 (fewer steps)" in " ".join(lines_of(report / "improvement.svg"))


def test_the_terminal_and_the_data_say_how_the_best_setting_won(report):
    assert re.search(r"Best setting of a: a 1\. .*more steps", (report / "printed").read_text())
    rows = csv.DictReader((report / "table.csv").read_text().splitlines())
    marks = [row["marks"] for row in rows if row["statistic"] == "normalized_iqm"]
    assert marks == ["more steps, best of 2", "more steps", "fewer steps"]
