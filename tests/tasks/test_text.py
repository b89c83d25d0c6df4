"""A new run reads text that varies, and so it does when it is opened again."""

import json

import gymnasium
import pytest

from jaxmarl_port import IppoConfig, MappoConfig, evaluate, train
from jaxmarl_port.storage.migrations import restore
from tests.envs.host.test_text import DOORS, Orders


@pytest.mark.parametrize(
    ("env", "given", "settled", "is_read"),
    [
        (DOORS, None, "text_words=8", True),
        (DOORS, "text_words=0", "text_words=0", False),
        ("gymnasium/minigrid:MiniGrid-Empty-5x5-v0", None, None, False),
    ],
)
def test_a_runs_options_say_what_it_reads(env, given, settled, is_read):
    config = MappoConfig(env=env, env_options=given)
    reopened = restore(MappoConfig, json.loads(json.dumps(config.as_json())))
    for each in (config, reopened):
        assert each.env_options == settled
        assert ("mission" in each.task.spec.observation_space.spaces) == is_read


@pytest.mark.slow
def test_an_agent_learns_to_do_as_it_is_told(tmp_path, monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Orders-v0", Orders)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    sizes = {"steps": 4096, "n_envs": 8, "rollout": 16, "width": 16, "layers": 1, "workers": 1}
    config = IppoConfig(
        env="gymnasium/Orders-v0", greedy=True, seeds=1, n_devices=1, out=tmp_path, **sizes
    )
    assert train(config, quiet=True).summary["final"]["eval_return"] == [1]
    assert evaluate(tmp_path)["final"]["eval_return"] == [1]
