"""A metric has a direction and a range, and a game may have no scale at all."""

import json
import re

import numpy as np
import pytest

from jaxmarl_envs import InputError, check_env, make
from jaxmarl_port.cli import main
from jaxmarl_port.report.score_table import list_rows
from jaxmarl_port.report.table import format_table
from jaxmarl_port.tasks.task import describe_env
from tests.report.runs import compared, edit_summary, write_run

GAME, OTHER = "mpe/simple_spread", "mpe/simple_reference"


def write_scores(folder, name, curves, scale=None, **options):
    """A run with this score in place of its win_rate, and with the same values as its return."""
    write_run(folder, curves, summary={"score_scales": {name: scale}} if scale else {}, **options)
    for path in (folder / "initial.csv", folder / "metrics.csv"):
        heading, *rows = (line.split(",") for line in path.read_text().splitlines())
        lines = [[*heading[:4], name, *heading[5:]], *([*x[:4], x[3], *x[5:]] for x in rows)]
        path.write_text("".join(",".join(line) + "\n" for line in lines))

    def add(summary):
        for part in (summary["final"], summary["standard_error"]):
            part[name] = part["eval_return"]

    return edit_summary(folder, add)


def write_sweep(folder, name, scale=None, **options):
    """Its score falls from 10 to about 2 in the first setting, and to 7 in the second."""
    curves = [[10, 5, 0], [10, 5, 4], [10, 9, 6], [10, 9, 8]]
    return write_scores(folder, name, curves, scale, sweep=[{"lr": 1}, {"lr": 2}], **options)


def test_a_higher_return_of_a_side_is_better(tmp_path):
    write_sweep(tmp_path / "a", "side_1_return")
    assert compared(tmp_path, "side_1_return")[0].best_settings == {"mappo": "mappo lr=2"}


def test_exploitability_is_not_of_the_weights_that_win_most(tmp_path):
    write_scores(tmp_path / "a", "exploitability", [[0.9, 0.5, 0.1]], best=[0.5])
    edit_summary(tmp_path / "a", lambda x: x["best"]["final"].update(exploitability=[0.5]))
    edit_summary(tmp_path / "a", lambda x: x["best"].pop("standard_error"))
    for asked, expected in ((None, 0.1), ("best", 0.5)):
        game, *_ = list_rows(compared(tmp_path, "exploitability", asked)[0])
        assert game.entries["mappo"].point == expected


@pytest.mark.parametrize("greedy", [True, False])
def test_a_table_of_greedy_play_says_that_exploitability_is_not(tmp_path, greedy):
    summary = write_scores(tmp_path / "a", "exploitability", [[0.9, 0.1]]) | {"greedy": greedy}
    assert ("policy that samples" in format_table(summary)) == greedy


@pytest.mark.parametrize(("declared", "asked"), [("lower", None), ("higher", "lower")])
def test_every_ranking_follows_the_direction(tmp_path, declared, asked):
    write_sweep(tmp_path / "a", "crashes", {"better": declared, "low": 0})
    comparison = compared(tmp_path, "crashes", better=asked)[0]
    game, iqm, *_, gap = rows = list_rows(comparison)
    assert all(row.leaders == {"mappo lr=1"} for row in rows)
    assert comparison.best_settings == {"mappo": "mappo lr=1"}
    assert comparison.improvements["mappo lr=1", "mappo lr=2"].point == 1
    assert [row.entries["mappo lr=1"].point for row in (iqm, gap)] == pytest.approx([0.8, 0.2])
    assert game.entries["mappo lr=1"][:2] == (2, 0)


def test_each_game_has_its_own_direction_and_a_lost_seed_is_the_worst_in_both(tmp_path):
    for game, better in ((GAME, "lower"), (OTHER, "higher")):
        write_sweep(tmp_path / game, "episode_length", {"better": better}, env=game, lost=[0])
    scores = compared(tmp_path, "episode_length")[0].scores["mappo lr=1"]
    assert sorted(x.tolist() for x in scores) == [[0, 0], [1, 0]]


@pytest.mark.parametrize("name", ["episode_length", "collision_rate", "mine"])
def test_a_metric_of_no_known_direction_is_not_ranked(tmp_path, name):
    write_sweep(tmp_path / "a", name)
    comparison, notes = compared(tmp_path, name)
    rows = list_rows(comparison)
    assert [row.name for row in rows] == [GAME, "IQM", "Mean", "Median"]
    assert not any([comparison.best_settings, comparison.improvements, *(x.leaders for x in rows)])
    assert "--better" in notes


