"""OpenSpiel's side of the games of bluffing."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pytest

from jaxmarl_envs import TimeStep, make


class Game(NamedTuple):
    name: str
    in_open_spiel: str
    options: tuple = ()

    @cache  # noqa: B019
    def make(self):
        return make(self.name, **dict(self.options))


def dice(count, faces):
    theirs = f"liars_dice(numdice={count},dice_sides={faces})"
    return Game("liars_dice", theirs, (("dice", count), ("faces", faces)))


GAMES = {"kuhn": Game("poker/kuhn", "kuhn_poker"), "leduc": Game("poker/leduc", "leduc_poker")}
GAMES |= {"1d3": dice(1, 3), "1d4": dice(1, 4), "2d2": dice(2, 2)}
GAMES |= {"1d6": Game("liars_dice", "liars_dice")}


def games(*quick, slow=()):
    slow = [pytest.param(name, marks=pytest.mark.slow) for name in slow]
    return pytest.mark.parametrize("game", [*quick, *slow])


def after_the_deal(game, deal):
    position = game.new_initial_state()
    for outcome in deal.ravel():
        if position.is_chance_node():
            position.apply_action(outcome)
    return position


def deal_on(position, deal):
    """Turns Leduc's public card, if that is due."""
    return position.child(deal[-1]) if position.is_chance_node() else position


def step_of(position):
    """As our games show it, from OpenSpiel's tensors alone."""
    mask = np.zeros((2, position.num_distinct_actions()), bool)
    for player in range(2):
        mask[player, position.legal_actions(player) or 0] = True
    return TimeStep(
        obs=np.array([position.information_state_tensor(x) for x in range(2)], "float32"),
        global_state=None,
        action_mask=mask,
        alive=np.arange(2) == position.current_player(),
        reward=np.array(position.returns(), "float32"),
        terminated=position.is_terminal(),
        truncated=False,
    )
