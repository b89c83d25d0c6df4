"""Learning Pong, and a run folder as the opponent."""

import json
import shutil

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

from jaxmarl_envs import InputError, Pool, make
from jaxmarl_envs.host.bridge import first_seeds
from jaxmarl_port import Split, load_policy, train
from jaxmarl_port.cli import main
from jaxmarl_port.learners.actor_critic.config import HtsConfig, MappoConfig
from jaxmarl_port.options.players import read_pool
from jaxmarl_port.storage.checkpoint import Checkpoint, Checkpoints
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.trees import name_leaves
from jaxmarl_port.tasks.opponent import load_opponent
from tests.processes import ROOT

slow = pytest.mark.slow

# A large gain gives an untrained policy firm opinions.
TINY = {"env": "pong", "steps": 8, "n_envs": 2, "rollout": 4, "minibatches": 1, "epochs": 1}
TINY |= {"width": 8, "layers": 1, "gain": 5.0, "eval_episodes": 1, "final_episodes": 1}
RECURRENT = {"engine": "device", "gru_layers": 1, "greedy": True, "env_options": "stack=6"}
N_GAMES = 40  # more than a worker's opponent takes in one call


def train_tiny(out, config=MappoConfig, **options):
    return train(config(out=out, **TINY | options), quiet=True).folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A run with random weights, as even a tiny one takes long to compile."""
    config, random = MappoConfig(**TINY | RECURRENT), np.random.default_rng(0)
    params = jax.tree.map(
        lambda leaf: random.standard_normal((1, *leaf.shape), np.float32),
        config.make_learner(Split()).state_shapes.params,
    )
    arrays = {"state": {"params": params}, "failed": np.array([False]), "update": np.array([1])}
    rival = RunFolder(tmp_path_factory.mktemp("rival"))
    rival.write_config(config)
    Checkpoints(rival.checkpoints).save(Checkpoint(1, name_leaves(arrays)))
    return rival.path


def right_bats(env, act=lambda memory, step: (memory, jnp.ones(1, int)), memory=()):
    """[T, B]: where the right bat goes while the left stays, for long enough to score."""

    def advance(carry, _):
        state, step, memory = carry
        memory, action = act(memory, step)
        state, step = env.step(state, action, None)
        return (state, step, memory), state.scene.right_y

    def play(key):
        return jax.lax.scan(advance, (*env.reset(key), memory), length=40)[1]

    return jax.jit(jax.vmap(play, out_axes=1))(jax.random.split(jax.random.key(0), N_GAMES))


def right_bats_on_the_host(opponent, workers):
    with Pool(make("pong", engine="host", opponent=opponent, stack=1), N_GAMES, workers) as pool:
        pool.reset(first_seeds(jax.random.split(jax.random.key(0), N_GAMES)))
        steps = [pool.step(np.ones((N_GAMES, 1), int), range(N_GAMES)).outcome for _ in range(40)]
    return np.array([107 + 64 * step.obs[:, 0, 5] for step in steps])


def right_bats_of_the_policy(folder, **view):
    """The run's own policy, given the right player's view in self-play."""
    policy = load_policy(folder)
    agents = policy.env.n_agents

    def act(memory, step):
        obs, mask = step.obs[1:].repeat(agents, axis=0), step.action_mask[:agents]
        memory, action = policy.act(memory, step._replace(obs=obs, action_mask=mask))
        return memory, jnp.array([1, action[0]])

    return right_bats(make("pong", n_agents=2, **view), act, policy.start())


@slow
def test_a_run_plays_its_own_policy_on_both_engines(folder):
    expected, opponent = right_bats_of_the_policy(folder, stack=6), load_opponent(folder)
    assert len(np.unique(expected, axis=1).T) > 3
    np.testing.assert_array_equal(right_bats(make("pong", opponent=opponent, stack=1)), expected)
    np.testing.assert_array_equal(right_bats_on_the_host(opponent, workers=1), expected)


@slow
@pytest.mark.parametrize(
    ("config", "view", "options"),
    [
        (HtsConfig, {"stack": 2}, {"share_params": False, "gru_layers": 2}),
        (MappoConfig, {"stack": 1}, {"engine": "device", "agent_id": True}),
        (MappoConfig, {"observation": "grey"}, {"cnn_layers": "4x8x8"}),
        (MappoConfig, {"observation": "rgb", "stack": 1}, {"cnn_layers": "4x16x16"}),
    ],
)
def test_any_self_play_run_can_be_the_opponent(tmp_path, config, view, options):
    written = ",".join(f"{name}={value}" for name, value in (view | {"n_agents": 2}).items())
    folder = train_tiny(tmp_path, config, env_options=written, greedy=True, **options)
    expected, opponent = right_bats_of_the_policy(folder, **view), load_opponent(folder)
    np.testing.assert_array_equal(right_bats(make("pong", opponent=opponent)), expected)
    np.testing.assert_array_equal(right_bats_on_the_host(opponent, workers=2), expected)


@slow
def test_a_sampling_opponent_moves_alike_with_any_number_of_workers(tmp_path):
    opponent = load_opponent(train_tiny(tmp_path, gain=0.01))
    on_device = right_bats(make("pong", opponent=opponent))
    assert len(np.unique(on_device, axis=1).T) == N_GAMES
    for workers in (1, 3):
        np.testing.assert_array_equal(right_bats_on_the_host(opponent, workers), on_device)


def test_each_episode_meets_one_seed_of_a_run(tmp_path):
    folder = train_tiny(tmp_path, seeds=2)
    first, second = (
        right_bats(make("pong", opponent=load_opponent(f"{folder}:{n}"))) for n in (0, 1)
    )
    pool = MappoConfig(env="pong", engine="device", opponent=folder).task.env
    met = right_bats(pool)
    is_first, is_second = ((met == each).all(axis=0) for each in (first, second))
    assert (is_first | is_second).all()
    assert (is_first & ~is_second).any()
    assert (is_second & ~is_first).any()
    mixed = MappoConfig(env="pong", opponent=["weak", folder]).task.env
    assert mixed.selected.tolist() == [0, 0, 1, 0, 0, 0, 2]


def test_a_run_that_meets_its_past_holds_both_bats_and_is_scored_by_the_game():
    config = MappoConfig(env="pong", opponent=["past", "random"])
    assert (config.spec.sides, config.critic) == ((0, 1), "agent")
    assert not config.task.env.has_opponent
    assert config.task.eval_env.selected.tolist() == [1, 0, 0, 0, 0, 0]


def copy_with(folder, copy, **options):
    shutil.copytree(folder, copy)
    config = copy / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | options))
    return copy


@pytest.mark.parametrize("its_opponent", ["itself", "gone"])
def test_an_opponent_is_read_once_and_without_its_own(folder, tmp_path, its_opponent):
    copy = copy_with(folder, tmp_path / "itself", opponent=str(tmp_path / its_opponent))
    opponent = load_opponent(copy)
    shutil.rmtree(copy)
    chex.assert_trees_all_equal(opponent._policy.params, load_opponent(folder)._policy.params)


def test_a_game_can_change_to_the_runs_that_it_was_made_with(folder):
    opponent, key = load_opponent(folder), jax.random.key(0)
    env = make("pong", opponent=["WEAK", opponent])
    meets = jax.jit(lambda env: env.reset(key)[0].opponent)
    assert [meets(env.against(each)) for each in (opponent, "random", str(folder))] == [6, 0, 6]
    assert meets._cache_size() == 1
    with pytest.raises(InputError, match="made without"):
        make("pong").against(opponent)
    with pytest.raises(InputError, match="two opponents"):
        make("pong", opponent=[opponent, opponent])


def test_an_opponent_has_one_spelling(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("mine", "weak"):
        (tmp_path / name).mkdir()
    assert read_pool("Alpha_Pong", "opponent") == "ALPHA_PONG"
    assert read_pool("weak", "opponent") == "WEAK"
    for text, name in [("mine", "mine"), ("./weak/", "weak"), (f"{tmp_path}/gone", "gone")]:
        assert read_pool(text, "opponent") == str(tmp_path.resolve() / name)


def test_a_run_by_import_path_is_an_opponent_in_a_game_of_that_path(folder, tmp_path):
    path = "jaxmarl_envs.pong:make_pong"
    by_path = copy_with(folder, tmp_path / "path", env=path)
    for opponent in (folder, by_path):
        (met,) = MappoConfig(env=path, opponent=str(opponent)).task.env.setup.custom_opponents
        assert (met.name, met.view.stack) == (str(opponent), 6)
    with pytest.raises(InputError, match="Name a run with --env pong"):
        load_opponent(by_path)


def test_bad_opponents_are_refused(folder, tmp_path):
    for opponent, message in [
        ("strog", "Did you mean STRONG"),
        ("", "Choose from: RANDOM"),
        (tmp_path / "gone", "not a run folder"),
        (ROOT / "tests/released/format-1/dial", "is a dial run on switch"),
        (copy_with(folder, tmp_path / "own", env="module:factory"), "Name a run with --env pong"),
        (copy_with(folder, tmp_path / "wider", width=9), "does not fit"),
    ]:
        with pytest.raises(InputError, match=message):
            load_opponent(opponent)


@slow
@pytest.mark.parametrize("engine", ["host", "device"])
def test_a_run_trains_and_replays_against_another(folder, tmp_path, engine):
    out = train_tiny(tmp_path / "run", engine=engine, opponent=str(folder))
    assert main(["replay", str(out), "--out", str(tmp_path / "game.gif")]) == 0
    with Image.open(tmp_path / "game.gif") as gif:
        assert gif.size == (160, 210)
        assert gif.n_frames >= 21 * 19


@pytest.mark.learning
@pytest.mark.parametrize("config", [MappoConfig, HtsConfig])
def test_the_default_run_beats_the_rule(tmp_path, config):
    trained = train(config(env="pong", final_episodes=200, out=tmp_path), quiet=True)
    assert trained.summary["final"]["win_rate"][0] >= 0.6
