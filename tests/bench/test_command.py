import json
import math
import multiprocessing
import os
import time
from functools import partial

import pytest
from PIL import Image

from jaxmarl_port.bench.cases import BenchOptions, Case, Catalogue, Side
from jaxmarl_port.bench.measure import Stopwatch
from jaxmarl_port.bench.output import format_tables, number, plot
from jaxmarl_port.bench.results import Results, describe_machine
from jaxmarl_port.bench.worker import WorkerError
from jaxmarl_port.bench.workload import Spread, Workload
from jaxmarl_port.cli import main
from jaxmarl_port.runner.machine import list_cores


def listed(capsys, *parts):
    assert main(["bench", "--list", *parts]) == 0
    return capsys.readouterr().out.split()


def test_parts_choose_cases_by_whole_words(capsys):
    assert listed(capsys, "DMC") == ["learners/dmc/paper", "learners/dmc/fast", "growth/dmc"]
    assert listed(capsys, "dial/paper", "matmul") == ["matmul", "learners/dial/paper"]
    assert set(listed(capsys, "all")) - set(listed(capsys)) == {"growth/dial", "growth/dmc"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mapo"], "Did you mean mappo?"),
        (["--repeats", "0"], "at least 1"),
        (["--minutes", "0"], "at least 0.2"),
        (["--precision", "half"], "float32, bf16"),
        (["--out", __file__], "Cannot write"),
    ],
)
def test_bad_input_is_refused(arguments, message, capsys):
    assert main(["bench", *arguments]) == 2
    assert message in capsys.readouterr().err


def test_a_ratio_cancels_a_drift_that_both_sides_share():
    assert Spread.of_ratios([2, 20, 9], [1, 10, 3]) == (2, 2, 3)


def test_numbers_are_short():
    values = (0.5, 7, 99.97, 2429.4, 122_400, 3.7e6)
    assert list(map(number, values)) == ["0.500", "7.00", "100", "2,429", "122k", "3.70M"]


@pytest.mark.slow
def test_a_game_gives_a_table_json_and_a_plot(tmp_path, capsys):
    assert main(["bench", "switch", "--quick", "--json", "--out", str(tmp_path)]) == 0
    results = json.loads(capsys.readouterr().out)
    assert results == json.loads((tmp_path / "bench.json").read_text())
    (row,) = results["rows"]
    assert 0 < row["rate"]["low"] <= row["rate"]["median"] <= row["rate"]["high"]
    assert 0 < row["program_bytes"] < row["peak_bytes"]
    assert row["compile_s"] > 0
    assert number(row["rate"]["median"]) in (tmp_path / "bench.txt").read_text()
    assert Image.open(tmp_path / "bench.png").format == "PNG"


def steady(rate):
    """A workload whose rate is `rate`. A process that imports no test can build it."""
    return partial(Workload, partial(max, rate))


@pytest.mark.slow
@pytest.mark.parametrize("on_cpu", [True, False])
def test_sides_are_compared_with_the_first(on_cpu, tmp_path):
    sides = [
        Side("one", steady(6)),
        Side("peer", steady(2), needs=("json",)),
        Side("absent", steady(1), needs=("no_such_peer",)),
        Side("many", steady(9), growth=("seeds", 10)),
    ]
    stopwatch = Stopwatch(on_cpu, BenchOptions(repeats=2))
    ((_, rows),) = stopwatch.measure([Case("growth/toy", "steps", sides)])
    assert [row["side"] for row in rows] == ["one", "peer", "many"]
    assert (rows[1]["our_lead"]["median"], rows[2]["gain"]["median"]) == (3, 1.5)
    assert "3.00 (3.00 to 3.00)" in format_tables(rows)
    plot(rows, "toy", tmp_path / "toy.svg")
    assert "seeds" in (tmp_path / "toy.svg").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("build", "message"), [(partial(os._exit, 3), "status 3"), (partial(math.sqrt, -1), "Value")]
)
def test_a_side_that_fails_says_how(build, message):
    cases = [Case("toy", "steps", [Side("ours", each)]) for each in (build, steady(2))]
    (_, error), (_, rows) = Stopwatch(True, BenchOptions(repeats=1)).measure(cases)
    assert isinstance(error, WorkerError)
    assert message in str(error)
    assert rows[0]["rate"]["median"] == 2


@pytest.mark.slow
def test_a_case_that_outlasts_the_time_is_given_up_and_the_rest_is_kept(tmp_path):
    results = Results(describe_machine(None), BenchOptions(out=tmp_path, repeats=1, quick=True))
    builds = {"quick": steady(2), "endless": partial(time.sleep, 1e6), "late": steady(3)}
    groups = [[Case(name, "steps", [Side("ours", build)])] for name, build in builds.items()]
    results.measure(groups[:1], deadline=None)
    assert len(json.loads((tmp_path / "bench.json").read_text())["rows"]) == 1
    results.measure(groups[1:], deadline=time.monotonic() + 3)
    written = json.loads((tmp_path / "bench.json").read_text())
    assert (len(written["rows"]), written["not_timed"]) == (1, ["endless", "late"])
    assert "Not timed before it stopped: endless, late." in (tmp_path / "bench.txt").read_text()
    assert multiprocessing.active_children() == []


@pytest.mark.slow
@pytest.mark.parametrize("name", [case.name for case in Catalogue(BenchOptions()).select([])])
def test_every_case_runs(name, capsys):
    assert main(["bench", name, "--quick", "--json", "--repeats", "1"]) == 0
    rows = json.loads(capsys.readouterr().out)["rows"]
    assert {row["case"] for row in rows} == {name}
    assert all(row["rate"]["low"] > 0 for row in rows)
    if name.startswith("learners/"):
        assert 0 < rows[0]["share"]["median"] < 1
    if name.startswith("growth/") and len(list_cores()) > 1:
        assert {row.get("grown") for row in rows[1:]} >= {"games", "seeds", "devices"}
