"""A new run never spends its budget without learning."""

import json

import jax
import numpy as np
import pytest

from jaxmarl_port import InputError, Split, VdnConfig, train
from jaxmarl_port.core.methods import config_class
from jaxmarl_port.runner.resume import reconcile
from jaxmarl_port.storage.folder import RunFolder
from tests.learners import games

GAME = {"env": "matrix/climbing"}


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("vdn", {"steps": 4e3, "learning_starts": 5000}, "4,096 steps, before --learning-starts"),
        ("iql", {"steps": 4e3, "schedule_updates": 100}, "4,096 steps, before --learning-starts"),
        ("qmix", {"steps": 4e3, "sweep": "learning_starts=0,4097"}, "--learning-starts 4097"),
        ("hts", {"n_envs": 1, "rollout": 1}, "no advantages to compare"),
        ("dmc", {"frames": 3e3}, "before a game ends.* Give 9216 or more"),
        ("dmc", {"frames": 9600, "preset": "paper"}, "Give 19200 or more"),
    ],
)
def test_a_budget_that_would_teach_nothing_is_refused(method, options, message, tmp_path):
    game = {} if method == "dmc" else GAME
    with pytest.raises(InputError, match=message):
        train(config_class(method)(**game, **options, out=tmp_path / "run"), quiet=True)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("options", "warm_up"),
    [
        ({}, 5000),
        ({"steps": 4e3}, 2048),
        ({"steps": 4e3, "n_envs": 3, "rollout": 1000}, 3000),
        ({"steps": 4e3, "preset": "paper"}, 2048),
        ({"steps": 1e6, "schedule_updates": 16, "anneal_to": 0.1}, 2048),
        ({"steps": 4e3, "learning_starts": 4096}, 4096),
    ],
)
def test_a_presets_warm_up_takes_half_the_horizon_at_most(options, warm_up):
    config = VdnConfig(**GAME, **options)
    config.require_learning()
    assert config.learning_starts == warm_up


@pytest.mark.parametrize("warm_up", [2048, 5000], ids=["fitted", "of an earlier release"])
def test_a_larger_budget_resumes_with_the_stored_warm_up(warm_up, tmp_path):
    first = VdnConfig(**GAME, steps=4e3, learning_starts=warm_up, schedule_updates=16, seeds=1)
    (tmp_path / "config.json").write_text(
        json.dumps({"format": 1, "method": "vdn"} | first.as_json())
    )
    resumed = reconcile(
        VdnConfig(**GAME, steps=1e5, out=tmp_path, resume=True), RunFolder(tmp_path)
    )
    assert (resumed.learning_starts, resumed.steps) == (warm_up, 100_000)


@pytest.mark.slow
@pytest.mark.parametrize(("method", "options"), [("vdn", {}), ("hts", {"algo": "a2c"})])
def test_a_single_update_changes_the_policy(method, options):
    config = config_class(method)(**GAME, steps=1, width=4, layers=1, **options)
    config.require_learning()
    learner = config.make_learner(Split())
    before, after = jax.jit(learner.init)(jax.random.key(0)), games.train(learner)[0]
    policies = (
        s.params["policy"] if method == "hts" else s.params.weights for s in (before, after)
    )
    assert not jax.tree.all(jax.tree.map(np.array_equal, *policies))
