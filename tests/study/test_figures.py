import csv
import json
import re
import shlex
from dataclasses import replace

import pytest

from jaxmarl_port.cli import main
from jaxmarl_port.core.methods import METHODS, Method, config_class
from jaxmarl_port.runner.signals import StopRequest
from jaxmarl_port.storage.identity import SCHEDULE, Change, Identity
from jaxmarl_port.study.figure import Figure, Panel, Run
from jaxmarl_port.study.figure_files import _label, command_for
from jaxmarl_port.study.papers import FIGURES
from tests.processes import ROOT, contents

TOY = Figure(
    seeds=2,
    runs=[
        Run("quick", "Quick", "toy", ("updates", 100), {"eval_every": 5}, fast={"lr": 0.3}),
        Run("slow", "Slow", "toy", ("updates", 100), {"lr": 0.01}),
    ],
    panels=[
        Panel("By time", "eval_return", "train_s", levels={"perfect": 0.0}),
        Panel("The slow one", "loss", runs=("slow",)),
    ],
)


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture
def reproduce(monkeypatch, tmp_path):
    monkeypatch.setitem(METHODS, "toy", Method("tests.toy:ToyConfig", ""))
    monkeypatch.setitem(FIGURES, "toy", TOY)
    monkeypatch.chdir(tmp_path)
    return lambda flags: main(["reproduce", *flags.split()])


def test_a_figure_resumes_and_its_data_is_what_its_commands_give(reproduce, monkeypatch, tmp_path):
    command, out = "toy --preset fast --budget 0.2", tmp_path / "runs" / "toy-fast-0.2"
    assert reproduce(f"{command} --only quick") == 0
    finished = contents(out / "quick")

    def signalled_once_saved(stop):
        return 2 if any(out.glob("slow/checkpoints/*.safetensors")) else None

    with monkeypatch.context() as patch:
        patch.setattr(
            StopRequest,
            "signal_number",
            property(signalled_once_saved, lambda *_: None),
            raising=False,
        )
        assert reproduce(command) == 130
    assert not (out / "slow" / "summary.json").exists()
    assert reproduce(command) == 0
    assert contents(out / "quick") == finished
    assert (out / "toy.png").read_bytes().startswith(b"\x89PNG")

    points = rows_of(out / "toy.csv")
    for name, result in json.loads((out / "toy.json").read_text()).items():
        assert (result["updates"], result["seeds"]) == (20, [0, 1])
        assert main([*shlex.split(result["command"])[1:], "--out", name]) == 0
        again = rows_of(tmp_path / name / "initial.csv") + rows_of(tmp_path / name / "metrics.csv")
        own = [row for row in points if row["run"] == name]
        assert [float(r["eval_return"]) for r in own] == [float(r["eval_return"]) for r in again]
        seconds = [float(row["train_s"]) for row in own]
        assert seconds == sorted(seconds)
        assert seconds[-1] == pytest.approx(result["train_s"], abs=1e-3)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "Name a figure. Choose from: switch-3, switch-4"),
        ("swich-3", "Did you mean switch-3?"),
        ("toy --only quik", "Did you mean quick?"),
        ("toy --budget 5000", "--budget must be at most 1"),
        ("channels --preset paper", "tuned settings only"),
        ("toy --budget 0", "--budget must be above 0"),
        ("toy --shard 2/2", "--shard must be I/N"),
    ],
)
def test_bad_input_is_refused_before_any_run(reproduce, capsys, tmp_path, flags, message):
    assert reproduce(flags) == 2
    assert message in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_runs_of_other_presets_seeds_and_budgets_share_a_figure(reproduce, tmp_path):
    assert reproduce("toy --only quick --preset fast --seeds 1 --budget 0.05 --out f") == 0
    assert reproduce("toy --only slow --budget 0.02 --out f") == 0
    results = json.loads((tmp_path / "f" / "toy.json").read_text()).values()
    shown = [(result["preset"], result["seeds"], result["updates"]) for result in results]
    assert shown == [("fast", [0], 5), ("paper", [0, 1], 2)]


def test_a_figure_is_sharded_and_retrained_as_a_study_is(reproduce, capsys, tmp_path):
    command, out = "toy --budget 0.02 --out f", tmp_path / "f"
    assert reproduce(f"{command} --shard 1/2") == 0
    assert {path.name for path in out.iterdir()} == {"slow"}
    assert reproduce(f"{command} --dry-run") == 0
    assert re.findall("to train|finished", capsys.readouterr().out) == ["to train", "finished"]
    assert reproduce(f"{command} --shard 0/2") == 0
    assert {x.name for x in out.iterdir()} == {"quick", "slow", "toy.csv", "toy.json", "toy.png"}

    assert reproduce(f"{command} --only slow --seeds 1") == 2
    assert "--seeds is 1 but was 2" in capsys.readouterr().err
    assert reproduce(f"{command} --only slow --seeds 1 --retrain") == 0
    results = json.loads((out / "toy.json").read_text())
    assert [result["seeds"] for result in results.values()] == [[0, 1], [0]]


