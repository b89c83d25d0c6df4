"""Gymnasium's and PettingZoo's environments, against the same ones stepped directly."""

import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from jaxmarl_envs import InputError, Pool, make
from tests.envs.host.playing import assert_same, play

# Agents leave one by one. The last is cut short by the clock, unless it gives up.
RELAY = """
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary

class parallel_env:
    possible_agents = ["first", "second", "last"]

    def __init__(self, mask_in):
        self.mask_in = mask_in

    def observation_space(self, agent):
        time = Box(0, 9, (1,), np.float64)
        masked = Dict(observation=time, action_mask=MultiBinary(3))
        return masked if self.mask_in == "obs" else time

    def action_space(self, agent):
        return Discrete(3, start=10)

    def reset(self, seed):
        self.agents, self.time = list(self.possible_agents), 0
        return self.show()

    def step(self, actions):
        assert list(actions) == self.agents
        self.time += 1
        out = {a: a == self.agents[0] != "last" or actions[a] == 12 for a in actions}
        cut = dict.fromkeys(actions, self.time == 3)
        obs, infos = self.show()
        self.agents = [a for a in actions if not (out[a] or cut[a])]
        return obs, actions, out, cut, infos

    def show(self):
        time, mask = np.array([self.time]), {"action_mask": np.array([1, 0, self.time == 2])}
        obs, info = ({"observation": time} | mask, {}) if self.mask_in == "obs" else (time, mask)
        return dict.fromkeys(self.agents, obs), dict.fromkeys(self.agents, info)

    def close(self):
        pass
"""
REGISTERS = """
import gymnasium
gymnasium.register("Mine-v0", "gymnasium.envs.toy_text:CliffWalkingEnv")
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    yield tmp_path
    sys.modules.pop("mine", None)
    gymnasium.registry.pop("Mine-v0", None)


def random_actions(game, steps, games):
    game.action_space.seed(0)
    samples = [game.action_space.sample() for _ in range(steps * games * game.n_agents)]
    return np.reshape(samples, (steps, games, game.n_agents, *game.action_space.shape))


def flat(obs):
    return np.hstack(obs).astype(np.float32)


@pytest.mark.parametrize(
    ("name", "limit", "endings"),
    [
        ("CartPole-v1", 15, {"terminated", "truncated"}),
        ("Pendulum-v1", 15, {"truncated"}),
        pytest.param("Blackjack-v1", None, {"terminated"}, marks=pytest.mark.slow),
        pytest.param("Hopper-v5", 20, {"terminated", "truncated"}, marks=pytest.mark.slow),
    ],
)
def test_gymnasium_equals_direct_steps(name, limit, endings):
    if name == "Hopper-v5":
        pytest.importorskip("mujoco")
    game = make(f"gymnasium/{name}", max_steps=limit)
    actions = random_actions(game, 60, 3)
    with Pool(game, 3) as pool:
        played = play(pool, actions)
    ours = played.outcome
    assert {end for end in ("terminated", "truncated") if getattr(ours, end).any()} == endings

    def seen(step, *index):
        parts = step.obs.values() if isinstance(step.obs, dict) else [step.obs]
        return flat([part[(*index, 0)] for part in parts])

    for n, seed in enumerate(played.first_seeds.tolist()):
        env = gymnasium.make(name, max_episode_steps=limit)
        assert_same(seen(played.first, n), flat(env.reset(seed=seed)[0]))
        for t, action in enumerate(actions[:, n, 0]):
            obs, reward, terminated, truncated, _ = env.step(action)
            assert_same((seen(ours, t, n), ours.reward[t, n]), (flat(obs), np.float32(reward)))
            assert (ours.terminated[t, n], ours.done[t, n]) == (terminated, terminated or truncated)
            if terminated or truncated:
                obs, _ = env.reset(seed=int(played.restart_seeds[t, n]))
            assert_same(seen(played.upcoming, t, n), flat(obs))


def test_a_module_in_the_current_folder_registers_a_game(folder):
    (folder / "mine.py").write_text(REGISTERS)
    game = make("gymnasium/mine:Mine-v0")
    assert (game.observation_space, game.max_steps) == (Discrete(48), 10_000)
    with Pool(game, 1) as pool:
        assert pool.reset([0]).obs.tolist() == [[36]]


def test_a_class_that_only_this_process_knows_is_played(folder):
    class Mine(gymnasium.Env):
        observation_space, action_space = Discrete(9, start=-4), Discrete(3, start=-1)

        def reset(self, seed=None, options=None):
            return 0, {}

        def step(self, action):
            return action, action, False, False, {}

    gymnasium.register("Mine-v0", Mine)
    with Pool(make("gymnasium/Mine-v0"), 1, will_render=True) as pool:
        pool.reset([0])
        outcome = pool.step([[0]], [0]).outcome
        assert (outcome.obs.item(), outcome.reward.item()) == (3, -1)
        with pytest.raises(InputError, match="draws no frames"):
            pool.render(0)
    with pytest.raises(InputError, match="cannot open a window"):
        make("gymnasium/Mine-v0", render=True)


@pytest.mark.parametrize("continuous", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_unequal_pettingzoo_agents_equal_direct_steps(continuous):
    module = pytest.importorskip("mpe2.simple_speaker_listener_v4")
    options = {"max_cycles": 7, "continuous_actions": continuous}
    game = make("pettingzoo/mpe2.simple_speaker_listener_v4", **options)
    assert game.max_steps == 7
    assert game.action_space == (Box(0, 1, (5,)) if continuous else Discrete(5))
    actions = random_actions(game, 16, 2) % 3
    with Pool(game, 2, will_render=True) as pool:
        played = play(pool, actions)
        assert pool.render(0).shape == (700, 700, 3)
    assert played.first.action_mask[0].sum(axis=1).tolist() == [3, 5]
    assert np.flatnonzero(played.outcome.truncated[:, 0]).tolist() == [6, 13]
    assert not played.outcome.terminated.any()

    def assert_shows(step, index, obs):
        padded = np.stack([np.pad(obs["speaker_0"], (0, 8)), obs["listener_0"]])
        assert_same((step.obs[index], step.global_state[index]), (padded, env.state()))

    for n, seed in enumerate(played.first_seeds.tolist()):
        env = module.parallel_env(**options)
        assert_shows(played.first, n, env.reset(seed=seed)[0])
        for t, (word, move) in enumerate(actions[:, n]):
            action = {"speaker_0": word[:3] if continuous else word, "listener_0": move}
            obs, rewards, *_ = env.step(action)
            assert_shows(played.outcome, (t, n), obs)
            assert_same(played.outcome.reward[t, n], np.float32(list(rewards.values())))
            if not env.agents:
                obs, _ = env.reset(seed=int(played.restart_seeds[t, n]))
            assert_shows(played.upcoming, (t, n), obs)


@pytest.mark.parametrize("mask_in", ["obs", "info"])
def test_agents_leave_and_masks_are_read(folder, mask_in):
    (folder / "mine.py").write_text(RELAY)
    game = make("pettingzoo/mine", mask_in=mask_in)
    assert (game.observation_space.shape, game.state_space) == ((1,), None)
    actions = np.zeros((3, 2, 3), int)
    actions[2, 1, 2] = 2  # the last agent of the second game gives up
    with Pool(game, 2) as pool:
        pool.reset([0, 0])
        steps = [pool.step(action, [0, 0]).outcome for action in actions]
    assert [step.alive[0].tolist() for step in steps] == [[0, 1, 1], [0, 0, 1], [0, 0, 1]]
    assert [step.reward[1].tolist() for step in steps] == [[10, 10, 10], [0, 10, 10], [0, 0, 12]]
    assert [step.action_mask[0, 2].tolist() for step in steps] == [[1, 0, 0], [1, 0, 1], [1, 0, 0]]
    assert steps[2].obs[0].ravel().tolist() == [0, 0, 3]
    assert (steps[2].truncated.tolist(), steps[2].terminated.tolist()) == ([1, 0], [0, 1])


@pytest.mark.slow
def test_rock_paper_scissors_has_no_state_and_pays_the_winner():
    with Pool(make("pettingzoo/classic.rps_v2", max_cycles=1), 1) as pool:
        pool.reset([0])
        outcome = pool.step([[0, 1]], [0]).outcome
    assert (outcome.reward.tolist(), outcome.done.tolist()) == ([[-1, 1]], [True])


@pytest.mark.skipif(sys.platform != "linux", reason="only there does DISPLAY tell")
def test_a_window_needs_a_display(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    with pytest.raises(InputError, match="there is no display"):
        Pool(make("gymnasium/CartPole-v1", render=True), 1, may_show=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gravity": 3}, "Making gymnasium/CartPole-v1 failed with TypeError.*gravity"),
        ({"render_mode": "human"}, "Leave out render_mode"),
        ({"max_steps": 0}, "at least 1"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        make("gymnasium/CartPole-v1", **options)


@pytest.mark.slow
def test_multi_agent_mujoco_is_one_team_and_plays_as_the_whole_robot(folder):
    pytest.importorskip("gymnasium_robotics")
    name = "pettingzoo/gymnasium_robotics.mamujoco_v1"
    game = make(name, scenario="HalfCheetah", agent_conf="2x3")
    assert (game.n_agents, game.max_steps, game.sides) == (2, 1000, (0, 0))
    actions, robot = random_actions(game, 20, 1), gymnasium.make("HalfCheetah-v5")
    with Pool(game, 1) as pool:
        played = play(pool, actions)
    robot.reset(seed=int(played.first_seeds[0]))
    for t, action in enumerate(actions):
        state, reward, *_ = robot.step(action.ravel())
        assert_same(played.outcome.global_state[t, 0], np.float32(state))
        np.testing.assert_allclose(played.outcome.reward[t, 0], [reward] * 2, atol=1e-6)
    longer = make(name, scenario="HalfCheetah", agent_conf="2x3", max_steps=1500)
    assert longer.build().single_agent_env.spec.max_episode_steps == 1500
