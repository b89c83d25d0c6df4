"""The command that began a run still resumes it, where a method's presets have changed since."""

import json
from pathlib import Path

import pytest

from jaxmarl_port.learners import config_class
from jaxmarl_port.runner.resume import reconcile
from jaxmarl_port.storage.folder import RunFolder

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
    given = {option: stored[option] for option in f"preset env steps eval_episodes {typed}".split()}
    command = config_class(stored["method"])(**given, out=folder.path, resume=True)
    resumed, stored = reconcile(command, folder), {"channel": "broadcast", "max_std": None} | stored
    for option in changed.split():
        assert getattr(resumed, option) == stored[option] != getattr(command, option)
