"""Football on gfootball, against that package stepped directly in its own Python."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

from jaxmarl_envs import InputError, Pool, make
from jaxmarl_envs.host.football.interpreter import VARIABLE, find_interpreter
from jaxmarl_envs.host.football.scenarios import SCENARIOS
from tests.envs.host.playing import assert_same, play, run_and_shoot

PYTHON = find_interpreter()
pytestmark = [
    pytest.mark.skipif(
        PYTHON is None and not os.environ.get("CI_REQUIRES_FOOTBALL"),
        reason="gfootball is not built; run scripts/build_gfootball.sh",
    ),
]
CLOSE = "academy_empty_goal_close"

# A new environment for each episode, so nothing can carry over.
DIRECTLY = """
from gfootball.env import create_environment
scenario, options, actions, first_seed, restart_seeds = given

def start(seed):
    settings = {"game_engine_random_seed": seed, "episode_number": seed // 2 % 2 + 1}
    env = create_environment(scenario, other_config_options=settings, **options)
    return env, env.reset()

env, first = start(first_seed)
steps = []
for action, seed in zip(actions, restart_seeds):
    obs, reward, done, _ = env.step(action)
    upcoming = obs
    if done:
        env.close()
        env, upcoming = start(seed)
    steps.append((obs, reward, done, upcoming))
result = first, *map(np.array, zip(*steps))
"""


def in_gfootballs_python(code, given):
    program = f"""
import pickle, sys
import numpy as np
given = pickle.load(sys.stdin.buffer)
{code}
pickle.dump(result, sys.stdout.buffer)
"""
    done = subprocess.run([PYTHON, "-c", program], input=pickle.dumps(given), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return pickle.loads(done.stdout)


def assert_equals_gfootball(played, actions, scenario, **options):
    for game, seed in enumerate(played.first_seeds.tolist()):
        given = actions[:, game].tolist(), seed, played.restart_seeds[:, game].tolist()
        theirs = in_gfootballs_python(DIRECTLY, (scenario, options, *given))
        outcome = played.outcome
        ours = (outcome.obs, outcome.reward, outcome.done, played.upcoming.obs)
        ours = played.first.obs[game], *(x[:, game] for x in ours)
        assert_same([x.squeeze() for x in ours], list(theirs))


def test_one_player_with_stacked_minimaps_equals_gfootball(capfd):
    actions = run_and_shoot(50, 1)
    with Pool(make(f"football/{CLOSE}", engine="gfootball", stacked=True), 1) as pool:
        played = play(pool, actions)
    assert capfd.readouterr() == ("", "")
    assert (played.outcome.terminated.sum(axis=0) >= 2).all()
    assert_equals_gfootball(played, actions, CLOSE, stacked=True)


def test_both_sides_with_checkpoints_equal_gfootball():
    scenario, actions = "academy_3_vs_1_with_keeper", run_and_shoot(70, 1, agents=4)
    game = make(f"football/{scenario}", players=3, right_players=1, rewards="checkpoints")
    with Pool(game, 1, will_render=True) as pool:
        played = play(pool, actions)
        assert pool.render(0).shape == (432, 576, 3)
    assert played.first.obs.shape == (1, 4, 115)
    assert played.outcome.done.any()
    assert (played.outcome.reward % 1).any()
    assert_equals_gfootball(
        played,
        actions,
        scenario,
        representation="simple115v2",
        rewards="scoring,checkpoints",
        number_of_left_players_agent_controls=3,
        number_of_right_players_agent_controls=1,
    )


def test_the_engines_agree_given_envpools_engine_seed():
    envpool = pytest.importorskip("envpool")
    theirs = envpool.make_gymnasium(f"gfootball/{CLOSE}-v1", num_envs=1, seed=3)
    actions, parities = iter(run_and_shoot(1000, 1)), set()
    with Pool(make(f"football/{CLOSE}", engine="gfootball"), 1) as pool:
        for _ in range(5):
            obs, info = theirs.reset()
            parities.add(info["engine_seed"][0] % 2)
            assert_same(pool.reset(info["engine_seed"]).obs[0], obs)
            terminated = False
            while not terminated:
                action = next(actions)
                obs, reward, terminated, _, info = theirs.step(action[0])
                ours = pool.step(action, [0]).outcome
                assert_same((ours.obs[0], ours.reward[0], ours.done), (obs, reward, terminated))
            assert pool.scores["win_rate"] == info["score"][0, 0]
    assert parities == {0, 1}  # which decides the team that the engine moves first


@pytest.mark.slow
def test_episodes_differ_by_their_seeds_and_not_by_their_workers():
    game = make(f"football/{CLOSE}", observation="simple115v2", stacked=True)
    actions = run_and_shoot(50, 1).repeat(3, axis=1)
    with Pool(game, 3, workers=1) as one, Pool(game, 3, workers=3) as three:
        zero, other = play(one, actions, seed=0), play(one, actions, seed=1)
        assert_same(zero, play(three, actions, seed=0))
    assert len({p.outcome.obs[:, n].tobytes() for p in (zero, other) for n in range(3)}) == 6


@pytest.mark.slow
def test_a_match_is_truncated_by_its_clock_and_leaves_nothing_to_the_next():
    game = make("football/1_vs_1_easy", observation="simple115v2")
    actions = np.random.default_rng(0).integers(19, size=(game.max_steps + 60, 1, 1))
    with Pool(game, 1) as pool:
        played = play(pool, actions)
    assert np.flatnonzero(played.outcome.truncated).tolist() == [game.max_steps - 1]
    assert not played.outcome.terminated.any()
    assert_equals_gfootball(played, actions, "1_vs_1_easy", representation="simple115v2")


@pytest.mark.slow
@pytest.mark.parametrize("name", SCENARIOS)
def test_every_scenario_plays_with_all_its_players(name):
    scenario = SCENARIOS[name]
    game = make(f"football/{name}", players=scenario.left, right_players=scenario.right)
    with Pool(game, 1) as pool:
        pool.reset([0])
        obs = pool.step(np.full((1, game.n_agents), 5), [0]).outcome.obs[0]
    controlled = obs[:, 97:108].argmax(axis=1)
    assert len(set(controlled[: scenario.left])) == scenario.left
    assert len(set(controlled[scenario.left :])) == scenario.right


def test_the_table_of_scenarios_is_gfootballs():
    code = """
from gfootball.env import config, scenario_builder
names = [name for name in scenario_builder.all_scenarios() if "test" not in name]
result = {}
for name in names:
    c = config.Config({"level": name}).ScenarioConfig()
    counts = [sum(p.controllable for p in team) for team in (c.left_team, c.right_team)]
    result[name] = (*counts, c.game_duration, c.end_episode_on_score)
"""
    assert in_gfootballs_python(code, None) == SCENARIOS


def play_episodes(game, folder, count):
    """The rewards of each episode's steps."""
    episodes, actions = [[]], iter(run_and_shoot(1000, 1))
    with Pool(game, 1, folder=folder) as pool:
        pool.reset([0])
        while len(episodes) <= count:
            outcome = pool.step(next(actions), [len(episodes)]).outcome
            episodes[-1].append(outcome.reward.item())
            if outcome.done:
                episodes.append([])
        pool.step(next(actions), [0])  # of an episode that is left unfinished
    return episodes[:count]


def test_every_second_episode_is_dumped_and_reloads(tmp_path):
    episodes = play_episodes(make(f"football/{CLOSE}", dump_every=2), tmp_path / "new", 4)
    files = sorted(map(str, (tmp_path / "new").iterdir()))
    code = """
from gfootball.env.script_helpers import ScriptHelpers
result = [[step["reward"] for step in ScriptHelpers().load_dump(file)] for file in given]
"""
    assert in_gfootballs_python(code, files) == episodes[::2]


@pytest.mark.slow
def test_a_recording_of_an_envpool_game_is_one_video(tmp_path):
    (episode,) = play_episodes(make(f"football/{CLOSE}").recording("avi"), tmp_path, 1)
    (file,) = tmp_path.iterdir()
    code = "import cv2; result = cv2.VideoCapture(given).get(cv2.CAP_PROP_FRAME_COUNT)"
    assert file.suffix == ".avi"
    assert in_gfootballs_python(code, str(file)) == len(episode)


@pytest.mark.slow
def test_a_second_run_adds_to_the_recordings_of_the_first(tmp_path):
    for _ in range(2):
        play_episodes(make(f"football/{CLOSE}", dump_every=1, video=True), tmp_path, 1)
    assert sorted(file.suffix for file in tmp_path.iterdir()) == [".avi", ".avi", ".dump", ".dump"]


@pytest.mark.skipif(sys.executable == PYTHON, reason="this Python has gfootball")
def test_a_python_without_gfootball_is_named(monkeypatch):
    monkeypatch.setenv(VARIABLE, sys.executable)
    with pytest.raises(InputError, match=r"cannot import gfootball.*build_gfootball\.sh"):
        Pool(make(f"football/{CLOSE}", engine="gfootball"), 1)
