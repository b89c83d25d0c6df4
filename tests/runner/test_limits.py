"""Limits of memory, cores and the compilation cache."""

import os
import re
import signal
import sys
import time
from types import SimpleNamespace

import jax
import numpy as np
import psutil
import pytest

from jaxmarl_port import DialConfig
from jaxmarl_port.cli import train_command
from jaxmarl_port.core.methods import config_class
from jaxmarl_port.runner import compilation, machine
from jaxmarl_port.runner.evaluator import Score
from jaxmarl_port.runner.host import evaluator as host_evaluator
from jaxmarl_port.runner.scoring import run_evaluation
from jaxmarl_port.storage.stored import StoredRun
from tests.processes import ROOT, TOY, run, running
from tests.toy import ToyConfig, ToyLearner

HOST_RUN = ROOT / "tests" / "released" / "format-1" / "hts"


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        (
            "0::/slurm/job_7/step_0",
            {
                "slurm/job_7/memory.max": "2000000000",
                "slurm/job_7/step_0/memory.max": "max",
                "slurm/cpu.max": "50000 100000",
                "slurm/job_7/cpu.max": "max 100000",
                "slurm/job_8/memory.max": "1",
            },
        ),
        (
            "4:memory:/slurm/job_7\n2:cpu,cpuacct:/slurm/job_7",
            {
                "memory/slurm/memory.limit_in_bytes": "2000000000",
                "cpu/cpu.cfs_quota_us": "-1",
                "cpu/cpu.cfs_period_us": "100000",
                "cpu/slurm/job_7/cpu.cfs_quota_us": "100000",
                "cpu/slurm/job_7/cpu.cfs_period_us": "100000",
            },
        ),
    ],
)
def test_a_nested_control_groups_limits_count(groups, files, tmp_path, monkeypatch):
    for name, text in (files | {"own": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "_ALL_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "list_cores", lambda: list(range(64)))
    assert (machine.host_memory(), machine.count_cores()) == (2 * 10**9, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        [sys.executable, "-m", "jaxmarl_port", "train", "dial", "--seeds=1", "--batch-size=3e4"],
        [*TOY, "--batch-size=2e9"],  # which gives no estimate
    ],
)
def test_a_run_beyond_ulimit_is_refused(command, tmp_path):
    result = run("bash", "-c", 'ulimit -v 7000000; exec "$@"', "-", *command, "--out", tmp_path)
    assert result.returncode == 2, result.stderr
    assert "GB. Lower --" in result.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    "exhaust", [lambda: np.empty(2**60, np.uint8), lambda: jax.numpy.zeros((2**23,) * 2) + 1]
)
def test_running_out_of_memory_gives_one_line(exhaust, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(ToyLearner, "__init__", lambda *_: exhaust().sum().item())
    assert train_command(ToyConfig, ["--out", str(tmp_path)]) == 1
    assert capsys.readouterr().err == "error: Out of memory. Lower --seeds.\n"


def test_an_evaluations_memory_does_not_grow_with_its_episodes():
    assert DialConfig(eval_episodes=1e9).footprint() == DialConfig(eval_episodes=1e4).footprint()


@pytest.mark.slow
def test_a_host_game_scores_the_same_in_pieces(monkeypatch):
    stored = StoredRun.open(HOST_RUN, config_class)
    whole = run_evaluation(stored, 7, {})
    monkeypatch.setattr(host_evaluator, "_EPISODES_AT_ONCE", 3)
    assert run_evaluation(stored, 7, {}) == whole


@pytest.mark.slow
def test_an_endless_evaluation_of_a_host_game_fits_and_stops_on_ctrl_c():
    command = [sys.executable, "-m", "jaxmarl_port", "eval", HOST_RUN, "--episodes", "1e9"]
    with running(*command, until=lambda: True) as live:
        process = psutil.Process(live.pid)
        while sum(sum(child.cpu_times()[:2]) for child in process.children()) < 3:
            assert live.poll() is None
            time.sleep(0.1)
        assert process.memory_info().rss < 2**30  # a key for each episode would take 8 GB
        live.send_signal(signal.SIGINT)
        assert live.communicate(timeout=60)[1] == "Stopped.\n"
    assert live.returncode == 130


def test_a_seed_that_overflows_warns_of_nothing(recwarn):
    Score.from_sums(Score.sums("eval_return", np.array([[1e300, np.inf]]), np.zeros((3, 1))))
    assert not recwarn


@pytest.mark.slow
def test_a_torn_entry_of_the_cache_is_replaced(tmp_path):
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache")}
    environment["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    run(*TOY, "--out", tmp_path / "first", env=environment, check=True)
    (entry,) = tmp_path.glob("cache/*advance*")
    entry.write_bytes(entry.read_bytes()[:100])
    assert "Error" not in run(*TOY, "--out", tmp_path / "next", env=environment, check=True).stderr
    assert entry.stat().st_size > 1000


def test_the_cache_keeps_the_entries_used_last(tmp_path):
    (tmp_path / "older").mkdir()
    for name, (read, written) in {
        "a-cache": (9, 1),
        "older/b-cache": (2, 2),
        "c-cache": (3, 3),
        "notes": (0, 0),
    }.items():
        (tmp_path / name).write_bytes(bytes(10))
        os.utime(tmp_path / name, (read, written))
    compilation.trim_cache(tmp_path, 25)
    assert {path.name for path in tmp_path.rglob("*")} == {"a-cache", "c-cache", "notes", "older"}


@pytest.mark.optimised
@pytest.mark.parametrize(
    ("on_cpu", "runs_once", "flags", "level"),
    [
        (True, True, "", 0),
        (True, False, "", 1),
        (False, True, "", None),
        (True, True, "--xla_backend_optimization_level=3", None),
    ],
)
def test_a_cpu_compiles_cheaply_unless_the_user_has_chosen(
    on_cpu, runs_once, flags, level, monkeypatch
):
    lowered, accepted = jax.jit(lambda x: x + 1).lower(1), []

    def compile_and_note(options=None):
        program = lowered.compile(options)  # which refuses an option that this jax lacks
        accepted.append((options or {}).get("xla_backend_optimization_level"))
        return program

    monkeypatch.setenv("XLA_FLAGS", flags)
    program = compilation.compile_program(
        SimpleNamespace(compile=compile_and_note), on_cpu, runs_once
    )
    assert (program(1), accepted) == (2, [level])


def test_a_run_compiles_three_programs_and_a_resume_two(tmp_path):
    environment = os.environ | {"JAX_LOG_COMPILES": "1"}
    for updates, programs in [(2, ["_start_seed"]), (4, [])]:
        said = run(
            *TOY, "--resume", "--updates", updates, "--out", tmp_path, env=environment
        ).stderr
        compiled = re.findall(r"Finished XLA compilation of jit\((\w+)\)", said)
        assert sorted(compiled) == ["_advance", *programs, "play_batch"]


def test_an_option_that_jax_has_dropped_is_left_alone():
    assert compilation.set_unstable_option("jax_no_such_option", 0) is None
    before = jax.config.jax_traceback_in_locations_limit
    with compilation.lean_tracing():
        assert jax.config.jax_traceback_in_locations_limit == 0
    assert jax.config.jax_traceback_in_locations_limit == before
