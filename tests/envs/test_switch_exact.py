import numpy as np
import pytest

from jaxmarl_envs import InputError, make
from jaxmarl_envs.switch.exact import exact_return, total_return
from tests.envs.prisoners import Rule, best_silent, parity


def on_the_last_day(game):
    return Rule(lambda day, visits, switch: (day == game.max_steps - 1, switch))


@pytest.mark.parametrize(
    ("n_agents", "player", "count"),
    [
        (3, on_the_last_day, 351),
        (3, best_silent, 390),
        (3, parity, 540 - 3),  # it loses when one prisoner has every day
        (4, on_the_last_day, 588_464),
        (4, best_silent, 599_448),
        (4, parity, 818_520 - 6132),  # and here, when exactly two have them
    ],
)
def test_the_reference_players_win_their_known_counts(n_agents, player, count):
    game = make("switch", n_agents=n_agents)
    assert total_return(game, player(game)) == count


def test_a_return_is_a_share_of_the_oracles():
    game = make("switch")
    assert exact_return(game, best_silent(game)) == pytest.approx(390 / 540)


class BestBet:
    """Parity, where the last occupant tells if its own history makes that the better bet."""

    def __init__(self):
        schedules = np.indices([4] * 10, np.int8).reshape(10, -1)
        visited, history, switch = 0, np.zeros(4**10, int), False
        for occupant in schedules:
            history = 3 * history + (occupant == schedules[-1]) * (1 + switch)
            switch ^= visited & (1 << occupant) == 0
            visited |= 1 << occupant
        self.is_worth_it = np.bincount(history, np.where(visited == 15, 1, -1), 3**10) > 0

    def start(self, n_agents):
        return np.zeros((n_agents, 1), int)

    def play_day(self, day, memory, inside, heard):
        switch = heard[..., 0] == 1
        history = 3 * memory + inside * (1 + switch)
        return history, (day == 9) & self.is_worth_it[history], 1 * (switch ^ (memory == 0))


def test_prisoners_may_use_their_whole_history():
    assert total_return(make("switch", n_agents=4), BestBet()) == 814_092


def test_the_best_silent_policy_is_not_guessed():
    with pytest.raises(InputError, match="known for 3 or 4"):
        best_silent(make("switch", n_agents=5))
