"""The device's game, and the host's in real workers."""

import sys

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_envs import HostBatch, InputError, Pool, VmapBatch, check_env, make
from jaxmarl_envs.pong import OPPONENTS
from tests.processes import run

slow = pytest.mark.slow
N_GAMES = 12


def play(batch, n_agents, steps):
    """Every step of random play, [T, B, ...], with images as checksums to save memory."""

    def shrink(x):
        if x.dtype != jnp.uint8:
            return x
        pixels = x.reshape(len(x), -1).astype(jnp.uint32)
        return (pixels * (2 * jnp.arange(pixels.shape[1], dtype=jnp.uint32) + 1)).sum(axis=1)

    def advance(state, inputs):
        state, step = batch.step(state, *inputs)
        return state, jax.tree.map(shrink, step)

    def play_all(action, keys):
        state, first = batch.reset(keys[0])
        return first, jax.lax.scan(advance, state, (action, keys[1:]))[1]

    action = np.random.default_rng(0).integers(0, 3, (steps, N_GAMES, n_agents), np.int32)
    keys = jax.random.split(jax.random.key(0), (steps + 1, N_GAMES))
    return jax.device_get(jax.jit(play_all)(action, keys))


def play_alike(options, workers, steps):
    """The outcomes, [T, B, ...], once both engines have agreed on every step."""
    env = make("pong", **options)
    on_device = play(VmapBatch(env), env.n_agents, steps)
    with Pool(make("pong", engine="host", **options), N_GAMES, workers) as pool:
        on_host = play(HostBatch(pool), env.n_agents, steps)
    chex.assert_trees_all_equal(on_host, on_device, strict=True)
    return on_host[1].outcome


@pytest.mark.parametrize(
    ("options", "workers"),
    [
        ({"opponent": OPPONENTS}, 2),
        pytest.param({"n_agents": 2}, 1, marks=slow),
        pytest.param({"n_agents": 2, "opponent": "strong", "stack": 1}, 3, marks=slow),
    ],
    ids=str,
)
def test_host_and_device_give_the_same_trajectories(options, workers):
    outcome = play_alike(options, workers, steps=1200)
    assert outcome.terminated[:-50].any(axis=0).sum() >= N_GAMES / 2


@slow
@pytest.mark.parametrize(
    "options", [{"n_agents": 2, "observation": "grey"}, {"observation": "rgb", "stack": 2}], ids=str
)
def test_host_and_device_show_the_same_frames(options):
    assert play_alike(options, workers=2, steps=30).reward.any()


def test_self_play_is_zero_sum():
    with Pool(make("pong", engine="host", n_agents=2), 8, will_render=True) as pool:
        assert pool.reset(range(8)).alive.all()
        actions = np.random.default_rng(0).integers(0, 3, (50, 8, 2))
        reward = np.array([pool.step(action, range(8)).outcome.reward for action in actions])
        assert pool.render(0).shape == (210, 160, 3)
    assert set(reward[..., 0].flat) == {-1, 0, 1}
    assert not reward.sum(axis=-1).any()


@pytest.mark.parametrize(
    "options",
    [
        {},
        pytest.param({"n_agents": 2, "observation": "grey"}, marks=slow),
        pytest.param({"n_agents": 2, "opponent": "ALPHA_PONG"}, marks=slow),
    ],
    ids=str,
)
def test_it_conforms(options):
    check_env(make("pong", **options), episodes=2)


def test_with_an_opponent_the_second_agent_is_padding():
    alone, padded = (make("pong", engine="host", n_agents=n, opponent="weak") for n in (1, 2))
    seeds, earned = np.arange(8), np.zeros(8)
    with Pool(alone, 8) as one, Pool(padded, 8) as two:
        one.reset(seeds)
        assert two.reset(seeds).alive.tolist() == [[True, False]] * 8
        for action in np.random.default_rng(0).integers(0, 3, (80, 8, 2)):
            single, double = one.step(action[:, :1], seeds)[0], two.step(action, seeds)[0]
            np.testing.assert_array_equal(double.obs[:, :1], single.obs)
            np.testing.assert_array_equal(double.reward, single.reward.repeat(2, axis=1))
            earned += single.reward[:, 0]
    assert earned.any()


def test_the_device_changes_opponent_between_episodes_without_compiling():
    @jax.jit
    @chex.assert_max_traces(1)
    def advance(env, state, keys):
        return VmapBatch(env).step(state, jnp.ones((4, 1), int), keys)[0]

    env, keys = make("pong", opponent="RANDOM"), jax.random.split(jax.random.key(0), 4)
    state = jax.jit(VmapBatch(env).reset)(keys)[0]
    for game, name in enumerate(("STRONG", "weak", "RULE_BASED")):
        ending = state._replace(
            rounds=state.rounds.at[game].set(20), frames=state.frames.at[game].set(9999)
        )
        state = advance(env.against(name), ending, keys)
    assert [OPPONENTS[place] for place in state.opponent] == [
        "STRONG",
        "WEAK",
        "RULE_BASED",
        "RANDOM",
    ]
    assert advance._cache_size() == 1


def test_the_host_changes_opponent_between_episodes():
    def ten_steps(pool):
        return [pool.step(np.ones((4, 1), int), range(4)).outcome.obs for _ in range(10)]

    def play_from_the_start(pool):
        pool.reset(range(4))
        return ten_steps(pool)

    with Pool(make("pong", engine="host", opponent="STRONG"), 4) as pool:
        strong = play_from_the_start(pool)
    with Pool(make("pong", engine="host", opponent="RANDOM"), 4, workers=2) as pool:
        random = play_from_the_start(pool)
        pool.reset(range(4))
        pool.call("against", "strong")
        np.testing.assert_array_equal(ten_steps(pool), random)
        np.testing.assert_array_equal(play_from_the_start(pool), strong)
        with pytest.raises(InputError, match="Did you mean MEDIUM"):
            pool.call("against", "medum")
    assert not np.array_equal(random, strong)


def test_each_episode_meets_one_of_several_opponents():
    game = make("pong", engine="host", opponent=["weak", "RANDOM", "ALPHA_PONG"])
    met = game.setup.start(np, np.arange(3000, dtype=np.uint32), game.selected).opponent
    np.testing.assert_allclose(np.bincount(met), [1000, 0, 1000, 0, 0, 1000], rtol=0.1)


def test_the_host_needs_no_jax():
    script = """
import sys, numpy as np
from jaxmarl_envs.host.game import Placement
from jaxmarl_envs.pong import make_pong
game = make_pong(engine="host", opponent="STRONG", observation="grey")
engine = game.make_engine(Placement(range(1), None, False, False))
engine.step(np.arange(1), np.ones((1, 1), np.int32))
print("jax" in sys.modules)
"""
    result = run(sys.executable, "-c", script)
    assert result.stdout.strip() == "False", result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"opponent": "alphapong"}, "Did you mean ALPHA_PONG"),
        ({"opponent": ["WEAK", "strog"]}, "Did you mean STRONG"),
        ({"opponent": []}, "must be one of RANDOM"),
        ({"opponent": 3}, "must be one of RANDOM"),
        ({"observation": "gray"}, "Did you mean grey"),
        ({"engine": "hots"}, "Did you mean host"),
        ({"n_agents": 3}, "1 or 2"),
        ({"stack": 0}, "at least 1"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        make("pong", **options)


def test_self_play_has_no_opponent_to_change():
    with pytest.raises(InputError, match="self-play"):
        make("pong", n_agents=2).against("WEAK")
