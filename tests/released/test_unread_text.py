"""A run from a release that left all text out goes on without it."""

import json
import shutil
from pathlib import Path

import pytest

from jaxmarl_port import InputError, MappoConfig, evaluate, train
from jaxmarl_port.runner.resume import reconcile
from jaxmarl_port.storage.folder import RunFolder

STORED = Path(__file__).parent / "unread-text"
DOORS = "gymnasium/minigrid:MiniGrid-GoToDoor-5x5-v0"
COMMAND = {"env": DOORS, "n_envs": 2, "rollout": 16, "width": 2, "layers": 1, "resume": True}
COMMAND |= {"cnn_layers": "2x3x2", "eval_episodes": 2, "final_episodes": 32, "workers": 1}


def test_the_same_command_means_that_run():
    command, folder = COMMAND | {"steps": 64, "out": STORED}, RunFolder(STORED)
    resumed = reconcile(MappoConfig(**command), folder)
    assert list(resumed.task.spec.observation_space) == ["direction", "image"]
    with pytest.raises(InputError, match="text_words=8"):
        reconcile(MappoConfig(env_options="text_words=8", **command), folder)


@pytest.mark.slow
def test_it_scores_as_it_did_and_trains_on(tmp_path):
    copy = shutil.copytree(STORED, tmp_path / "run")
    scores = evaluate(copy, env=DOORS)["final"]
    for name, stored in json.loads((STORED / "summary.json").read_text())["final"].items():
        assert scores[name] == pytest.approx(stored)
    resumed = train(MappoConfig(steps=128, out=copy, **COMMAND), quiet=True)
    assert (resumed.summary["updates"], resumed.summary["failed"]) == (4, [])
    assert json.loads((copy / "config.json").read_text())["env_options"] is None
