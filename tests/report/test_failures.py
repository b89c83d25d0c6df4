"""Lost seeds count against their method, and show with play and budgets in every form."""

import contextlib
import csv
import io
import json
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

from jaxmarl_port.cli import main
from jaxmarl_port.report.marl_eval import as_marl_eval
from jaxmarl_port.report.score_table import list_rows
from jaxmarl_port.report.table import format_table
from jaxmarl_port.storage.listing import Listed, write_listing
from tests.report.runs import compared, edit_summary, needs_latex, texts_of, typeset, write_run

GAME, OTHER = "mpe/simple_spread", "mpe/simple_reference"
SWEEP = [{"lr": 0.1}, {"lr": 0.2}]


def rising(*ends):
    """A seed's curve from 0 to each of these."""
    return np.linspace(0, ends, 3).T


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


def test_one_lucky_seed_of_ten_is_not_bold_and_a_wholly_lost_game_stays(tmp_path):
    for game, lost in ((GAME, range(1, 10)), (OTHER, range(10))):
        write_run(tmp_path / "frail" / game, rising(*[10] * 10), env=game, lost=lost)
        write_run(tmp_path / "sound" / game, rising(*[5] * 10), env=game)
    comparison, notes = compared(tmp_path)
    rows = {row.name: row for row in list_rows(comparison)}
    assert {label: x.point for label, x in rows["IQM"].entries.items()} == {
        "frail": 0,
        "sound": 0.75,
    }
    assert rows["Mean"].entries["frail"].point == pytest.approx(0.05)
    assert rows[GAME].entries["frail"].point == 10
    assert all(row.leaders == {"sound"} for row in rows.values())
    assert comparison.improvements["frail", "sound"].point == pytest.approx(0.05)
    assert comparison.efficiency("frail").centre.max() == 0
    assert "budgets" not in notes  # though a run stops with its last seed


def test_a_label_that_lost_more_is_never_bold_and_a_worse_one_is_not_in_its_place(tmp_path):
    write_run(tmp_path / "a", rising(9, 9, 9, 9), lost=[0])
    write_run(tmp_path / "b", rising(1, 1, 1, 1), method="ippo")
    assert [row.leaders for row in list_rows(compared(tmp_path)[0])] == [set()] * 5


@pytest.mark.parametrize("lost", [[4, 5, 6], [4], [0, 4, 5, 6], [4, 5, 6, 7]])
def test_the_best_setting_is_among_those_that_lost_least(tmp_path, lost):
    folder = write_run(tmp_path / "a", rising(*[1] * 4, *[9] * 4), sweep=SWEEP, lost=lost)
    assert compared(tmp_path)[0].best_settings == {"mappo": "mappo lr=0.1"}
    table = format_table(summary_of(folder))
    assert "Best setting: lr=0.1," in table
    assert re.search(rf"lr=0.2 +eval_return .* {sum(x > 3 for x in lost)} of 4 seeds lost", table)


def test_a_lone_survivor_has_no_interval_and_a_lost_seed_no_best_score(tmp_path):
    folder = write_run(tmp_path / "a", rising(1, 2), best=[3, 99], lost=[1])
    lines = [re.split("  +", line) for line in format_table(summary_of(folder)).splitlines()]
    assert lines[1][:3] == ["eval_return", "1.000", "-"]
    assert lines[3][:2] == ["eval_return of the best weights", "3.000"]


def test_a_seed_without_a_finite_score_is_lost(tmp_path):
    folder = write_run(tmp_path / "a", rising(1, 2))
    edit_summary(folder, lambda summary: summary["final"].update(win_rate=[None, 0.75]))
    assert compared(tmp_path, "win_rate")[0].scores["mappo"][0].tolist() == [0.75, 0]


