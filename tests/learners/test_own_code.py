"""A user's network, loss and subclass, from the shell, a script and a notebook."""

import json
import sys
from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jupyter_client.manager import start_new_kernel

import jaxmarl_envs
from jaxmarl_port import PPO, InputError, MappoConfig, Split, evaluate, load_policy, plot, train
from jaxmarl_port.cli import main
from jaxmarl_port.core.methods import METHODS, config_class
from jaxmarl_port.storage.metrics import read_metrics
from tests.learners import games
from tests.processes import run

slow = pytest.mark.slow

TINY = {"n_envs": 4, "rollout": 4, "width": 8, "steps": 32, "eval_every": 1, "n_devices": 1}
TINY |= {"eval_episodes": 2, "final_episodes": 4}
MINE = """
import flax.linen as nn

open("imported", "w").close()


class Net(nn.Module):
    @nn.compact
    def __call__(self, obs):
        return nn.tanh(nn.Dense(7)(obs))
"""


class Narrow(nn.Module):
    features: int = 3

    @nn.compact
    def __call__(self, obs):
        return nn.Dense(self.features)(obs)


def guess_the_agent(params, batch, outputs):
    return (nn.Dense(1)(outputs.features)[..., 0] - batch.inputs.obs[..., 1]) ** 2


@pytest.mark.parametrize("share_params", [True, pytest.param(False, marks=slow)])
def test_an_extra_loss_trains_its_own_layers_on_a_users_network(share_params):
    options = {"network": Narrow(5), "extra_loss": guess_the_agent, "share_params": share_params}
    options |= {"n_envs": 8, "rollout": 4, "lr": 0.03, "entropy": 0, "extra_loss_weight": 10}
    learner = games.make_learner(games.Walk(), steps=60 * 32, **options)
    state, metrics = games.train(learner)
    assert metrics["extra_loss"] < 0.01  # a constant guess would get 0.56 with shared weights
    assert state.params["encoder"]["network"]["Dense_0"]["kernel"].shape[-2:] == (3, 5)
    assert state.params["critic_encoder"]["network"]["Dense_0"]["kernel"].shape[-2:] == (2, 5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"network": "math:pi"}, "must be a flax.linen.Module"),
        ({"network": nn.Dense}, "needs a default for each field"),
        ({"network": nn.Dropout(0.5)}, "failed on the observation"),
        ({"network": nn.Sequential([jnp.ravel])}, r"must return \[N, features\]"),
        ({"network": Narrow, "encoder": "mlp"}, "--encoder has no use with --network"),
        ({"extra_loss": lambda batch: 0}, r"called with \(params, batch, outputs\)"),
        ({"extra_loss": lambda *_: jnp.zeros(9)}, "must return one number"),
        ({"extra_loss_weight": 2}, "no use without --extra-loss"),
        ({"network": "no_such_module:Net"}, "no_such_module"),
    ],
)
def test_code_that_does_not_fit_is_refused_before_there_is_a_folder(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(MappoConfig(**TINY, **options, out=tmp_path / "run"), quiet=True)
    assert not (tmp_path / "run").exists()


class Idle(PPO):
    def learn(self, state, batch, key):
        return state, {"loss": jnp.float32(7)}


@dataclass(frozen=True, kw_only=True)
class Subclass(MappoConfig):
    """It keeps the stock method's name."""

    lr: float = 0.5
    critic: str = "local"

    def make_algorithm(self, spec, split):
        return Idle(self, spec, split)


def test_a_subclass_is_respected_by_presets_training_and_reopening(tmp_path):
    assert Subclass().lr == Subclass(preset="paper").lr == 0.5
    assert (Subclass(lr=0.1).lr, Subclass().n_envs) == (0.1, MappoConfig().n_envs)
    rows = []
    trained = train(Subclass(**TINY, out=tmp_path / "run"), quiet=True, on_row=rows.append)
    written = read_metrics(trained.folder / "metrics.csv")
    assert [row["loss"] for row in rows] == [7, 7]
    np.testing.assert_allclose([row["eval_return"] for row in rows], written["eval_return"], 1e-6)
    assert evaluate(trained.folder)["final"] == trained.summary["final"]
    assert plot(trained.folder, tmp_path / "a.svg", labels=["$mine$"]).stat().st_size
    with pytest.raises(InputError, match="Subclass"):
        train(MappoConfig(**TINY, lr=0.5, critic="local", out=trained.folder, resume=True))


@slow
def test_a_run_is_never_scored_with_other_code(tmp_path):
    def shell(*arguments, cwd=tmp_path):
        return run(sys.executable, "-m", "jaxmarl_port", *arguments, cwd=cwd)

    (tmp_path / "mine.py").write_text(MINE)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in TINY.items()]
    assert shell("train", "mappo", "--network", "mine:Net", "--out", "run", *flags).returncode == 0
    final = json.loads((tmp_path / "run/summary.json").read_text())["final"]
    (tmp_path / "mine.py").write_text(MINE.replace("(obs))", "(obs))  # a comment"))
    assert json.loads(shell("eval", "run", "--json").stdout)["final"] == final

    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "mine.py").write_text(MINE)
    assert (
        "If you trust it, add --network mine:Net" in shell("eval", "../run", cwd=elsewhere).stderr
    )
    assert not (elsewhere / "imported").exists()
    trusted = shell("replay", "../run", "--network", "mine:Net", "--out", "a.gif", cwd=elsewhere)
    assert trusted.returncode == 0

    (tmp_path / "mine.py").write_text(MINE.replace("nn.tanh", "nn.softplus"))
    refused = shell("eval", "run")
    assert refused.returncode == 2
    assert "has changed since this run was trained" in refused.stderr
    assert shell("eval", "run", "--network", "mine:Net").returncode == 0
    resumed = shell("train", "mappo", "--network", "mine:Net", "--out", "run", "--resume", *flags)
    assert (resumed.returncode, "has changed since the run began" in resumed.stderr) == (2, True)


