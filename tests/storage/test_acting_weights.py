"""A stored team plays a changed game, as long as the weights that act still fit."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_envs import register
from jaxmarl_port import (
    InputError,
    MappoConfig,
    QmixConfig,
    Split,
    TarMacConfig,
    evaluate,
    load_policy,
)
from jaxmarl_port.cli import main
from jaxmarl_port.storage.checkpoint import Checkpoint, Checkpoints
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.trees import name_leaves
from tests.envs.host.games import NAME as ECHO
from tests.learners.games import Quiz

SMALL = {"width": 4, "layers": 1, "agent_id": False, "seeds": 1, "final_episodes": 8}


def store(config, out: Path, failed=False):
    """A run with random weights, which spares compiling its training."""
    rng, shapes = np.random.default_rng(0), config.make_learner(Split()).state_shapes.params
    params = jax.tree.map(lambda x: rng.normal(size=(1, *x.shape)).astype(x.dtype), shapes)
    if failed:
        params = jax.tree.map(lambda x: np.full_like(x, np.nan), params)
    state = {"state": {"params": params}, "update": np.ones(1, int), "failed": np.array([failed])}
    RunFolder(out).write_config(config)
    Checkpoints(out / "checkpoints").save(Checkpoint(1, name_leaves(state)))
    return out


def padded_quiz(extra=0, observation="vector"):
    """Its global state has `extra` more numbers, which changes nothing that an agent meets."""

    class Padded(Quiz):
        cooperative = True

        def _show(self, state, reward):
            step = super()._show(state, reward)
            return step._replace(global_state=jnp.pad(step.global_state, (0, extra)))

    return Padded(observation)


@pytest.fixture(scope="module", autouse=True)
def registered():
    register("padded-quiz", padded_quiz)


@pytest.mark.parametrize("method", [MappoConfig, QmixConfig])
def test_a_critic_or_a_mixer_need_not_fit(method, tmp_path):
    run = store(method(env="padded-quiz", **SMALL), tmp_path)
    assert evaluate(run, env_options="extra=3")["final"] == evaluate(run)["final"]
    with pytest.raises(InputError, match=r"act do not fit.* state/params/(encoder|weights/agent)"):
        evaluate(run, env_options="extra=3,observation=categories")


def test_a_larger_team_is_scored_and_matched(tmp_path, capsys):
    run = store(MappoConfig(env_options="entities=true,max_steps=2", **SMALL), tmp_path)
    assert evaluate(run, env_options="n_agents=5")["final"]["eval_return"][0] < 0
    assert main(["match", str(run), "--episodes", "2", "--env-options", "n_agents=5"]) == 0


@pytest.mark.parametrize(
    ("method", "options", "cause"),
    [
        (QmixConfig, {"env_options": "entities=true", "agent_id": True}, "with --no-agent-id.$"),
        (MappoConfig, {"env_options": "entities=true", "share_params": False}, "of its own.$"),
        (MappoConfig, {}, "the game's observations change"),
        (MappoConfig, {"env": "levers"}, "the game's actions change"),
    ],
)
def test_weights_that_depend_on_the_number_of_agents_say_why(method, options, cause, tmp_path):
    run = store(method(**{"env": "mpe/simple_spread"} | SMALL | options), tmp_path)
    with pytest.raises(InputError, match=rf"trained for \d agents, and cannot play 4: .*{cause}"):
        evaluate(run, env_options="n_agents=4")


def test_a_team_that_talks_loads_for_a_larger_one(tmp_path):
    run = store(
        TarMacConfig(env="mpe/simple_spread", env_options="entities=true", **SMALL), tmp_path
    )
    policy = load_policy(run, env_options="n_agents=5")
    _, step = jax.eval_shape(policy.env.reset, jax.random.key(0))
    assert jax.eval_shape(policy.act, policy.start(), step)[1].shape == (5,)


def test_a_policy_of_a_host_game_loads_for_a_larger_team(tmp_path):
    run = store(MappoConfig(env=ECHO, **SMALL), tmp_path)
    before = load_policy(run, env=ECHO)
    RunFolder(run).write_config(MappoConfig(env=ECHO, env_options="n_agents=5", **SMALL))
    after = load_policy(run, env=ECHO)
    assert after.env.n_agents == 5
    np.testing.assert_equal(*(jax.device_get(x.params["policy"]) for x in (before, after)))
    assert evaluate(run, env=ECHO)["final"]["eval_return"][0] >= 0  # its critic is NaN


def test_a_lost_seed_of_a_host_game_is_not_played(tmp_path):
    run = store(MappoConfig(env=ECHO, env_options="fault=raise", **SMALL), tmp_path, failed=True)
    assert evaluate(run, env=ECHO)["final"]["eval_return"] == [None]
