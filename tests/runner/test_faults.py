import json
import resource
import signal
import sys

import pytest

from jaxmarl_port import InputError, train
from jaxmarl_port.storage.checkpoint import Checkpoints
from tests.processes import TOY, checkpoints, contents, run, running
from tests.toy import ToyConfig


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_live_run_keeps_others_out_and_saves_on_a_signal(tmp_path, number):
    command = [*TOY, "--updates", "1e9", "--checkpoint-seconds", "1e6", "--out", tmp_path]
    metrics = tmp_path / "metrics.csv"
    with running(*command, until=lambda: metrics.exists() and metrics.stat().st_size > 500) as live:
        with pytest.raises(InputError, match="Another process is training"):
            train(ToyConfig(updates=10**9, n_devices=1, out=tmp_path, resume=True))
        live.send_signal(number)
        _, said = live.communicate(timeout=60)
    saved = Checkpoints(tmp_path / "checkpoints").load_latest()
    assert live.returncode == 128 + number
    assert f"Stopped and saved at update {saved.update}." in said
    assert "Traceback" not in said
    assert saved.metrics_csv == metrics.read_text()


def test_a_full_disk_leaves_the_last_good_checkpoint(tmp_path):
    train(ToyConfig(batch_size=10_000, n_devices=1, out=tmp_path), quiet=True)
    before = contents(tmp_path / "checkpoints")
    limit = checkpoints(tmp_path)[-1].stat().st_size // 2
    limited = (
        f"import os, resource, sys; resource.setrlimit({resource.RLIMIT_FSIZE}, ({limit},) * 2);"
        "os.execv(sys.argv[1], sys.argv[1:])"
    )
    options = ["--batch-size", 10_000, "--updates", 40, "--out", tmp_path, "--resume"]
    result = run(sys.executable, "-c", limited, *TOY, *options)
    assert result.returncode == 1
    assert "What was saved before is intact" in result.stderr
    assert "Traceback" not in result.stderr
    assert contents(tmp_path / "checkpoints") == before


def test_a_nan_seed_makes_the_exit_status_1(tmp_path):
    result = run(*TOY, "--seeds", 2, "--nan-seed", 0, "--out", tmp_path)
    assert result.returncode == 1
    assert "Seed 0 is left out: it turned NaN at update 13" in result.stdout
    assert json.loads((tmp_path / "summary.json").read_text())["updates"] == 20