def test_a_report_of_nothing_but_lost_seeds_says_so(tmp_path, capsys):
    write_run(tmp_path / "a", rising(1, 2, 3, 4), sweep=SWEEP, lost=range(4))
    assert main(["report", str(tmp_path), "--out", str(tmp_path / "out")]) == 0
    table = capsys.readouterr().out
    assert (table.count("2 of 2 seeds lost"), table.count("Best setting")) == (2, 0)


@pytest.mark.parametrize("leaves", ["nothing", "an unfinished run"])
def test_a_studys_failed_run_has_lost_every_seed(tmp_path, leaves):
    listed = [Listed(f"{x}/{game}", x, x, game) for game in (GAME, OTHER) for x in ("a", "b")]
    for entry, end in zip(listed, (10, 8, 1, 10), strict=True):
        write_run(tmp_path / entry.folder, rising(end, end), env=entry.game)
    write_listing(tmp_path, [*listed, Listed("a/later", "a", "a", "later")])
    failed = tmp_path / "a" / OTHER
    shutil.rmtree(failed) if leaves == "nothing" else (failed / "summary.json").unlink()
    comparison, notes = compared(tmp_path)
    assert np.array(comparison.scores["a"]).tolist() == [[1, 1], [0, 0]]
    assert list_rows(comparison)[2].leaders == {"b"}
    assert f"a on {OTHER} has no result" in notes
    assert "a on later" in notes
    assert [cell.n_lost for cell in compared(tmp_path / "b")[0].cells.values()] == [0, 0]


def test_untrained_weights_are_never_the_best(tmp_path):
    folder = write_run(tmp_path / "a", [[8, 0, 0], [0, 2, 1]], best=[8, 2])
    summary = edit_summary(folder, lambda summary: summary["best"].update(updates=[0, 1]))
    comparison = compared(tmp_path)[0]
    assert comparison.raw_scores(comparison.cells["mappo", GAME]).tolist() == [0, 2]
    assert re.search(r"best weights +1\.000", format_table(summary))


@pytest.mark.parametrize(
    ("options", "play"),
    [
        ({"method": "dial"}, "greedy"),
        ({"method": "mine", "greedy": True}, "greedy"),
        ({"method": "mine", "summary": {"greedy": True}}, "greedy"),
        ({"method": "mine"}, "play unknown"),
    ],
)
def test_how_a_method_plays(tmp_path, options, play):
    write_run(tmp_path / "a", rising(1), **options)
    write_run(tmp_path / "b", rising(2), greedy=False)
    comparison = compared(tmp_path)[0]
    assert [comparison.marks([x]) for x in comparison.cells.values()] == [[play], ["sampled"]]


def test_aggregates_say_who_had_more_steps(tmp_path):
    for game, every in ((GAME, 100), (OTHER, 200)):
        write_run(tmp_path / "a" / game, rising(1), env=game, every=every)
        write_run(tmp_path / "b" / game, rising(2), env=game)
    comparison = compared(tmp_path)[0]
    marks = [comparison.marks(comparison.aggregated(label)) for label in "ab"]
    assert marks == [["more steps"], ["fewer steps"]]


def test_marl_evals_cut_to_the_fewest_seeds_keeps_the_lost_ones_share(tmp_path):
    write_run(tmp_path / "a", rising(5, 5, 5, 5), lost=[3])
    write_run(tmp_path / "b", rising(1, 1), method="ippo")
    runs = json.loads(as_marl_eval(compared(tmp_path)[0], []))["mpe"]["simple_spread"]["mappo"]
    assert [own["absolute_metrics"]["return"] for own in runs.values()] == [[5], [0]]


MARKS = ["3 of 4 seeds lost", "sampled", "400 steps"]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    runs = tmp_path_factory.mktemp("runs")
    write_run(runs / "a", rising(9, 9, 9, 9), lost=[0, 1, 2], greedy=False, every=200)
    write_run(runs / "b", rising(4, 5, 5, 6), method="pqn", greedy=True)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(["report", str(runs), "--out", str(runs / "report")]) == 0
    (runs / "report/printed").write_text(printed.getvalue())
    return runs / "report"


