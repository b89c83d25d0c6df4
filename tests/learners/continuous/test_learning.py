"""The default presets, and the methods beside other players and on any observation."""

import numpy as np
import pytest

from jaxmarl_port import MaddpgConfig, MasacConfig, train
from jaxmarl_port.storage.metrics import read_metrics
from tests.learners import games

CONFIGS = MasacConfig, MaddpgConfig
TAG = {"env": "mpe/simple_tag", "env_options": "continuous_actions=true", "seeds": 1}


@pytest.mark.learning
@pytest.mark.parametrize("config", CONFIGS)
def test_spread_is_learnt_within_a_million_steps(config, tmp_path):
    run = train(config(seeds=3, steps=1e6, out=tmp_path), quiet=True)
    assert min(run.summary["final"]["eval_return"]) > -14


@pytest.mark.learning
def test_the_cheetah_runs_within_a_million_steps(lab):
    game = {"env": "pettingzoo/gymnasium_robotics.mamujoco_v1"}
    game["env_options"] = "scenario=HalfCheetah,agent_conf=2x3"
    run = train(MasacConfig(**game, seeds=1, steps=1e6, out="run"), quiet=True)
    assert run.summary["final"]["eval_return"][0] > 3000


@pytest.mark.learning
@pytest.mark.parametrize("config", CONFIGS)
@pytest.mark.parametrize("observation", ["categories", "image", "entities", "mixed"])
def test_local_critics_learn_from_any_observation(config, observation):
    options = {"critic": "local", "steps": 2e4, "learning_starts": 1000, "width": 32}
    learner = games.make_learner(games.Quiz(observation, "box"), config, **options)
    assert games.quiz_score(learner, games.train(learner)[0].params) > 0.9


@pytest.mark.learning
def test_predators_learn_against_a_pool(tmp_path):
    config = MasacConfig(**TAG, opponent="random", side=0, steps=2e5, out=tmp_path)
    first, *_, last = read_metrics(train(config, quiet=True).folder / "metrics.csv")["train_return"]
    assert last > 2 * first


@pytest.mark.slow
def test_a_run_against_its_past_resumes_exactly(tmp_path):
    def run(name, updates, **more):
        options = {"opponent": "past", "pool_every": 1, "width": 8, "n_envs": 4, "rollout": 8}
        options |= {"batch_size": 8, "buffer_size": 64, "learning_starts": 0, "eval_every": 1}
        options |= {"eval_episodes": 2, "final_episodes": 2, "schedule_updates": 4, "n_devices": 1}
        config = MaddpgConfig(**TAG | options | more, steps=32 * updates, out=tmp_path / name)
        return read_metrics(train(config, quiet=True).folder / "metrics.csv")

    whole, _ = run("whole", 4), run("parted", 2)
    assert len(set(whole["loss"])) == 4
    np.testing.assert_equal(run("parted", 4, resume=True), whole)