def test_an_object_is_told_from_another_of_its_class(tmp_path):
    folder = train(MappoConfig(**TINY, network=Narrow(5), out=tmp_path), quiet=True).folder
    MappoConfig(network=Narrow(6)).as_json()
    policy = load_policy(folder)
    _, step = policy.env.reset(jax.random.key(0))
    assert policy.act(policy.start(), step)[1].shape == (3,)


@slow
def test_a_notebook_trains_evaluates_and_plots(tmp_path):
    cells = [
        "import flax.linen as nn, jaxmarl_port",
        MINE,
        f"rows = []; run = jaxmarl_port.train(jaxmarl_port.MappoConfig(network=Net, **{TINY}),"
        "on_row=rows.append)",
        "assert len(rows) == 2",
        "assert jaxmarl_port.evaluate(run.folder)['final'] == run.summary['final']",
        "jaxmarl_port.plot([run.folder], 'curves.pdf', labels=['mine'])",
    ]
    kernel, client = start_new_kernel(cwd=tmp_path)
    try:
        for cell in cells:
            reply = client.execute_interactive(cell, timeout=300)["content"]
            assert reply["status"] == "ok", reply
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
    assert (tmp_path / "curves.pdf").stat().st_size


@pytest.mark.parametrize("method", METHODS)
def test_making_a_config_builds_no_environment(method, monkeypatch):
    monkeypatch.setattr(jaxmarl_envs, "make", lambda *_, **__: pytest.fail("It was built."))
    config_class(method)()


def test_a_run_builds_its_environment_once(tmp_path):
    built = []
    jaxmarl_envs.register("counted", lambda: built.append(1) or games.Walk())
    train(MappoConfig(env="counted", **TINY, out=tmp_path), quiet=True)
    assert len(built) == 1


def test_a_host_game_gets_the_hosts_preset_whatever_its_library():
    own, known = (MappoConfig(env=e) for e in ("tests.envs.host.games:Echo", "gymnasium/Taxi-v4"))
    assert (own.n_envs, own.rollout, own.greedy) == (known.n_envs, known.rollout, False)
    assert own.make_learner(Split()).config.eval_episodes == 16
    on_device = MappoConfig(env="tests.learners.games:Walk")
    assert (on_device.n_envs, on_device.rollout) != (own.n_envs, own.rollout)


def test_help_says_what_each_method_is_and_groups_its_flags(capsys):
    assert main(["train", "--help"]) == 0
    listed = capsys.readouterr().out
    assert all(method.summary in listed for method in METHODS.values())
    with pytest.raises(SystemExit):
        main(["train", "mappo", "--help"])
    text = capsys.readouterr().out
    assert text.index("Environment:") < text.index("--env ") < text.index("Loss:")
    assert "depends on" in text[text.index("--n-envs") : text.index("--rollout")]
