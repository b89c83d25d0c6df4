"""Atari and one-player football, against envpool stepped directly."""

import numpy as np
import psutil
import pytest

from jaxmarl_envs import InputError, Pool, make
from jaxmarl_envs.host.football.scenarios import SCENARIOS
from tests.envs.host.playing import assert_same, play, run_and_shoot

envpool = pytest.importorskip("envpool")

CLOSE = "academy_empty_goal_close"
STICKY_PONG = {"sticky_actions": 0.25, "max_steps": 25}


def assert_equals_envpool(played, actions, task, **options):
    """Each game alone, and restarted as envpool does it: by the step after the last."""
    for game, seed in enumerate(played.first_seeds.astype(np.int32).tolist()):
        theirs = envpool.make_gymnasium(task, num_envs=1, seed=seed, **options)
        assert_same(played.first.obs[game], theirs.reset()[0])
        for t, action in enumerate(actions[:, game]):
            obs, reward, terminated, truncated, _ = theirs.step(action)
            ours = played.outcome
            assert_same((ours.obs[t, game], ours.reward[t, game]), (obs, reward))
            assert (ours.terminated[t, game], ours.truncated[t, game]) == (terminated, truncated)
            if terminated or truncated:
                obs = theirs.step(action)[0]
            assert_same(played.upcoming.obs[t, game], obs)


@pytest.fixture(scope="module")
def pong():
    with Pool(make("atari/Pong", **STICKY_PONG), 2, will_render=True) as pool:
        yield pool


def test_pong_equals_envpool_across_its_time_limit(pong):
    actions = np.random.default_rng(0).integers(6, size=(60, 2, 1))
    played = play(pong, actions)
    assert played.first.obs.shape == (2, 1, 4, 84, 84)
    assert np.argwhere(played.outcome.truncated[:, 0]).ravel().tolist() == [24, 49]
    assert_equals_envpool(
        played, actions, "Pong-v5", repeat_action_probability=0.25, max_episode_steps=25
    )
    assert pong.render(1).shape == (210, 160, 3)


def test_a_games_stream_comes_of_its_own_seed_alone(pong):
    """envpool's own seeding would give the second game of seed 0 to the first of seed 1."""
    actions = np.random.default_rng(0).integers(6, size=(20, 1, 1)).repeat(2, axis=1)
    zero, one, zero_again = (play(pong, actions, seed).outcome.obs for seed in (0, 1, 0))
    assert len({frames[:, game].tobytes() for frames in (zero, one) for game in (0, 1)}) == 4
    assert_same(zero, zero_again)


def test_football_equals_envpool_across_goals():
    actions = run_and_shoot(60, 2)
    game = make(f"football/{CLOSE}")
    assert game.engine == "envpool"
    with Pool(game, 2, will_render=True) as pool:
        played = play(pool, actions)
        frame = pool.render(1)
    assert (played.outcome.terminated.sum(axis=0) >= 2).all()
    assert played.outcome.reward.sum() >= 2
    assert_equals_envpool(played, actions, f"gfootball/{CLOSE}-v1")
    row, column = np.argwhere(played.upcoming.obs[-1, 1, 0, ..., 2])[0]
    assert frame[6 * row + 3, 6 * column + 3].tolist() == [255, 255, 255]  # the ball


@pytest.mark.slow
@pytest.mark.parametrize("name", ["atari/Pong", f"football/{CLOSE}"])
def test_the_number_of_workers_changes_nothing(name):
    game = make(name, **(STICKY_PONG if "Pong" in name else {"stacked": True}))
    actions = run_and_shoot(60, 3) % game.action_space.n
    with Pool(game, 3, workers=1) as one, Pool(game, 3, workers=3) as three:
        assert_same(play(one, actions), play(three, actions))


@pytest.mark.slow
def test_a_lost_game_of_breakout_is_terminated_and_paid_in_full():
    actions = np.random.default_rng(0).integers(4, size=(500, 2, 1))
    with Pool(make("atari/Breakout"), 2) as pool:
        played = play(pool, actions)
    assert played.outcome.terminated.any(axis=0).all()
    assert played.outcome.reward.any()
    assert_equals_envpool(played, actions, "Breakout-v5")


@pytest.mark.slow
@pytest.mark.slow
def test_football_takes_no_more_memory_for_being_reset():
    def mebibytes():
        return sum(child.memory_info().rss for child in psutil.Process().children()) >> 20

    actions = run_and_shoot(10, 2)
    with Pool(make(f"football/{CLOSE}"), 2) as pool:
        first, before = play(pool, actions), mebibytes()
        for _ in range(2):
            assert_same(play(pool, actions).outcome, first.outcome)
        assert mebibytes() - before < 60  # where envpool alone would keep 4 games of 44 MB


@pytest.mark.slow
def test_football_out_of_time_is_truncated():
    game = make("football/1_vs_1_easy")
    actions = np.zeros((game.max_steps + 2, 1, 1), int)
    with Pool(game, 1) as pool:
        played = play(pool, actions)
    assert np.flatnonzero(played.outcome.truncated).tolist() == [game.max_steps - 1]
    assert_equals_envpool(played, actions, "gfootball/1_vs_1_easy-v1")


def test_the_scenarios_and_their_lengths_are_envpools():
    tasks = [task for task in envpool.list_all_envs() if task.startswith("gfootball/")]
    theirs = {task: envpool.make_spec(task).config.max_episode_steps for task in tasks}
    assert theirs == {f"gfootball/{name}-v1": s.duration for name, s in SCENARIOS.items()}


@pytest.mark.parametrize(
    ("scenario", "steps_left", "goals", "terminated", "won"),
    [
        (CLOSE, 7, [0, 0], True, False),
        (CLOSE, 0, [0, 0], False, False),
        (CLOSE, 0, [1, 0], True, True),
        ("11_vs_11_stochastic", 0, [2, 1], False, True),
        ("11_vs_11_stochastic", 0, [1, 1], False, False),
    ],
)
def test_only_the_clock_truncates_football(scenario, steps_left, goals, terminated, won):
    report = SCENARIOS[scenario].report(None, 0.0, True, steps_left, goals)
    assert (report.terminated, report.truncated) == (terminated, not terminated)
    assert report.scores == {"win_rate": won}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sticky_actions": 1}, "below 1"),
        ({"sticky_actions": True}, "below 1"),
        ({"frame_skip": 0}, "at least 1"),
        ({"max_steps": 2**31}, "at most"),
        ({"all_actions": "yes"}, "true or false"),
        ({"frameskip": 2}, "Did you mean frame_skip"),
    ],
)
def test_bad_atari_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        make("atari/Pong", **options)


@pytest.mark.slow
def test_clipped_rewards_and_lost_lives_are_for_training_alone():
    game = make("atari/SpaceInvaders", clip_rewards=True, episodic_life=True)
    actions = np.random.default_rng(0).integers(6, size=(330, 1, 1))
    with Pool(game, 1) as training, Pool(game.for_evaluation(), 1) as test:
        trained, tested = play(training, actions), play(test, actions)
    assert (trained.outcome.reward.max(), trained.outcome.terminated.any()) == (1, True)
    assert (tested.outcome.reward.max() >= 5, tested.outcome.done.any()) == (True, False)
    assert_equals_envpool(
        trained, actions, "SpaceInvaders-v5", reward_clip=True, episodic_life=True
    )
