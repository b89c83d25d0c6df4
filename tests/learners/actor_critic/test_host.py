"""Whole runs on host games, under both schedules."""

import json
import signal
import sys

import jax
import numpy as np
import psutil
import pytest
from PIL import Image

from jaxmarl_port import EngineError, HtsConfig, InputError, MappoConfig, Split, load_policy, train
from jaxmarl_port.cli import main
from jaxmarl_port.storage.checkpoint import Checkpoints
from jaxmarl_port.storage.metrics import read_metrics
from tests.envs.host.games import NAME, have_ended
from tests.processes import ROOT, checkpoints, running

slow = pytest.mark.slow

TINY = {"n_envs": 8, "rollout": 8, "width": 16, "layers": 1, "eval_episodes": 4, "eval_every": 4}
ECHO = TINY | {"env": NAME, "gru_layers": 1, "final_episodes": 30, "schedule_updates": 12}
ECHO |= {"steps": 12 * 64, "lr": 0.02, "n_devices": 1, "greedy": True}


def run(out, config=HtsConfig, **options):
    return train(config(out=out, **ECHO | options), quiet=True)


def latest(folder):
    return Checkpoints(folder / "checkpoints").load_latest()


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return run(tmp_path_factory.mktemp("plain"), workers=1)


def test_hts_learns_and_its_run_can_be_scored_and_replayed(plain, tmp_path, capsys):
    assert plain.summary["final"]["win_rate"] == [1.0]
    assert main(["eval", str(plain.folder), "--json", "--env", NAME]) == 0
    assert json.loads(capsys.readouterr().out)["final"] == plain.summary["final"]
    load_policy(plain.folder, env=NAME).replay(jax.random.key(3), tmp_path / "episode.gif")
    with Image.open(tmp_path / "episode.gif") as gif:
        assert 1 < gif.n_frames <= 6


@pytest.mark.parametrize(
    ("workers", "actors", "delay"),
    [
        (4, 2, 0.002),
        (2, 1, 0.002),
        pytest.param(2, 2, 0, marks=slow),
        pytest.param(3, 2, 0.002, marks=slow),
        pytest.param(4, 1, 0, marks=slow),
    ],
)
def test_workers_actors_and_delays_change_no_number(plain, tmp_path, workers, actors, delay):
    run(tmp_path, workers=workers, actors=actors, env_options=f"delay={delay}")
    assert (tmp_path / "metrics.csv").read_text() == (plain.folder / "metrics.csv").read_text()
    np.testing.assert_equal(latest(tmp_path).arrays, latest(plain.folder).arrays)


@slow
def test_pong_trains_on_the_host_as_in_one_compiled_program(tmp_path):
    """There the lag of one update is written out, with no thread to get it wrong."""
    options = {"env": "pong", "steps": 4 * 64, "gru_layers": 0, "eval_every": 2}
    options |= {"final_episodes": 4, "opponent": "random", "lr": 3e-3}
    for engine in ("host", "device"):
        run(tmp_path / engine, engine=engine, **options)
    host, device = (read_metrics(tmp_path / name / "metrics.csv") for name in ("host", "device"))
    for name, column in device.items():
        np.testing.assert_allclose(host[name], column, rtol=1e-3, atol=1e-5, err_msg=name)


def test_a_delayed_gradient_is_taken_at_the_weights_that_played():
    options = TINY | {"env": "switch", "algo": "a2c"}
    lagging, plain = (HtsConfig(schedule=s, **options) for s in ("overlap", "sync"))
    lagging, plain = lagging.make_learner(Split()), plain.make_learner(Split())

    @jax.jit
    def update_both():
        state = lagging.init(jax.random.key(0))
        ahead = state._replace(params=jax.tree.map(lambda x: x + 0.5, state.params))
        reference = plain.update(state._replace(lagged_params=None))[0]
        return ahead.params, lagging.update(ahead)[0], reference.params

    before, after, reference = update_both()
    jax.tree.map(np.testing.assert_array_equal, after.lagged_params, before)
    for ours, theirs in zip(*map(jax.tree.leaves, (after.params, reference)), strict=True):
        np.testing.assert_allclose(ours - 0.5, theirs, atol=1e-6)


@slow
@pytest.mark.parametrize("config", [HtsConfig, MappoConfig])
def test_seeds_are_independent_and_devices_change_only_the_rounding(tmp_path, config):
    def losses(name, **options):
        run(tmp_path / name, config, steps=4 * 64, **options)
        return read_metrics(tmp_path / name / "metrics.csv")["loss"]

    three = losses("three", seeds=3, n_devices=2)
    assert len(set(three)) == 3
    assert losses("alone", seed=1) == three[1]
    assert losses("split", seed=1, seeds=1, n_devices=2) == pytest.approx(three[1], rel=1e-3)


