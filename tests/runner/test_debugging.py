"""`--debug`, as a user at pdb's prompt meets it."""

import inspect
import io
import os
import pdb
import sys
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_port import PPO, InputError, MappoConfig, option, train, train_command
from jaxmarl_port.storage.metrics import read_metrics
from tests.learners.test_conformance import assert_close, run
from tests.processes import ROOT
from tests.processes import run as run_process
from tests.toy import ToyConfig, ToyLearner

SMALL = {"seeds": 2, "n_devices": 1, "eval_every": 2, "eval_episodes": 4, "final_episodes": 4}


def error_of(guess, row, fault):
    error = guess - row
    if fault == "stop" and jax.lax.stop_gradient(guess) == 0:
        breakpoint()
    if fault == "traced":
        error = jax.lax.cond(row > 0, lambda: (breakpoint(), error)[1], lambda: error)
    if fault == "forward":
        error += jnp.log(-1 - error**2)  # the forward fault
    if fault == "infinite":
        error += jnp.log(0 * row)  # the infinite fault
    if fault == "gradient":
        error += jnp.sqrt(0 * error**2)  # the gradient fault
    if fault == "untaken":
        error += jnp.where(row > 99, jnp.sqrt(-1 - error**2), 0)  # the untaken fault
    return error**2


class Probed(ToyLearner):
    """Its loss lies under grad, a scan and vmap, after NaNs and infinities that do no harm."""

    def update(self, state):
        def loss(guess):
            def add(total, rows):
                errors = jax.vmap(lambda row: error_of(guess, row, self.config.fault))(rows)
                return total + errors.sum(), None

            harmless = jnp.where(False, jnp.log(-jnp.ones(())), jnp.exp(-jnp.inf))
            return jax.lax.scan(add, harmless, jnp.array([[1.5, 2.5], [3.5, 4.5]]))[0]

        value, gradient = jax.value_and_grad(loss)(state.params)
        metrics = {"loss": value, "never_measured": jnp.zeros(()) / 0}
        return state._replace(params=state.params - 0.01 * gradient), metrics


@dataclass(frozen=True, kw_only=True)
class ProbedConfig(ToyConfig):
    fault: str = option("none", "")

    def make_learner(self, split):
        return Probed(self, split)


def debug(folder, fault):
    small = ["--seeds", "1", "--updates", "2", "--eval-episodes", "4", "--final-episodes", "4"]
    return train_command(ProbedConfig, ["--debug", "--fault", fault, "--out", str(folder), *small])


def line_of(words):
    lines, first = inspect.getsourcelines(error_of)
    return first + next(n for n, line in enumerate(lines) if words in line)


def test_a_breakpoint_shows_numbers_and_quitting_is_no_fault(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("PYTHONBREAKPOINT", raising=False)
    monkeypatch.setattr(
        pdb, "set_trace", lambda: pdb.Pdb().set_trace(sys._getframe(1))
    )  # not pytest's
    monkeypatch.setattr(sys, "stdin", io.StringIO("p error\nc\np error\np f'{guess:.2f}'\nq\n"))
    assert debug(tmp_path, "stop") == 130
    printed = capsys.readouterr()
    assert "array([-1.5, -2.5], dtype=float32) for each of 2 under vmap" in printed.out
    assert "[-3.5, -4.5]" in printed.out
    assert "'0.00'" in printed.out
    assert "Debugging: nothing is compiled" in printed.err
    assert "Stopped before the first update." in printed.err
    assert not jax.config.jax_disable_jit
    assert sys.breakpointhook is sys.__breakpointhook__


def test_a_breakpoint_that_has_no_numbers_is_passed_over_aloud(tmp_path, caplog):
    assert debug(tmp_path, "traced") == 0
    assert f"line {line_of('lax.cond')}, is passed over" in caplog.text


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        ("forward", "The loss is NaN. The NaN arose in log"),
        ("infinite", "The loss is infinite. The infinity arose in log"),
        ("gradient", "left NaN in the weights. The NaN arose in the gradient"),
        ("untaken", "left NaN in the weights. The NaN arose in sqrt"),
    ],
)
def test_a_nan_is_reported_with_its_line(tmp_path, caplog, fault, finding):
    assert debug(tmp_path, fault) == 1
    assert f"{finding} at {__file__}, line {line_of(f'the {fault} fault')}." in caplog.text