def test_without_a_direction_a_label_that_lost_a_seed_has_no_aggregates(tmp_path, capsys):
    for game in (GAME, OTHER):
        write_sweep(tmp_path / game, "episode_length", env=game, lost=[0])
    out = tmp_path / "out"
    assert main(["report", str(tmp_path), "--metric", "episode_length", "--out", str(out)]) == 0
    assert len(re.findall(r"lr=1 +4\.00 +1 of 2 seeds lost", capsys.readouterr().out)) == 2
    aggregates = json.loads((out / "aggregate.json").read_text()).values()
    assert [own["iqm"] is None for own in aggregates] == [True, False]
    assert "episode length is not ranked" in (out / "table.tex").read_text()


def test_exact_return_stays_within_its_range_and_needs_no_curve(tmp_path):
    def add(summary):
        summary["final"]["exact_return"] = [1, 1, 0.574]
        summary["standard_error"]["exact_return"] = [0, 0, 0]

    summary = edit_summary(write_run(tmp_path / "a", np.ones((3, 2)), method="dial"), add)
    assert "0.247 to 1.000" in format_table(summary)
    assert (
        main(["report", str(tmp_path), "--metric", "exact_return", "--out", f"{tmp_path}/o"]) == 0
    )
    assert re.search(r"mean,0\.858,0\.247\d+,1,", (tmp_path / "o/table.csv").read_text())


def test_a_declared_range_holds_the_interval_unless_the_scores_pass_it(tmp_path):
    within = write_scores(tmp_path / "a", "mine", [[0, 1], [0, 3]], {"low": 0, "high": 4})
    assert re.search(r"mine +2\.000 +0\.000 to 4\.000", format_table(within))
    beyond = write_scores(tmp_path / "b", "mine", [[0, 5], [0, 7]], {"low": 0, "high": 4})
    assert re.search(r"mine +6\.000 +0\.000 to 18\.706", format_table(beyond))
    assert "passes its declared high, 4" in compared(tmp_path / "b", "mine")[1]


@pytest.mark.parametrize("value", [11, 0, 0.1])
def test_a_game_of_equal_scores_is_left_out_of_the_aggregates_by_name(tmp_path, value):
    final = [float(np.float32(value))] * 2  # which has more digits than the curves
    write_run(tmp_path / "level", np.full((2, 3), value), final, env=OTHER)
    assert compared(tmp_path)[0].aggregates == {}
    write_run(tmp_path / "steep", [[0, 1e-7], [0, 1e-7]])
    comparison, notes = compared(tmp_path)
    assert [own.point for own in comparison.aggregates["mappo"].values()] == [1, 1, 1, 0]
    assert f"The aggregates leave out {OTHER}" in notes


def test_a_report_of_one_such_game_has_its_row_and_its_name(tmp_path, capsys):
    write_run(tmp_path / "level", np.full((2, 3), 11))
    assert main(["report", str(tmp_path), "--out", str(tmp_path / "out")]) == 0
    for table in (capsys.readouterr().out, (tmp_path / "out/table.tex").read_text()):
        assert "all scores are equal" in table
        assert ("11.0" in table, "Optimality gap" in table) == (True, False)


def test_a_games_declaration_becomes_plain_data():
    game = make("traffic_junction/easy")
    game.score_scales = {"arrivals": {"better": "lower", "low": np.int32(0), "high": np.inf}}
    stored = json.dumps(describe_env(game).score_scales, allow_nan=False)
    assert stored == '{"arrivals": {"better": "lower", "low": 0.0, "high": null}}'


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"arrivals": "lower"}, "must be a dict such as"),
        ({"arivals": {}}, "Did you mean arrivals"),
        ({"arrivals": {"min": 0}}, "Choose from: better, low, high"),
        ({"arrivals": {"better": "less"}}, 'must be "higher" or "lower"'),
        ({"arrivals": {"low": np.nan}}, "low must be a number"),
        ({"arrivals": {"low": 1, "high": 0}}, "low must be below high"),
        ({"eval_return": {"better": "lower"}}, "training raises the return"),
    ],
)
def test_a_bad_declaration_is_refused(declared, message):
    game = make("traffic_junction/easy")
    game.score_scales = declared
    with pytest.raises(InputError, match=message):
        check_env(game)
