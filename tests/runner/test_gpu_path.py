"""The runner's path for an accelerator, on CPU devices."""

import re
from types import SimpleNamespace

import jax
import numpy as np
import pytest

from experiments.benchmarks.large_state import BufferConfig
from jaxmarl_port import InputError, MappoConfig, train
from jaxmarl_port.cli import main
from jaxmarl_port.core.config import Footprint
from jaxmarl_port.runner import devices, evaluator
from jaxmarl_port.runner.devices import Layout
from jaxmarl_port.runner.host import trainer as host_trainer
from jaxmarl_port.runner.memory import advise_on_idleness
from jaxmarl_port.runner.programs import DevicePrograms, HostPrograms
from jaxmarl_port.runner.seeds import PER_SEED, over_seeds
from jaxmarl_port.runner.trainer import DeviceTrainer
from jaxmarl_port.storage.metrics import read_metrics
from jaxmarl_port.xla.platforms import VMAP_SWITCH
from jaxmarl_port.xla.unrolling import with_scans_unrolled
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
        trainer = DeviceTrainer(config.make_learner(layout.split), config, layout)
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
    programs_of = HostPrograms if on_host else DevicePrograms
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
    trainer = DeviceTrainer(config.make_learner(layout.split), config, layout)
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
    ("on_cpu", "working_mib", "state_mib", "advice"),
    [
        (False, 16, 1, "--seeds 256,"),
        (False, 16, 400, "--seeds 64,"),
        (False, 16, 1500, ""),
        (False, 900, 1, ""),
        (True, 1, 1, ""),
    ],
)
def test_a_small_run_on_an_accelerator_is_told_how_many_seeds_have_room(
    on_cpu, working_mib, state_mib, advice
):
    plan = SimpleNamespace(
        temp_size_in_bytes=working_mib * 2**20, argument_size_in_bytes=state_mib * 2**20
    )
    layout = SimpleNamespace(on_cpu=on_cpu, seeds_per_device=8, mesh=SimpleNamespace(size=2))
    said = advise_on_idleness(SimpleNamespace(memory_analysis=lambda: plan), ToyConfig(), layout)
    assert advice in said if advice else said is None
    assert set(re.findall(r"--[\w-]+", said or "")) <= {"--seeds", "--sweep"}


@pytest.mark.parametrize(
    ("asked", "working_mib", "said"),
    [
        (None, 1, "7 idle, as an update this small"),
        (None, 600, "2 to a seed"),
        (8, 1, "8 to a seed"),
    ],
)
def test_a_seed_is_split_only_when_asked_or_large(
    asked, working_mib, said, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(devices, "choose_devices", lambda found, *_: found)  # as of eight cards
    monkeypatch.setattr(ToyConfig, "footprint", lambda _: Footprint(0, working_mib * 2**20, ()))
    train(ToyConfig(seeds=1, n_devices=asked, updates=1, out=tmp_path))
    assert said in capsys.readouterr().err


def test_a_final_score_is_fetched_in_few_batches_and_is_a_cpus(tmp_path, monkeypatch):
    fetch, sizes = evaluator.fetch, []

    def noting_fetch(played, layout):
        sizes.append(played["episode"].shape[1])
        return fetch(played, layout)

    def final(name):
        config = ToyConfig(seeds=2, updates=1, final_episodes=10_000, out=tmp_path / name)
        return train(config, quiet=True).summary["final"]

    monkeypatch.setattr(evaluator, "fetch", noting_fetch)
    wide = final("wide")
    assert sizes == [128, 128, 79 * 128]
    monkeypatch.delenv(VMAP_SWITCH)
    for name, values in final("narrow").items():
        assert wide[name] == pytest.approx(values, abs=1e-5)
    assert sizes[3:] == [128] * (2 + 79)


@pytest.mark.slow
def test_a_host_games_rollout_stays_on_the_device_that_played_it(tmp_path, monkeypatch):
    def metrics(name):
        sizes = {"n_envs": 4, "rollout": 4, "minibatches": 1, "width": 8, "steps": 48}
        episodes = {"eval_episodes": 2, "final_episodes": 2}
        layout = {"seeds": 3, "n_devices": 2, "out": tmp_path / name}
        config = MappoConfig(env="gymnasium/CartPole-v1", **sizes, **episodes, **layout)
        return read_metrics(train(config, quiet=True).folder / "metrics.csv")

    with monkeypatch.context() as patch:
        patch.delattr(host_trainer, "_join_on_host")  # the only way back
        on_device = metrics("accelerator")
    monkeypatch.delenv(VMAP_SWITCH)
    for name, column in metrics("cpu").items():
        np.testing.assert_allclose(on_device[name], column, atol=1e-4)


def test_a_host_game_without_jaxs_cpu_is_told_what_to_set(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxmarl_port.runner.launch.check_cuda", lambda: None)  # no plugin is here
    jax.devices()
    jax.config.update("jax_platforms", "cuda")
    try:
        with pytest.raises(InputError, match="Set JAX_PLATFORMS=cuda,cpu"):
            train(MappoConfig(env="gymnasium/CartPole-v1", seeds=1, out=tmp_path), quiet=True)
    finally:
        jax.config.update("jax_platforms", "cpu")


@pytest.mark.parametrize("command", ["eval", "play", "replay", "train"])
def test_only_training_claims_the_gpus_memory(command, monkeypatch):
    environment = {}
    monkeypatch.setattr("os.environ", environment)
    assert main([command, "--no-such-flag"]) == 2
    claims = environment.get("XLA_PYTHON_CLIENT_PREALLOCATE") != "false"
    assert claims == (command == "train")
