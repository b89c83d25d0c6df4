"""Football on cuju, against gfootball with the same seeds and actions."""

import importlib.util
from functools import partial

import jax
import numpy as np
import pytest

from jaxmarl_envs import Pool, make
from jaxmarl_envs.host.football.interpreter import find_interpreter
from jaxmarl_envs.host.football.scenarios import SCENARIOS
from tests.envs.host.playing import assert_same, run_and_shoot

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not importlib.util.find_spec("cuju"), reason="cuju is not installed"),
    pytest.mark.skipif(not find_interpreter(), reason="gfootball is not built"),
]
THREE = "academy_3_vs_1_with_keeper"


def assert_close(ours, theirs):
    """The engines round differently, and a long episode can grow that into another course."""
    jax.tree.map(partial(np.testing.assert_allclose, atol=1e-3), ours, theirs)


def compare(scenario, actions, is_active=None, **options):
    """Plays `actions`, [T, B, A], on both engines. Gives each step's `outcome`."""
    n_steps, n_games = actions.shape[:2]
    seeds = np.random.default_rng(0).integers(2**30, size=(n_steps + 1, n_games)) * 4
    seeds += np.arange(n_games) % 4  # which say who kicks off, and which side is moved first
    games = [make(f"football/{scenario}", engine=x, **options) for x in ("cuju", "gfootball")]
    outcomes = []
    with (
        Pool(games[0], n_games, workers=2, will_render=True) as cuju,
        Pool(games[1], n_games, will_render=True) as gfootball,
    ):
        assert_close(cuju.reset(seeds[-1]), gfootball.reset(seeds[-1]))
        for step, action in enumerate(actions):
            for pool in cuju, gfootball:
                pool.advance(action, seeds[step], True if is_active is None else is_active[step])
            assert_close((cuju.read(), cuju.scores), (gfootball.read(), gfootball.scores))
            outcomes.append(cuju.read().outcome)
        assert_same(cuju.render(0), gfootball.render(0))
    return outcomes


@pytest.mark.parametrize(
    ("scenario", "options"),
    [
        ("academy_empty_goal_close", {"players": 2, "rewards": "checkpoints"}),
        (THREE, {"players": 1, "right_players": 1, "observation": "minimap", "stacked": True}),
    ],
)
def test_episodes_are_the_same_even_if_games_sit_steps_out(scenario, options):
    is_active = np.random.default_rng(0).random((15, 4)).repeat(8, axis=0) < 0.7
    outcomes = compare(scenario, run_and_shoot(120, 4, agents=2), is_active, **options)
    assert any(x.terminated.any() for x in outcomes)
    assert any(x.reward.any() for x in outcomes)


def test_mats_reward_is_the_same():
    options = {"players": 1, "right_players": 2, "rewards": "mat"}
    outcomes = compare("academy_run_to_score", run_and_shoot(40, 2, agents=3), **options)
    assert outcomes[-1].reward.all()


def test_a_match_is_the_same_to_its_clock_and_beyond():
    actions = np.random.default_rng(0).integers(19, size=(530, 4, 1))
    outcomes = compare("1_vs_1_easy", actions, observation="simple115v2")
    assert outcomes[SCENARIOS["1_vs_1_easy"].duration].truncated.all()


@pytest.mark.parametrize(
    "name",  # CI takes one in which the seed says who kicks off
    [x if x == "5_vs_5" else pytest.param(x, marks=pytest.mark.learning) for x in SCENARIOS],
)
def test_every_scenario_starts_alike(name):
    players = SCENARIOS[name].left
    actions = np.random.default_rng(0).integers(19, size=(5, 4, players))
    compare(name, actions, players=players, rewards="checkpoints")
