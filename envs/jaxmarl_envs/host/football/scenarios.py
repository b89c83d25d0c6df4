"""What is known of the scenarios without an engine. Each engine has them all."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxmarl_envs.host.game import Report


class Scenario(NamedTuple):
    left: int  # the players that can be controlled, with the keeper where he can
    right: int
    duration: int = 400  # in steps. The clock starts one step late
    ends_on_goal: bool = True

    def report(
        self, obs: np.ndarray, reward: ArrayLike, done: Any, steps_left: ArrayLike, goals: ArrayLike
    ) -> Report:
        """From an engine's one flag `done`, [...], `steps_left`, [...], and `goals`, [..., 2].

        No observation shows the clock, so running out of time is a truncation, in a match too.
        """
        goals = np.asarray(goals)
        by_rules = (np.asarray(steps_left) > 0) | (self.ends_on_goal & goals.any(axis=-1))
        won = goals[..., 0] > goals[..., 1]
        return Report(obs, reward, done & by_rules, done & ~by_rules, scores={"win_rate": won})


_MATCH = Scenario(11, 11, duration=3000, ends_on_goal=False)

SCENARIOS = {
    "academy_empty_goal_close": Scenario(2, 1),
    "academy_empty_goal": Scenario(2, 1),
    "academy_run_to_score": Scenario(2, 6),
    "academy_run_to_score_with_keeper": Scenario(2, 6),
    "academy_pass_and_shoot_with_keeper": Scenario(3, 2),
    "academy_run_pass_and_shoot_with_keeper": Scenario(3, 2),
    "academy_3_vs_1_with_keeper": Scenario(4, 2),
    "academy_corner": Scenario(11, 11),
    "academy_counterattack_easy": Scenario(11, 11),
    "academy_counterattack_hard": Scenario(11, 11),
    "academy_single_goal_versus_lazy": Scenario(11, 11, duration=3000),
    "11_vs_11_easy_stochastic": _MATCH,
    "11_vs_11_stochastic": _MATCH,
    "11_vs_11_hard_stochastic": _MATCH,
    "11_vs_11_competition": _MATCH,
    "11_vs_11_kaggle": _MATCH,
    "5_vs_5": _MATCH._replace(left=4, right=4),
    "1_vs_1_easy": _MATCH._replace(left=1, right=1, duration=500),
}