def test_a_figure_goes_on_past_a_failed_run(reproduce, capsys, tmp_path):
    (tmp_path / "f").mkdir()
    (tmp_path / "f/quick").write_text("in the way")
    assert reproduce("toy --budget 0.02 --out f") == 1
    assert "quick on its own game failed" in capsys.readouterr().err
    assert list(json.loads((tmp_path / "f/toy.json").read_text())) == ["slow"]


def test_the_command_repeats_a_run_whose_budget_was_raised(reproduce, tmp_path):
    slow = "train toy --preset paper --lr 0.01 --seeds 2 --final-episodes 8 --out f/slow --resume"
    for updates in ("10", "20"):
        assert main([*slow.split(), "--updates", updates]) == 0
    assert reproduce("toy --only quick --budget 0.02 --out f") == 0
    results = json.loads((tmp_path / "f/toy.json").read_text())
    assert "--schedule-updates" not in results["quick"]["command"]
    assert main([*shlex.split(results["slow"]["command"])[1:], "--out", "again"]) == 0
    again = json.loads((tmp_path / "again/summary.json").read_text())
    assert again["final"] == results["slow"]["final"]


def test_the_command_has_a_presets_former_value_and_none_repeats_a_changed_run():
    run = Run("pqn", "PQN", "pqn", ("steps", 10**5), {"env": "matrix/climbing"})
    options = run.options_under("fast") | {"steps": 10**5, "seeds": 2}
    config = config_class("pqn")(**options, lr=0.125)
    stored = Identity("pqn", config.as_json() | {SCHEDULE: config.horizon})
    assert command_for(run, stored).endswith("--seeds 2 --lr 0.125")
    assert command_for(run, replace(stored, changes=(Change(5, SCHEDULE, 5, 10),))) is None


@pytest.mark.parametrize(
    "flags", ["--lr 0.5", "--preset fast --lr 0.5", "--preset fast --lr 0.01 --batch-size 4"]
)
def test_another_run_is_not_drawn_as_the_figures(reproduce, capsys, tmp_path, flags):
    assert main(["train", "toy", *flags.split(), "--updates", "2", "--out", "f/slow"]) == 0
    before = contents(tmp_path)
    assert reproduce("toy --only quick --out f") == 2
    assert "slow holds a run with other options" in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_a_lost_seed_shows_in_the_legend_and_the_points(reproduce, monkeypatch, tmp_path):
    frail = Run("frail", "Frail", "toy", ("updates", 20), {"eval_every": 5, "nan_seed": 1})
    figure = Figure(2, [frail], [Panel("", "eval_return")])
    monkeypatch.setitem(FIGURES, "toy", figure)
    assert reproduce("toy --out f") == 1
    lost = {(row["seed"], row["lost"]) for row in rows_of(tmp_path / "f/toy.csv")}
    assert lost == {("0", "0"), ("1", "1")}
    results = json.loads((tmp_path / "f/toy.json").read_text())
    assert _label(frail, [frail], results) == "Frail (the paper's settings, 1 of 2 seeds lost)"


def test_extra_scores_are_worked_out_once(reproduce, monkeypatch, capsys, tmp_path):
    scored = []

    def score(folder):
        scored.append(folder.name)
        return {"further": [0.25, 0.5]}

    monkeypatch.setitem(FIGURES, "toy", TOY._replace(extra_scores=score))
    assert reproduce("toy --budget 0.02 --only quick --out f") == 0
    assert scored == ["quick"]
    assert "further: 0.250, 0.500" in capsys.readouterr().out
    result = json.loads((tmp_path / "f" / "toy.json").read_text())["quick"]
    assert result["final"]["further"] == [0.25, 0.5]


@pytest.mark.parametrize("name", FIGURES)
def test_the_published_results_are_of_todays_settings(name):
    if name in ("football", "pong"):
        pytest.importorskip("envpool")
    if name in ("overcooked", "strangers"):
        pytest.importorskip("jaxmarl")
    published = json.loads((ROOT / "docs" / "results" / f"{name}.json").read_text())
    for run in FIGURES[name].runs:
        result = published[run.name]
        settled = {key: result["options"][key] for key in ("seeds", "schedule_updates")}
        given = run.options_under(result["preset"]) | settled
        partner = {key: given[key] for key in given.keys() & {"partner"}}
        config = config_class(run.method)(**run.spec(given, ROOT).given)
        assert result["options"].items() <= (config.as_json() | partner).items()
