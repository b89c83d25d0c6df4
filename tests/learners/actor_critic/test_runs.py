"""Whole runs: resuming, several devices, stored policies, and every game."""

import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image

from jaxmarl_envs import InputError
from jaxmarl_port import MappoConfig, Split, load_policy, train
from jaxmarl_port.cli import main
from tests.learners import games

slow = pytest.mark.slow

TINY = {"n_envs": 4, "rollout": 6, "width": 8, "layers": 1, "eval_episodes": 4, "final_episodes": 4}
RECURRENT = TINY | {"env": "mpe/simple_speaker_listener", "gru_layers": 1, "popart": True}
RECURRENT |= {"minibatches": 2, "eval_every": 2, "schedule_updates": 6}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    return train(MappoConfig(steps=6 * 24, out=out, **RECURRENT), quiet=True).folder


def test_a_stored_policy_acts_legally_and_replays(folder, tmp_path):
    policy = load_policy(folder)
    _, step = jax.jit(policy.env.reset)(jax.random.key(0))
    keys = jax.random.split(jax.random.key(1), 200)
    memory, actions = jax.jit(jax.vmap(lambda key: policy.act(policy.start(), step, key)))(keys)
    assert [set(np.asarray(own).tolist()) for own in actions.T] == [{0, 1, 2}, {0, 1, 2, 3, 4}]
    assert memory[0].any()

    policy.replay(jax.random.key(0), tmp_path / "episode.gif")
    with Image.open(tmp_path / "episode.gif") as gif:  # which merges equal frames
        durations = [gif.seek(frame) or gif.info["duration"] for frame in range(gif.n_frames)]
    assert sum(durations) == 26 * 100
    with pytest.raises(InputError, match=r"End its name with \.gif"):
        policy.replay(jax.random.key(0), tmp_path / "episode.png")


def test_devices_share_a_seed_only_if_each_gets_an_equal_part_of_every_minibatch():
    config = games.config_on(games.Walk(), **TINY, gru_layers=1, chunk=3, minibatches=4)
    assert [config.can_split(count) for count in (2, 4)] == [True, False]


def test_a_broken_game_of_ones_own_is_refused_before_training(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(games.Walk, "n_agents", 2)
    arguments = ["--env", "tests.learners.games:Walk", "--out", str(tmp_path / "run")]
    assert main(["train", "mappo", *arguments]) == 2
    assert "obs must be" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@slow
def test_the_manuals_own_game_is_learnt_from_the_current_folder(tmp_path, monkeypatch, capsys):
    game = Path(__file__).parents[3] / "examples" / "meet.py"
    (tmp_path / "meet_to_learn.py").write_text(game.read_text())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    config = MappoConfig(env="meet_to_learn:Meet", env_options="size=6", steps=4e4, out="run")
    # Gaps of 1 to 5 close in 1, 1, 2, 1 and 1 steps at best.
    assert train(config, quiet=True).summary["final"]["eval_return"][0] > -1.5
    assert main(["eval", "run", "--json"]) == 0
    assert main(["replay", "run", "--out", "episode.gif"]) == 2
    assert "render(state)" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("env", "env_options"),
    [
        ("mpe/simple_spread", "entities=true"),
        ("mpe/simple_reference", "variant=paper"),
        ("mpe/simple_speaker_listener", "continuous_actions=true"),
        ("switch", None),
        ("digits", None),
        ("doudizhu", None),
        ("jaxmarl/MPE_simple_tag_v3", None),
        ("jaxmarl/HeuristicEnemySMAX", None),
        ("jaxmarl/overcooked", None),
        ("jaxmarl/hanabi", None),
    ],
)
@slow
def test_one_update_on_every_game(env, env_options):
    if env.startswith("jaxmarl/"):
        pytest.importorskip("jaxmarl")
    config = MappoConfig(env=env, env_options=env_options, steps=1, minibatches=1, **TINY)
    state, metrics = games.train(config.make_learner(Split()))
    assert all(np.isfinite(x).all() for x in jax.tree.leaves((state.params, metrics["loss"])))
    assert metrics["entropy"] > 0


@pytest.mark.learning
@pytest.mark.parametrize("method", ["mappo", "qmix"])
@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc")
def test_memory_is_flat_at_ten_times_the_steps(tmp_path, method):
    # Not ru_maxrss, which a child inherits from this process.
    program = (
        "import sys; from jaxmarl_port.cli import main; assert not main(sys.argv[1:]); "
        "print(open('/proc/self/status').read())"
    )

    def peak_megabytes(name, steps):
        arguments = ["--steps", steps, "--schedule-updates", "99", "--out", tmp_path / name]
        arguments += ["--checkpoint-seconds", "1"]  # so that the short run also saves as it trains
        command = [sys.executable, "-c", program, "train", method, "--gru-layers", "1", *arguments]
        status = subprocess.check_output(command, text=True)
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    peak_megabytes("compiling", "1e4")  # which would otherwise be the peak
    assert peak_megabytes("long", "1.2e6") < peak_megabytes("short", "1.2e5") + 50
