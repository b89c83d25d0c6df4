"""The runner's path for an accelerator, on CPU devices."""

import re
from types import SimpleNamespace

import jax
import numpy as np
import pytest

from experiments.benchmarks.large_state import BufferConfig
from jaxmarl_port import train
from jaxmarl_port.cli import main
from jaxmarl_port.core.platforms import VMAP_SWITCH
from jaxmarl_port.core.unrolling import with_scans_unrolled
from jaxmarl_port.runner import devices
from jaxmarl_port.runner.devices import Layout
from jaxmarl_port.runner.memory import advise_on_idleness
from jaxmarl_port.runner.programs import programs_of
from jaxmarl_port.runner.seeds import PER_SEED, over_seeds
from jaxmarl_port.runner.trainer import Trainer
from jaxmarl_port.storage.metrics import read_metrics
from tests.toy import ToyConfig


@pytest.fixture(autouse=True)
def _seeds_under_vmap(monkeypatch):
    monkeypatch.setenv(VMAP_SWITCH, "1")


@pytest.mark.slow
def test_eight_devices_asked_for_give_the_same_seeds_on_fewer(tmp_path, monkeypatch, capsys):
    choose, runs = devices.choose_devices, {}
    for count in (8, 1, 2, 3):
        gpus = [SimpleNamespace(platform="gpu", real=real) for real in jax.devices()[:count]]
        monkeypatch.setattr(
            devices, "choose_devices", lambda _, *a, gpus=gpus: [d.real for d in choose(gpus, *a)]
        )
        run = train(ToyConfig(n_devices=8, out=tmp_path / str(count)))
        assert (run.summary["seeds"], run.summary["n_devices"]) == (list(range(8)), count)
        said = capsys.readouterr().err
        assert ("the same 8 seed(s), since --n-devices 8 is more" in said) == (count < 8)
        runs[count] = read_metrics(run.folder / "metrics.csv")
        for name, column in runs[8].items():
            np.testing.assert_allclose(runs[count][name], column, atol=1e-5)


def test_a_nan_seed_stops_alone():
    def after(updates, nan_seed):
        config = ToyConfig(seeds=3, nan_seed=nan_seed)
        layout = Layout.spread(jax.devices()[:2], 3, config.can_split)
        trainer = Trainer(config.make_learner(layout.split), config, layout)
        trainer.start()
        for until in (min(15, updates), updates):
            trainer.advance(until)
        return trainer.failures(), trainer.snapshot()

    failures, state = after(20, nan_seed=1)
    assert (failures, list(state["update"])) == ({1: 13}, [20, 13, 20])
    assert state["state/params"][1] == after(13, None)[1]["state/params"][1]
    healthy = after(20, None)[1]
    for name in state.keys() - {"state/doomed"}:
        np.testing.assert_array_equal(state[name][::2], healthy[name][::2])


@pytest.mark.parametrize("on_host", [False, True])
def test_an_update_makes_no_pass_over_a_large_state(on_host):
    config = BufferConfig(seeds=2, rows=4096, on_host=on_host)
    layout = Layout.spread(jax.devices()[:1], 2, config.can_split)
    compiled = (
        programs_of(config.make_learner(layout.split), config, layout).lower_update().compile()
    )
    on_buffer = set(re.findall(r"= f32\[2,4096,\d+\]\S* ([\w-]+)\(", compiled.as_text()))
    assert on_buffer & {"scatter", "dynamic-update-slice"}
    assert not on_buffer & {"select", "copy"}
    assert compiled.memory_analysis().alias_size_in_bytes > 2 * 4096 * 4000


def test_the_switch_puts_seeds_side_by_side(monkeypatch):
    layout = Layout.spread(jax.devices()[:1], 3, lambda count: False)

    def loops():
        return "while" in over_seeds(abs, layout, PER_SEED, PER_SEED).lower(np.zeros(3)).as_text()

    assert not loops()
    monkeypatch.delenv(VMAP_SWITCH)
    assert loops()


def test_a_chunk_sends_nothing_but_its_end_and_fetches_nothing():
    config = ToyConfig(seeds=4)
    layout = Layout.spread(jax.devices()[:2], 4, config.can_split)
    trainer = Trainer(config.make_learner(layout.split), config, layout)
    trainer.start()
    with jax.transfer_guard("disallow"):  # which lets only explicit transfers through
        trainer.advance(6)
    assert list(trainer.mean_metrics()["even_update"]) == [4] * 4


@pytest.mark.parametrize(
    ("length", "operations", "own", "unroll"),
    [(25, 2, 1, 25), (25, 30, 1, 5), (1009, 2, 1, 1), (25, 200, 1, 1), (24, 2, 3, 3), (0, 2, 1, 1)],
)
def test_only_small_scans_are_unrolled_and_their_results_stay(length, operations, own, unroll):
    def step(total, x):
        for _ in range(operations - 1):
            total = jax.lax.sin(total)
        return (total + x,) * 2

    def function(xs):
        return jax.lax.scan(step, np.float32(1), xs, reverse=True, unroll=own)

    xs = np.arange(length, dtype=np.float32)
    unrolled = with_scans_unrolled(function)
    assert re.findall(r"unroll=(\d+)", str(jax.make_jaxpr(unrolled)(xs))) == [str(unroll)]
    jax.tree.map(np.testing.assert_allclose, jax.jit(unrolled)(xs), function(xs))


@pytest.mark.parametrize(
    ("on_cpu", "mebibytes", "advice"), [(False, 16, "--seeds 256"), (False, 900, ""), (True, 1, "")]
)
def test_a_small_run_on_an_accelerator_is_told_what_to_raise(on_cpu, mebibytes, advice):
    plan = SimpleNamespace(temp_size_in_bytes=mebibytes * 2**20)
    layout = SimpleNamespace(on_cpu=on_cpu, seeds_per_device=8, mesh=SimpleNamespace(size=2))
    said = advise_on_idleness(SimpleNamespace(memory_analysis=lambda: plan), ToyConfig(), layout)
    assert advice in said if advice else said is None


@pytest.mark.parametrize("command", ["eval", "play", "replay", "train"])
def test_only_training_claims_the_gpus_memory(command, monkeypatch):
    environment = {}
    monkeypatch.setattr("os.environ", environment)
    assert main([command, "--no-such-flag"]) == 2
    claims = environment.get("XLA_PYTHON_CLIENT_PREALLOCATE") != "false"
    assert claims == (command == "train")
