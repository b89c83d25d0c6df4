"""What a report compares, what it calls each run, and what it says of the rest."""

import json

import numpy as np
import pytest

from jaxmarl_port import InputError
from jaxmarl_port.report.score_table import list_rows
from tests.report.runs import compared, rate, write_run

CURVES = np.array([[0, 1, 2 + seed] for seed in range(5)], float)
OTHER = "mpe/simple_reference"


@pytest.fixture
def pair(tmp_path):
    write_run(tmp_path / "a", CURVES, best=CURVES[:, -1] + 1)
    write_run(tmp_path / "b", CURVES - 3, best=CURVES[:, -1], method="ippo")
    return tmp_path


def test_scores_are_of_the_best_weights_between_the_games_extremes(pair):
    comparison, notes = compared(pair)
    assert (comparison.labels, notes) == (["mappo", "ippo"], "")
    assert comparison.scores["mappo"][0] == pytest.approx([0.6, 0.7, 0.8, 0.9, 1])
    last = compared(pair, checkpoint="last")[0]
    assert last.scores["ippo"][0] == pytest.approx(np.arange(2, 7) / 9)
    assert list(last.efficiency("ippo").centre[[0, -1]]) == pytest.approx([0, 4 / 9])


def test_a_rate_is_not_normalised(pair):
    scores = compared(pair, "win_rate")[0].scores["ippo"][0]
    assert scores == pytest.approx(list(map(rate, CURVES[:, -1])))
    with pytest.raises(InputError, match="Did you mean win_rate"):
        compared(pair, "winrate")


def test_a_games_row_has_students_interval_and_the_smallest_gap_leads(pair):
    game, *_, gap = list_rows(compared(pair)[0])
    half = 2.776445 * np.sqrt(2.5 / 5)
    assert game.entries["mappo"] == pytest.approx((5, 5 - half, 5 + half))
    assert game.leaders == gap.leaders == {"mappo"}


@pytest.mark.parametrize(
    ("odd", "note"),
    [
        ({"every": 200}, "budgets on mpe/simple_spread differ"),
        ({"summary": {"return_convention": "summed"}}, "different return conventions"),
        ({"curves": CURVES[:2], "best": [1, 2]}, "Too few seeds"),
        ({"best": None}, "--keep best was not given to vdn on mpe/simple_spread"),
        ({"env": OTHER}, "No game has runs of every method"),
        ({"summary": {"failed": [{"seed": 1, "update": 2}]}}, "seed 1 turned NaN"),
    ],
)
def test_it_says_why_runs_cannot_be_compared(pair, odd, note):
    write_run(pair / "c", **{"curves": CURVES, "best": CURVES[:, -1], "method": "vdn"} | odd)
    assert note in compared(pair)[1]


def test_aggregates_are_over_the_games_that_all_have(pair):
    write_run(pair / "c", CURVES, best=CURVES[:, -1], env=OTHER)
    comparison, notes = compared(pair)
    assert [len(scores) for scores in comparison.scores.values()] == [1, 1]
    assert f"some method lacks: {OTHER}" in notes


def test_runs_pool_only_if_they_differ_in_their_seeds_alone(tmp_path):
    write_run(tmp_path / "a", CURVES, lr=0.1)
    write_run(tmp_path / "b", CURVES, lr=0.1, seed=5)
    write_run(tmp_path / "c", CURVES, lr=0.2)
    (tmp_path / "link").symlink_to(tmp_path / "c")
    seeds = {cell.label: len(cell.seeds) for cell in compared(tmp_path)[0].cells.values()}
    assert seeds == {"mappo lr=0.1": 10, "mappo lr=0.2": 5}
    write_run(tmp_path / "d", CURVES, lr=0.2)
    assert len(compared(tmp_path)[0].labels) == 3


def test_a_sweeps_best_setting_is_named(tmp_path):
    sweep = [{"lr": 0.1}, {"lr": 0.2}, {"lr": 0.3}]
    write_run(tmp_path / "a", np.vstack([CURVES, CURVES + 2, CURVES + 1]), sweep=sweep)
    assert compared(tmp_path)[0].best_settings == {"mappo": "mappo lr=0.2"}


def without(key):
    return lambda text: json.dumps({k: x for k, x in json.loads(text).items() if k != key})


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("config.json", None),
        ("config.json", lambda text: text[:20]),
        ("config.json", without("seeds")),
        ("metrics.csv", None),
        ("metrics.csv", lambda text: ""),
        ("metrics.csv", lambda text: "".join(text.splitlines(keepends=True)[:-2])),
        ("metrics.csv", lambda text: text.replace("200", "x")),
        ("initial.csv", lambda text: "\0\0\0"),
        ("summary.json", None),
        ("summary.json", lambda text: "[]"),
        ("summary.json", without("final")),
        ("summary.json", lambda text: text.replace("[2.0, ", "[")),
    ],
)
def test_a_damaged_run_is_named_and_left_out(pair, name, damage):
    path = write_run(pair / "damaged", CURVES, method="vdn") / name
    path.write_text(damage(path.read_text())) if damage else path.unlink()
    comparison, notes = compared(pair)
    assert comparison.labels == ["mappo", "ippo"]
    assert notes.startswith("Left out")
    assert str(path.parent) in notes