@pytest.mark.parametrize(
    ("fault", "message", "config"),
    [
        ("raise", "ValueError: the ball burst", HtsConfig),
        pytest.param("die", "died of signal 6", HtsConfig, marks=slow),
        pytest.param("hang", "hung past the deadline", HtsConfig, marks=slow),
        pytest.param("hang", "hung past the deadline", MappoConfig, marks=slow),
    ],
)
def test_a_fault_ends_the_run_saved_and_it_resumes(tmp_path, fault, message, config):
    trigger = tmp_path / "checkpoints"
    trigger.with_name("armed").symlink_to(trigger / "update_0000000001.safetensors")
    options = {"env_options": f"fault={fault},trigger='{tmp_path}/armed'"}
    options |= {"workers": 2, "deadline": 3.0 if fault == "hang" else 60}
    options |= {"epochs": 2} if config is MappoConfig else {}
    before = set(psutil.Process().children())
    with pytest.raises(EngineError, match=f"{message}.* saved at update 1. To go on"):
        run(tmp_path, config, **options)
    assert set(psutil.Process().children()) == before
    assert len(checkpoints(tmp_path)) == 1
    (tmp_path / "armed").unlink()
    assert run(tmp_path, config, resume=True, **options).summary["final"]["win_rate"] == [1.0]
    assert read_metrics(tmp_path / "metrics.csv")["update"].tolist() == [4, 8, 12]


@slow
@pytest.mark.parametrize(
    ("method", "number"),
    [("hts", signal.SIGINT), ("mappo", signal.SIGINT), ("hts", signal.SIGKILL)],
)
def test_a_signal_ends_a_run_whose_engine_hangs(tmp_path, method, number, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
    trigger = tmp_path / "checkpoints"
    options = ECHO | {"env_options": f"fault=hang,trigger='{trigger}'", "deadline": 1000}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    flags.remove("--greedy=True")
    command = [sys.executable, f"experiments/{method}.py", *flags, "--workers=1", "--out", tmp_path]
    with running(*command, until=lambda: checkpoints(tmp_path)) as live:
        while len(family := psutil.Process(live.pid).children(recursive=True)) < 3:
            assert live.poll() is None
        live.send_signal(number)
        _, said = live.communicate(timeout=30)
    assert have_ended(family)
    assert latest(tmp_path).update == 1
    assert "Traceback" not in said
    if number == signal.SIGINT:
        assert live.returncode == 130
        assert "Stopped and saved at update 1." in said


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("hts --env football/academy_empty_goal_clos", "Did you mean academy_empty_goal_close?"),
        ("hts --env pong --opponent STRNG", "Did you mean STRONG?"),
        ("hts --env pong --engine envpool", "Choose host or device."),
        ("mappo --engine host", "has no --engine host. Leave it out."),
        ("mappo --opponent WEAK", "has no built-in opponent WEAK"),
        ("mappo --workers 2", "--workers is for games on the host"),
        ("mappo --env pong --env-options opponent=WEAK", "Give opponent as --opponent"),
        ("hts --env pong --schedule sync --actors 2", "--actors has no use with --schedule sync"),
        ("hts --env pong --algo a2c --popart", "--no-delayed-gradient"),
        ("hts --env pong --preset paper --no-shared-trunk", "--layers 0 leaves no dense block"),
    ],
)
def test_bad_options_are_refused_before_a_folder_is_made(tmp_path, flags, message, capsys):
    assert main(["train", *flags.split(), "--out", str(tmp_path / "run")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_the_papers_preset_has_the_nature_cnn_and_the_papers_football():
    config = HtsConfig(preset="paper", engine="gfootball")
    assert config.env_options == "rewards='checkpoints',stacked=True"
    shapes = jax.tree.leaves(config.make_learner(Split()).state_shapes.params)
    kernels = sorted(leaf.shape for leaf in shapes if leaf.ndim > 1)
    convolutions = [(3, 3, 64, 64), (4, 4, 32, 64), (8, 8, 16, 32)]
    assert kernels == [*convolutions, (512, 1), (512, 19), (2560, 512)]
    with pytest.raises(InputError, match="Choose the engine gfootball"):
        HtsConfig(engine="envpool", env_options="players=1,rewards=checkpoints").as_json()