def test_the_terminal_and_the_page_have_the_marks(report):
    _, mappo, pqn, *_ = (report / "printed").read_text().splitlines()
    assert mappo.endswith(", ".join(MARKS))
    assert pqn.endswith("greedy, 200 steps")
    table = re.search("<table>.*?</table>", (report / "report.html").read_text(), re.DOTALL)[0]
    assert [table.count(mark) for mark in MARKS] == [5] * 3  # for the game and each aggregate


def test_the_data_files_have_them(report):
    names = "seeds", "lost_seeds", "play", "unequal_budgets"
    rows = list(csv.DictReader((report / "table.csv").read_text().splitlines()))
    assert [[row[name] for name in names] for row in rows[:3]] == [
        ["1", "3", "sampled", "yes"],
        ["4", "0", "greedy", "yes"],
        ["4", "3", "sampled", "yes"],
    ]
    own = json.loads((report / "aggregate.json").read_text())["mappo"]
    assert own["scores"] == [[1], [0], [0], [0]]
    assert [own["runs"][GAME][name] for name in names] == [1, 3, "sampled", True]
    runs = json.loads((report / "marl_eval.json").read_text())["mpe"]["simple_spread"]["mappo"]
    keys = "return", "lost", "sampled", "trained_steps"
    finals = [[x["absolute_metrics"][key][0] for key in keys] for x in runs.values()]
    assert finals == [[9, 0, 1, 400], *[[0, 1, 1, 0]] * 3]


@pytest.mark.parametrize("name", ["curves", "aggregate", "improvement", "profiles", "efficiency"])
def test_the_figures_have_them(report, name):
    words = " ".join(texts_of(report / f"{name}.svg")).replace(",", " ").replace(")", " ").split()
    assert {"lost", "sampled", "400"} <= set(words)


def test_the_latex_has_them_outside_its_comments(report):
    shown = re.sub(r"(?m)^%.*", "", (report / "table.tex").read_text())
    assert [shown.count(f"{mark}}}") for mark in MARKS] == [
        2
    ] * 3  # for the game and the aggregates
    assert set(re.findall(r"(?m)^(\w*) &.*mathbf", shown)) == {"PQN"}


@needs_latex
def test_the_marked_table_fits_an_article(report, tmp_path):
    assert "Overfull" not in typeset(report / "table.tex", tmp_path)


@pytest.mark.parametrize("has_finished", [True, False])
def test_a_plots_legend_has_the_lost_seeds_and_the_play(tmp_path, has_finished):
    a = write_run(tmp_path / "a", rising(1, 2, 3, 4), sweep=SWEEP, lost=[3], greedy=False)
    b = write_run(tmp_path / "b", rising(1, 2), method="pqn")
    if not has_finished:
        (a / "summary.json").unlink()
    assert main(["plot", str(a), str(b), "--labels", "A", "B", "--out", f"{tmp_path}/a.svg"]) == 0
    texts = (x.text for x in ElementTree.parse(tmp_path / "a.svg").iterfind(".//{*}text"))
    legend = "A: lr=0.1 (sampled) A: lr=0.2 (1 of 2 seeds lost, sampled) B (greedy)"
    assert legend in " ".join(texts)


def test_many_agents_leave_the_closing_table_to_the_team(tmp_path):
    summary = summary_of(write_run(tmp_path / "a", rising(1, 2))) | {"greedy": False}
    for part in ("final", "standard_error"):
        summary[part] |= {f"agent_{n}_return": [n, n + 1] for n in range(64)}
    _, team, _, agents, method = format_table(summary).splitlines()
    assert team.startswith("eval_return")
    assert "from 0.500 (agent_0_return) to 63.500 (agent_63_return)" in agents
    assert method.endswith("All play is sampled.")
