import copy
import pickle
import sys

import numpy as np
import pytest
from gymnasium.utils import env_checker

from jaxmarl_envs import InputError, make
from jaxmarl_envs.export import to_gymnasium, to_pettingzoo
from tests.envs.toy import EVERY_ACTION, EVERY_OBSERVATION, Toy

# Advice about unbounded observations and about games that Gymnasium did not make itself.
pytestmark = pytest.mark.filterwarnings("ignore:.*(infinity|not having a spec)")

GAMES = {
    "switch": lambda: make("switch"),
    "digits": lambda: make("digits"),
    "doudizhu": lambda: make("doudizhu"),
    "spread": lambda: make("mpe/simple_spread"),
    "reference": lambda: make("mpe/simple_reference", variant="paper"),
    "speaker_listener": lambda: make("mpe/simple_speaker_listener", continuous_actions=True),
    "toy": lambda: Toy(observation_space=EVERY_OBSERVATION, action_space=EVERY_ACTION[2]),
}


@pytest.mark.parametrize("name", GAMES)
def test_gymnasium_accepts_it(name):
    env = GAMES[name]()
    env_checker.check_env(to_gymnasium(env, "rgb_array" if hasattr(env, "render") else None))


@pytest.mark.parametrize("name", GAMES)
def test_pettingzoo_accepts_it(name):
    checks = pytest.importorskip("pettingzoo.test")
    env = to_pettingzoo(GAMES[name]())
    checks.parallel_api_test(env, num_cycles=200)
    assert env.state() in env.state_space
    obs, _ = env.reset()
    assert all(obs[agent] in env.observation_space(agent) for agent in env.agents)


def test_pettingzoo_finds_it_repeatable():
    checks = pytest.importorskip("pettingzoo.test")
    checks.parallel_seed_test(lambda: to_pettingzoo(make("mpe/simple_spread")))


def pickled(game):
    return pickle.loads(pickle.dumps(game))


@pytest.mark.parametrize("duplicate", [pickled, copy.deepcopy])
@pytest.mark.parametrize("export", [to_gymnasium, to_pettingzoo])
def test_copies_play_their_own_episodes_until_they_are_seeded(export, duplicate):
    pytest.importorskip("pettingzoo")
    game = export(make("mpe/simple_spread"))

    def distinct_starts(**seed):
        return len({str(duplicate(game).reset(**seed)[0]) for _ in range(2)})

    assert distinct_starts() == 2
    game.reset()
    assert distinct_starts() == 2
    assert distinct_starts(seed=3) == 1
    game.reset(seed=3)
    twin = duplicate(game)
    np.testing.assert_equal(twin.reset(), game.reset())


def test_copies_and_agents_sample_their_own_actions():
    pytest.importorskip("pettingzoo")
    env = make("mpe/simple_spread", continuous_actions=True)
    team, parallel = to_gymnasium(env), to_pettingzoo(env)
    spaces = [team.action_space, copy.deepcopy(team).action_space, to_gymnasium(env).action_space]
    assert len({space.sample().tobytes() for space in spaces}) == 3
    assert len({space.sample().tobytes() for space in parallel.action_spaces.values()}) == 3


def test_each_agent_gets_its_own_reward_and_the_team_their_mean():
    pytest.importorskip("pettingzoo")
    team, parallel = to_gymnasium(Toy()), to_pettingzoo(Toy())
    team.reset()
    parallel.reset()
    for time in (1, 2, 3):
        assert team.step([1, 2])[1:4] == (1.5, time == 3, False)
        _, rewards, terminations, _, infos = parallel.step({"agent_1": 2, "agent_0": 1})
        assert rewards == {"agent_0": 1, "agent_1": 2}
        assert terminations["agent_1"] == (time == 3)
        assert infos["agent_1"]["alive"] == (time < 2)
    assert not parallel.agents
    with pytest.raises(InputError, match="over"):
        parallel.step({})
    parallel.reset()
    with pytest.raises(InputError, match="an action for each"):
        parallel.step({"agent_0": 1})


@pytest.mark.parametrize(("name", "fps"), [("pong", 50), ("mpe/simple_spread", 10)])
def test_videos_run_at_the_games_own_speed(name, fps):
    assert to_gymnasium(make(name)).metadata["render_fps"] == fps


def test_misuse_is_explained():
    env = to_gymnasium(Toy())
    with pytest.raises(InputError, match="Call reset first"):
        env.step([0, 0])
    env.reset()
    for action in ([0], [0, 3], [0, -1], [0, 0.5], [0, np.nan], [0, [1]], "left"):
        with pytest.raises(InputError, match=r"needs an action in Discrete\(3\)"):
            env.step(action)
    with pytest.raises(InputError, match="render_mode"):
        to_gymnasium(Toy(), "rgb_array")
    with pytest.raises(InputError, match="in a Pool"):
        to_gymnasium(make("gymnasium/CartPole-v1"))


def test_missing_pettingzoo_comes_with_the_way_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pettingzoo", None)
    monkeypatch.delitem(sys.modules, "jaxmarl_envs.export.parallel", raising=False)
    with pytest.raises(InputError, match="pip install pettingzoo"):
        to_pettingzoo(Toy())
