"""Games in PyPI's douzero beside ours. Importing this skips the test if it is not installed."""

import jax
import pytest

from jaxmarl_envs import doudizhu as ddz
from jaxmarl_port.doudizhu.rlcard_match import (  # noqa: F401
    DouZeroGame,
    douzero_deal,
    is_rlcard_move,
    random_deals,
    to_numbers,
    to_text,
    wins_against_rlcard,
)

douzero_env = pytest.importorskip("douzero.env.env")
rlcard_rules = pytest.importorskip("rlcard.games.doudizhu.utils")

step_all = jax.jit(jax.vmap(ddz.step))


def landlord_reward(game, objective):
    game.env.objective = objective
    return game.env._get_reward()
