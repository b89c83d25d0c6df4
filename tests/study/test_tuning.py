"""A setting is chosen on seeds of its own, and only the others are reported."""

import csv
import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.stats

from jaxmarl_port.cli import main
from jaxmarl_port.storage.tuning import read_tunings
from jaxmarl_port.study.file import read_study_file
from jaxmarl_port.study.plan import list_runs, plan_runs
from jaxmarl_port.study.tuning import FIRST_SEED, plan_tuning
from tests.processes import ROOT, checkpoints, contents, running
from tests.report.runs import write_run

TOY, GAME = "tests.toy:ToyConfig", "its own game"
STUDY = f"""seeds = 3
tune-seeds = 2
n-devices = 1
final-episodes = 16
[methods.swept]
method = "{TOY}"
sweep = {{lr = [0.001, 0.2, 0.01]}}
[methods.listed]
method = "{TOY}"
lr = [0.001, 0.02]
"""
GAMES = ["matrix/climbing", "matrix/penalty"]
SWEPT = f"""tune-seeds = 4
games = {GAMES}
[methods.ippo]
sweep = {{lr = [0.1, 0.2, 0.3]}}
"""


@pytest.fixture(autouse=True)
def without_figures(monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.draw", lambda *_: None)


def study(folder, text, *flags):
    (folder / "study.toml").write_text(text)
    paths = [str(folder / "study.toml"), "--out", str(folder / "out")]
    return main(["study", *paths, "--trust", TOY, *flags])


def read(path):
    return json.loads(Path(path).read_text())


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """By two jobs of an array."""
    folder = tmp_path_factory.mktemp("tuned")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("matplotlib.figure.Figure.draw", lambda *_: None)
        assert study(folder, STUDY, "--shard", "0/2") == 0
        assert not (folder / "out/report").exists()
        assert study(folder, STUDY, "--shard", "1/2") == 0
    return folder / "out"


@pytest.fixture
def out(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "out")


def test_the_chosen_setting_is_a_plain_run_on_other_seeds(trained):
    tunings = read_tunings(trained)
    assert {k: x.chosen for k, x in tunings.items()} == {"swept": "lr=0.2", "listed": "lr=0.02"}
    tried = read(trained / "tuning-runs/swept" / GAME / "summary.json")
    assert tried["seeds"] == tunings["swept"].seeds == [FIRST_SEED, FIRST_SEED + 1]
    means = [x.games[GAME] for x in tunings["swept"].settings.values()]
    assert means == pytest.approx(np.reshape(tried["best"]["final"]["eval_return"], (3, 2)).mean(1))
    config = read(trained / "swept" / GAME / "config.json")
    assert [config.get(x) for x in ("lr", "seed", "seeds", "sweep")] == [0.2, 0, 3, None]
    scores = read(trained / "swept" / GAME / "summary.json")["best"]["final"]["eval_return"]
    row = next(csv.DictReader((trained / "report/table.csv").read_text().splitlines()))
    assert (row["label"], row["seeds"]) == ("swept", "3")
    assert float(row["value"]) == pytest.approx(np.mean(scores))


def test_the_report_says_what_was_tried_and_chosen_and_on_which_seeds(trained):
    page = (trained / "report/report.html").read_text()
    chosen = re.findall('<tr class="chosen"><th>(.*?)</th>', page)
    assert chosen == ["learning rate 0.2", "learning rate 0.02"]
    assert page.count("<th>learning rate") == 5
    assert "the highest value tried for swept (lr)." in page
    assert (page.count("on seeds 1000000 to 1000001"), page.count("<td>0 to 2</td>")) == (2, 2)
    assert "swept: learning rate 0.2, of 3 settings." in (trained / "report/table.tex").read_text()
    tunings = {k: x["tuning"] for k, x in read(trained / "report/aggregate.json").items()}
    assert tunings == read(trained / "tuning.json")


def test_no_tuning_run_reaches_a_later_report(out, tmp_path):
    shutil.copytree(out / "tuning-runs/listed lr=0.02", out / "listed lr=0.02")  # once untuned
    everything = [str(path) for path in out.iterdir() if path.is_dir()]
    for folders in ([str(out)], everything):
        assert main(["report", *folders, "--out", str(tmp_path / "later")]) == 0
        for name in ("table.csv", "aggregate.json", "marl_eval.json"):
            assert (tmp_path / "later" / name).read_text() == (out / "report" / name).read_text()
    assert main(["report", str(out / "tuning-runs"), "--out", str(tmp_path / "tried")]) == 0
    assert len(read(tmp_path / "tried/aggregate.json")) == 5


def test_a_repeat_trains_nothing_and_a_dry_run_shows_what_an_edit_needs(out, tmp_path, capsys):
    def runs():
        return {path: x for path, x in contents(out).items() if "report" not in path.parts}

    before = runs()
    assert study(tmp_path, STUDY) == 0
    assert "compiling" not in capsys.readouterr().err
    assert study(tmp_path, STUDY.replace("0.02]", "0.02, 0.1]"), "--dry-run") == 0
    printed = capsys.readouterr().out
    states = re.findall(r"finished|to train(?: after tuning)?", printed)
    assert states == [*["finished"] * 3, "to train", "finished", "to train after tuning"]
    assert "swept takes lr=0.2" in printed
    assert study(tmp_path, STUDY.replace("seeds = 3", "seeds = 4")) == 2
    assert "2 run(s) are stale" in capsys.readouterr().err
    assert runs() == before


@pytest.mark.slow
def test_a_new_winner_takes_the_place_of_the_old_but_not_while_a_setting_has_failed(out, tmp_path):
    edited, blocked = STUDY.replace("0.02]", "0.02, 0.1]"), out / "tuning-runs/listed lr=0.1"
    blocked.write_text("in the way")
    assert study(tmp_path, edited) == 1
    assert list(read(out / "report/aggregate.json")) == ["swept"]
    blocked.unlink()
    assert study(tmp_path, edited) == 0
    rates = [read(x / "listed" / GAME / "config.json")["lr"] for x in (out, out / "set-aside/1")]
    assert (rates, read_tunings(out)["listed"].chosen) == ([0.1, 0.02], "lr=0.1")


@pytest.mark.slow
def test_a_killed_study_ends_with_the_same_tables_and_another_seed_tunes_nothing(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(ROOT)
    text = "updates = 4000\neval-every = 20\ncheckpoint-seconds = 0.1\n"
    text += STUDY.partition("[methods.listed]")[0]
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    for folder in (whole, killed):
        folder.mkdir()
    assert study(whole, text) == 0
    command = ["study", str(whole / "study.toml"), "--out", str(killed / "out"), "--trust", TOY]
    last = killed / "out/swept" / GAME
    with running(sys.executable, "-m", "jaxmarl_port", *command, until=lambda: checkpoints(last)):
        pass
    assert not (killed / "out/report").exists()
    tuning = contents(killed / "out/tuning-runs/swept")
    assert study(killed, text) == 0
    for name in ("table.csv", "aggregate.json"):
        assert len({(x / "out/report" / name).read_text() for x in (whole, killed)}) == 1
    assert study(killed, f"seed = 7\n{text}", "--retrain") == 0
    assert read(last / "summary.json")["seeds"] == [7, 8, 9]
    assert contents(killed / "out/tuning-runs/swept") == tuning


def choice(folder, scores, text=SWEPT, lost=()):
    """From made-up `scores`, [games, settings, seeds]."""
    (folder / "study.toml").write_text(text)
    file = read_study_file(folder / "study.toml")
    (method,) = plan_tuning(plan_runs(list_runs(file, ()), folder), file)[1]
    for run, ends in zip(method.tuning_runs, scores, strict=True):
        curves, sweep = np.c_[np.ravel(ends), np.ravel(ends)], run.config.sweep.as_json()
        write_run(run.folder.path, curves, sweep=sweep, env=run.listed.game, lost=lost)
    return method.choose()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("better", ["higher", "lower"])
def test_the_choice_has_the_best_trimmed_mean_and_each_game_weighs_the_same(tmp_path, seed, better):
    scores = np.random.default_rng(seed).normal(size=(2, 3, 4)) * [[[1]], [[1000]]]
    tuning = choice(tmp_path, scores, f"{SWEPT}[report]\nbetter = '{better}'")
    scores *= 1 if better == "higher" else -1
    scaled = np.array([(x - x.min()) / np.ptp(x) for x in scores])
    iqms = [scipy.stats.trim_mean(scaled[:, setting], 0.25, None) for setting in range(3)]
    assert [x.iqm for x in tuning.settings.values()] == pytest.approx(iqms)
    assert tuning.chosen == ["lr=0.1", "lr=0.2", "lr=0.3"][np.argmax(iqms)]


@pytest.mark.parametrize(
    ("means", "lost", "chosen"),
    [([1, 2, 9], [11], "lr=0.2"), ([5, 5, 5], [], "lr=0.1"), ([1, 2, 3], range(12), "lr=0.1")],
)
def test_a_setting_that_lost_a_seed_loses_and_a_tie_goes_to_the_first(
    tmp_path, means, lost, chosen
):
    scores = np.broadcast_to(np.c_[means], (2, 3, 4))
    assert choice(tmp_path, scores, lost=lost).chosen == chosen


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SWEPT.replace("= 4", "= 0"), "must be at least 1"),
        (SWEPT.replace("= 4", "= [7, 8]"), "Write tune-seeds = 2"),
        (SWEPT + "tune-seeds = 2", "above the first table"),
        (SWEPT + "seed = 999_999\nseeds = 2", "must not be reported"),
        (SWEPT + "[report]\nmetric = 'episode_length'", 'better = "higher"'),
        (SWEPT + "[methods.ippo.games.'matrix/penalty']\nsweep = {lr = [1, 2]}", "one sweep"),
        (SWEPT + "[methods.tuning-runs]\nmethod = 'vdn'", "needs the name tuning-runs"),
        ("tune-seeds = 2\nn-agents = [3, 4]\n[methods.dial]", "easiest game"),
    ],
    ids=lambda text: text[-20:],
)
def test_a_bad_file_is_refused_before_anything_is_written(tmp_path, capsys, text, message):
    assert study(tmp_path, text) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
