"""A stored run keeps its own values, whatever has changed in the presets and the flags."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from jaxmarl_port import InputError, MappoConfig, PqnConfig, QmixConfig, load_policy, option, train
from jaxmarl_port.cli import main
from jaxmarl_port.core.methods import config_class
from jaxmarl_port.runner.resume import reconcile
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.migrations import restore
from jaxmarl_port.storage.stored import StoredRun

HERE = Path(__file__).parent
SIZES = "n_envs rollout width eval_every"


@pytest.mark.parametrize(
    ("name", "typed", "changed"),
    [
        ("former-presets/mat-football", "", "env_options mask_dead proper_time_limits"),
        ("former-presets/mat-swap", "", "agent_id mask_dead proper_time_limits"),
        ("former-presets/happo-football", "", "env_options epochs gru_layers width"),
        ("former-presets/vdn-overcooked", "buffer_size", "double_q learning_starts"),
        ("format-1/happo-gaussian", f"{SIZES} env_options team_reward layers greedy", "max_std"),
        ("format-1/commnet-digits", f"{SIZES} layers rounds gain", "channel"),
        ("format-1/mat-switch", f"{SIZES} gain", "channel"),
    ],
)
def test_the_same_command_resumes_with_the_runs_own_values(name, typed, changed):
    if "overcooked" in name:
        pytest.importorskip("jaxmarl")
    folder = RunFolder(HERE / name)
    stored = json.loads(folder.config.read_text())
    given = {key: stored[key] for key in f"preset env steps eval_episodes {typed}".split()}
    command = config_class(stored["method"])(**given, out=folder.path, resume=True)
    resumed, stored = reconcile(command, folder), {"channel": "broadcast", "max_std": None} | stored
    for key in changed.split():
        assert getattr(resumed, key) == stored[key] != getattr(command, key)


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("form*/*/config.json")), ids=lambda path: path.parent.name
)
def test_a_resume_needs_no_option_repeated_and_compares_those_that_are(path):
    folder, stored = RunFolder(path.parent), json.loads(path.read_text())
    cls, game = config_class(stored["method"]), {"env": stored["env"]} if "env" in stored else {}
    resumed = reconcile(cls(**game, out=folder.path, resume=True), folder).as_json()
    for name in resumed.keys() & stored.keys() - {"out", "resume", "n_devices"}:
        assert resumed[name] == stored[name]
    with pytest.raises(InputError, match=r": --width is 7 but was \d+\. Give"):
        reconcile(cls(**game, width=7, out=folder.path, resume=True), folder)
    other = "paper" if stored["preset"] != "paper" else "fast"
    with pytest.raises(InputError, match=f"--preset is {other} but was"):
        reconcile(cls(**game, preset=other, out=folder.path, resume=True), folder)


def test_a_new_default_changes_no_older_run():
    @dataclass(frozen=True, kw_only=True)
    class Later(MappoConfig):
        precision: str = "bf16"
        standardize_inputs: bool = True
        own: float = option(0.5, "added by the user")

    config = restore(Later, RunFolder(HERE / "format-1/mappo").read_identity().options)
    assert (config.precision, config.standardize_inputs, config.own) == ("float32", False, 0.5)


def test_the_share_of_a_run_that_explores_opens_under_its_new_name():
    folder = RunFolder(HERE / "format-1/qmix")
    assert json.loads(folder.config.read_text())["epsilon_decay"] == 0.3
    assert StoredRun.open(folder.path).config.epsilon_decay_share == 0.3
    with pytest.raises(InputError, match=r"--epsilon-decay-share is 0\.4 but was 0\.3"):
        reconcile(QmixConfig(epsilon_decay_share=0.4, out=folder.path, resume=True), folder)
    assert StoredRun.open(HERE / "format-1/dial").config.epsilon_decay == 1


@pytest.mark.slow
def test_a_sweep_over_it_keeps_its_labels(tmp_path):
    folder = RunFolder(shutil.copytree(HERE / "format-2/pqn-sweep", tmp_path / "run"))
    steps, sweep = 2 * folder.read_identity().options["steps"], "epsilon_decay_share=0.2,0.4"
    run = train(PqnConfig(steps=steps, sweep=sweep, out=folder.path, resume=True), quiet=True)
    assert run.summary["settings"] == ["epsilon_decay=0.2", "epsilon_decay=0.4"]
    assert main(["resume", str(folder.path), "--steps", str(2 * steps)]) == 0
    assert "epsilon_decay_share" not in folder.metrics.read_text()
    for name in ("epsilon_decay", "epsilon_decay_share"):
        assert StoredRun.open(folder.path).of_setting({name: 0.4}).config.epsilon_decay_share == 0.4
    load_policy(folder.path, checkpoint="best", setting="epsilon_decay_share=0.4")
