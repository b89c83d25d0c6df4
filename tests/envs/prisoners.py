"""Known ways to play the riddle, to compare learned ones with."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxmarl_envs.errors import InputError
from jaxmarl_envs.switch.game import SwitchRiddle, usual_days


class Rule(NamedTuple):
    """Prisoners who remember only how often they have been in the room."""

    # From the day, the occupant's visits with today's, and the switch: whether to Tell, and the
    # switch to leave. It starts off.
    choose: Callable[[int, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

    def start(self, n_agents: int) -> np.ndarray:
        return np.zeros((n_agents, 1), int)

    def play_day(
        self, day: int, memory: np.ndarray, inside: np.ndarray, heard: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        visits = memory + inside
        tells, switch = self.choose(day, visits, heard[..., 0] == 1)
        return visits, tells & inside, switch.astype(int)


def parity(game: SwitchRiddle) -> Rule:
    """Flip the switch on a first visit. Tell on the last day if it shows the team's parity."""

    def choose(day: int, visits: np.ndarray, switch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        is_odd = switch ^ (visits == 1)
        return (day == game.max_steps - 1) & (is_odd == game.n_agents % 2), is_odd

    return Rule(choose)


def best_silent(game: SwitchRiddle) -> Rule:
    """The best policy without a channel for three prisoners, and the best known for four."""
    if game.n_agents not in (3, 4) or game.max_steps != usual_days(game.n_agents):
        raise InputError("The best silent policy is known for 3 or 4 prisoners and 4 n - 6 days.")

    def choose(day: int, visits: np.ndarray, switch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        on_the_last_day = (day == game.max_steps - 1) & (visits <= game.max_steps // 2)
        return on_the_last_day | (game.n_agents == 3 and day == 4) & (visits == 1), switch

    return Rule(choose)
