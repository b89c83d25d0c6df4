import json
import os
import resource
import shlex
import signal
import sys

import pytest

from jaxmarl_port import InputError, train
from jaxmarl_port.runner.records import Records
from jaxmarl_port.storage.checkpoint import Checkpoints
from tests.processes import TOY, checkpoints, contents, run, running
from tests.toy import ToyConfig


@pytest.mark.parametrize(
    "number",
    [
        signal.SIGINT,
        *(pytest.param(n, marks=pytest.mark.slow) for n in (signal.SIGTERM, signal.SIGHUP)),
    ],
)
def test_a_live_run_keeps_others_out_and_saves_on_a_signal(tmp_path, number):
    tmp_path /= "my run"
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
    assert f"--out '{tmp_path}'" in said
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


def test_a_closed_pipe_stops_the_run_saved(tmp_path):
    command = [*TOY, "--updates", "1e9", "--checkpoint-seconds", "1e6", "--out", tmp_path]
    script = f"{shlex.join(map(str, command))} 2>&1 | sed '/^update/q'; exit ${{PIPESTATUS[0]}}"
    assert run("bash", "-c", script).returncode == 128 + signal.SIGPIPE
    saved = Checkpoints(tmp_path / "checkpoints").load_latest()
    assert saved.metrics_csv == (tmp_path / "metrics.csv").read_text()


def test_any_error_saves_first(tmp_path, monkeypatch):
    def append(self, rows, update, train_s):
        if update == 20:
            raise ZeroDivisionError

    monkeypatch.setattr(Records, "append", append)
    with pytest.raises(ZeroDivisionError):
        train(ToyConfig(updates=40, n_devices=1, out=tmp_path), quiet=True)
    assert Checkpoints(tmp_path / "checkpoints").load_latest().update == 20


def test_a_kill_leaves_tensorboard_all_that_the_checkpoint_has(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    command = [*TOY, "--updates=1e9", "--seeds=100", "--checkpoint-seconds=0", "--tensorboard"]
    limited = ["bash", "-c", 'ulimit -n 64; exec "$@"', "-", *command, "--out", tmp_path]
    with running(
        *limited, until=lambda: any(p.stem > "update_0000000030" for p in checkpoints(tmp_path))
    ):
        pass
    saved = Checkpoints(tmp_path / "checkpoints").load_latest()
    reader = events.EventAccumulator(str(tmp_path / "tensorboard" / "seed_99")).Reload()
    assert len(reader.Scalars("loss")) >= saved.metrics_csv.count("\n99,") >= 3


@pytest.mark.parametrize("where", ["import", "finaliser"])
def test_ctrl_c_counts_where_python_would_drop_it(where, tmp_path):
    (tmp_path / "stubborn.py").write_text(
        "import signal\n"
        "try: signal.raise_signal(signal.SIGINT)\n"
        "except KeyboardInterrupt: raise ImportError('initialization failed')"
    )
    program = f"""
import signal, sys, time
from jaxmarl_port import cli
assert "jax" not in sys.modules
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
class Doomed:
    def __del__(self): signal.raise_signal(signal.SIGINT)
def command(arguments):
    {"import stubborn" if where == "import" else "Doomed()"}
    time.sleep(60)
cli._dispatch = command
sys.exit(cli.main([]))
"""
    result = run(sys.executable, "-c", program, cwd=tmp_path)
    assert (result.returncode, result.stderr) == (130, "Stopped.\n")


def test_a_name_that_is_not_utf_8_is_shown_escaped(tmp_path):
    out = tmp_path / os.fsdecode(b"caf\xe9")
    result = run(*TOY, "--out", out, env=os.environ | {"PYTHONIOENCODING": "utf-8:strict"})
    assert result.returncode == 0, result.stderr
    assert (out / "curve.png").exists()
