"""A study's runs: resumed, divided, failing and killed."""

import errno
import json
import re
import sys

import pytest

from jaxmarl_port.cli import main
from tests.processes import ROOT, checkpoints, contents, running

TOY = "tests.toy:ToyConfig"
STUDY = f"""seeds = 2
n-devices = 1
final-episodes = 16
[methods.toy]
method = "{TOY}"
lr = [0.001, 0.1]
"""
GAME = "its own game"
TABLES = ("table.csv", "table.tex", "aggregate.json", "marl_eval.json")


def arguments(folder, text=STUDY):
    folder.mkdir(exist_ok=True)
    (folder / "study.toml").write_text(text)
    return ["study", str(folder / "study.toml"), "--out", str(folder / "out"), "--trust", TOY]


def test_the_last_job_of_an_array_reports_and_a_finished_run_is_left_alone(tmp_path, capsys):
    command, out = arguments(tmp_path), tmp_path / "out"
    assert main([*command, "--shard", "1/2"]) == 0
    assert {path.name for path in out.iterdir()} == {"study.json", "toy lr=0.1"}
    assert main([*command, "--dry-run"]) == 0
    assert re.findall("to train|finished", capsys.readouterr().out) == ["to train", "finished"]
    finished = contents(out / "toy lr=0.1")
    assert main([*command, "--shard", "0/2"]) == 0
    assert main([*command, "--shard", "1/2"]) == 0
    assert contents(out / "toy lr=0.1") == finished
    assert "Best setting of toy: toy lr=0.1." in capsys.readouterr().out

    assert main(arguments(tmp_path, STUDY + "batch-size = 4")) == 2
    assert "--batch-size is 4 but was 8" in capsys.readouterr().err
    (out / "toy lr=0.1" / GAME / "curve.png").unlink()  # as a kill after the summary leaves it
    assert main(arguments(tmp_path)) == 0
    assert contents(out / "toy lr=0.1").keys() == finished.keys()
    assert main([*command, "--shard", "2/2"]) == 2


def test_the_last_job_of_an_array_reports_another_jobs_failure(tmp_path):
    command, blocked = arguments(tmp_path), tmp_path / "out/toy lr=0.001"
    blocked.parent.mkdir()
    blocked.write_text("in the way")
    assert main([*command, "--shard", "0/2"]) == 1
    assert not (tmp_path / "out/report").exists()
    assert main([*command, "--shard", "1/2"]) == 1
    assert f"toy lr=0.001 on {GAME} failed" in (tmp_path / "out/report/report.html").read_text()


def test_a_full_disk_advises_what_a_study_can_do(tmp_path, monkeypatch, capsys):
    def fsync(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", fsync)
    assert main(arguments(tmp_path)) == 1
    assert "Make room, and repeat the command" in capsys.readouterr().err


@pytest.mark.slow
def test_a_study_goes_on_past_a_failed_run_and_names_it(tmp_path, capsys):
    blocked = tmp_path / "out/toy lr=0.001"
    blocked.parent.mkdir()
    blocked.write_text("in the way")
    assert main(arguments(tmp_path, STUDY + "nan-seed = 1")) == 1
    errors, page = capsys.readouterr().err, (tmp_path / "out/report/report.html").read_text()
    for line in (f"toy lr=0.001 on {GAME} failed", f"toy lr=0.1 on {GAME} lost 1 seed"):
        assert line in errors
        assert line in page
    assert list(json.loads((tmp_path / "out/report/aggregate.json").read_text())) == ["toy lr=0.1"]


@pytest.mark.slow
def test_a_killed_study_ends_with_the_same_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    text = STUDY + "updates = 4000\neval-every = 20\ncheckpoint-seconds = 0.1"
    whole, killed = (arguments(tmp_path / name, text) for name in ("whole", "killed"))
    assert main(whole) == 0
    second = tmp_path / "killed/out/toy lr=0.1" / GAME
    with running(sys.executable, "-m", "jaxmarl_port", *killed, until=lambda: checkpoints(second)):
        pass
    assert not (tmp_path / "killed/out/report/table.csv").exists()
    assert main(killed) == 0
    for name in TABLES:
        tables = [(tmp_path / x / "out/report" / name).read_text() for x in ("whole", "killed")]
        assert tables[0] == tables[1]
