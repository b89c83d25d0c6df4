"""Football's `rewards=mat`. The figures are those of PKU-MARL/Multi-Agent-Transformer."""

import numpy as np
import pytest

from jaxmarl_envs import InputError, Pool, make
from jaxmarl_envs.host.football.interpreter import find_interpreter
from jaxmarl_envs.host.football.mat_reward import mat_reward

QUIET = {"score": [0, 0], "steps_left": 9, "ball": [0, 0, 0], "ball_owned_team": 0}
QUIET |= {"left_team": [[0, 0], [0.3, 0.4], [-0.9, 0]]}
QUIET |= {"left_team_yellow_card": [False] * 3, "right_team_yellow_card": [True, False]}
CLOSE = "football/academy_empty_goal_close"


@pytest.mark.parametrize(
    ("view", "goals", "expected"),
    [
        ({}, 0, 0),
        ({}, -1, -5),
        ({"score": [3, 1], "steps_left": 0}, 1, 15),
        ({"score": [1, 3], "steps_left": 0}, 0, 0),
        ({"ball": [0.7, 0.3, 0]}, 0, 0.003),
        ({"ball": [-0.7, 0.2, 0]}, 0, -0.006),
        ({"ball": [1.01, 0, 0]}, 0, 0),
        ({"ball_owned_team": -1}, 0, -0.003 * 0.5),  # the keeper is nearer, and does not count
        ({"left_team_yellow_card": [False, True, False]}, 0, -1),
    ],
)
def test_each_term(view, goals, expected):
    assert mat_reward(QUIET | view, goals, cards_before=1) == pytest.approx(expected)


def test_it_does_not_go_with_checkpoints():
    with pytest.raises(InputError, match="Choose one of them"):
        make(CLOSE, rewards="mat,checkpoints")


@pytest.mark.skipif(find_interpreter() is None, reason="gfootball is not built")
def test_the_engine_pays_it():
    with Pool(make(CLOSE, rewards="mat"), 1) as pool:
        pool.reset([0])
        rewards = [pool.step([[5 if t < 5 else 12]], [0])[0].reward[0, 0] for t in range(40)]
    assert rewards[3] == pytest.approx(0.006, abs=1e-3)  # the ball is in the penalty area
    assert np.max(rewards) == pytest.approx(5, abs=0.01)