def test_a_run_goes_on_with_or_without_debugging_and_gives_the_same_numbers(tmp_path):
    options = SMALL | {"schedule_updates": 16, "nan_seed": 1, "sweep": {"lr": [0.1, 0.2]}}
    plain = train(ToyConfig(**options, updates=16, out=tmp_path / "plain"), quiet=True)
    for updates, is_debugged in ((3, True), (7, False), (14, True), (16, True)):
        more = {"updates": updates, "debug": is_debugged, "out": tmp_path / "mixed", "resume": True}
        mixed = train(ToyConfig(**options, **more), quiet=True)
    ours, expected = (read_metrics(each.folder / "metrics.csv") for each in (mixed, plain))
    assert list(ours) == list(expected)
    for name in expected.keys() - {"setting"}:
        np.testing.assert_allclose(ours[name], expected[name], rtol=1e-4, atol=1e-5)
    assert mixed.summary["failed"] == plain.summary["failed"] != []
    assert "debug" not in (mixed.folder / "config.json").read_text()


@pytest.mark.parametrize(
    ("options", "refusal"),
    [
        ({"precision": "bf16"}, "Debug a float32 run"),
        ({"coordinator": "localhost:1", "n_processes": 2, "process_id": 0}, "on one device"),
    ],
)
def test_what_needs_a_compiled_program_is_refused(tmp_path, options, refusal):
    with pytest.raises(InputError, match=refusal):
        train(ToyConfig(debug=True, out=tmp_path / "run", **options))
    assert not (tmp_path / "run").exists()


class Stopping(PPO):
    def policy_loss(self, log_prob, log_ratio, advantage):
        ratio = jnp.exp(log_ratio)
        breakpoint()
        return -ratio * jnp.log(advantage)


@dataclass(frozen=True, kw_only=True)
class StoppingConfig(MappoConfig):
    def make_algorithm(self, spec, split):
        return Stopping(self, spec, split)


@pytest.mark.slow
def test_jax_disable_jit_debugs_a_subclass_of_ppo_on_a_host_game(tmp_path):
    flags = "--env tests.learners.twins:OnHost --n-envs 8 --rollout 5 --width 8 --layers 1"
    flags += " --epochs 1 --minibatches 1 --eval-episodes 4 --final-episodes 4 --workers 1"
    command = sys.executable, "-m", "jaxmarl_port", "train", f"{__name__}:StoppingConfig"
    done = run_process(
        *command,
        *flags.split(),
        f"--out={tmp_path}",
        input="p f'{ratio.mean():.3f}'\nc\n",
        env=os.environ | {"JAX_DISABLE_JIT": "1", "PYTHONBREAKPOINT": ""},
        cwd=ROOT,
    )
    assert "'1.000'" in done.stdout
    line = inspect.getsourcelines(Stopping)[1] + 4
    assert f"The NaN arose in log at {__file__}, line {line}." in done.stderr
    assert done.returncode == 1


@pytest.mark.learning
@pytest.mark.parametrize("method", ["dial", "dmc", "hts", "happo", "mat", "masac", "pqn"])
def test_each_family_gives_the_compiled_numbers(tmp_path, method):
    small = {"final_episodes": 4, "seeds": 1} | ({"tables": 4} if method == "dmc" else {})
    eager, compiled = (run(method, tmp_path / str(x), 2, debug=x, **small) for x in (True, False))
    assert_close(eager, compiled)
