import json
import subprocess
import sys

import jax
import pytest

from experiments.agreement import convolution_error, largest_difference
from jaxmarl_envs.switch import SwitchRiddle
from tests.processes import ROOT, run

CHECK = [sys.executable, ROOT / "experiments" / "gpu_check.py"]


def test_the_comparison_of_convolutions_sees_bfloat16s_rounding():
    assert convolution_error("float32") < 1e-5 < 1e-3 < convolution_error("bf16") < 2e-2


def test_a_game_that_steps_otherwise_in_a_batch_is_noticed():
    @jax.custom_batching.custom_vmap
    def bonus(x):
        return 0 * x

    bonus.def_vmap(lambda size, is_batched, x: (0 * x + 0.25, True))

    class Fickle(SwitchRiddle):
        def step(self, state, action, key):
            state, step = super().step(state, action, key)
            return state, step._replace(reward=step.reward + bonus(step.reward))

    assert largest_difference(Fickle()) == 0.25


@pytest.mark.slow
def test_the_check_fails_without_a_card(tmp_path):
    result = run(*CHECK, "--out", tmp_path)
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "JAX finds no GPU" in result.stderr


@pytest.mark.learning
def test_the_check_passes_on_a_cpu(tmp_path):
    result = subprocess.run([*CHECK, "--cpu", "--out", tmp_path], capture_output=True, text=True)
    report = (tmp_path / "check.txt").read_text()
    assert result.returncode == 0, report + result.stderr
    for name in ("dmc", "bf16", "smax", "split"):
        assert f"ok      {name} resumes exactly" in report
    assert "ok      pixels trains and resumes" in report
    kinds = [row["case"] for row in json.loads((tmp_path / "bench.json").read_text())["rows"]]
    assert {"matmul", "seeds/dial/paper", "seeds/dmc/fast"} <= set(kinds)


@pytest.mark.slow
def test_a_check_that_runs_out_of_time_fails_and_says_where(tmp_path):
    assert run(*CHECK, "--cpu", "--out", tmp_path, "--minutes", 0.15).returncode == 1
    report = (tmp_path / "check.txt").read_text()
    assert "FAILED  main_job: out of time" in report
    assert "FAILED  seeds/dmc/fast: out of time" in report
    assert "not an empty folder" in run(*CHECK, "--out", tmp_path).stderr
