"""The enemy's script. Arrays end in an axis of B games."""

from itertools import accumulate

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.smax.battle import (
    ATTACK,
    EAST,
    NORTH,
    SOUTH,
    WEST,
    Battle,
    place_of,
    squared_distances,
    total,
    traits_of,
)
from jaxmarl_envs.smax.scenarios import Scenario

ATTACK_MODES = ("closest", "random")


def enemy_actions(
    scenario: Scenario, battle: Battle, draws: Array, attack_mode: str | None
) -> Array:
    """[E, B], with `draws`, [2, E, B] in [0, 1). Without an `attack_mode` it never attacks.

    An enemy keeps its target while that lives and is in reach, and else takes another in reach.
    With none, it walks towards a random ally that it sees, or else towards its goal.
    """
    n, traits = scenario.n_allies, traits_of(scenario, battle.kind)
    own, foes = battle.place[:, n:], battle.place[:, n - 1 :: -1]
    distance = squared_distances(foes, own)  # [A, E, B], squared
    distance = jnp.where(battle.health[n - 1 :: -1, None] > 0, distance, jnp.inf)

    in_sight = distance < traits.sight[n:] ** 2
    quarry = place_of(_random_one(in_sight, draws[0]), foes)
    x, y = jnp.where(in_sight.any(axis=0), quarry, battle.goal) - own
    along_y, along_x = jnp.where(y >= 0, NORTH, SOUTH), jnp.where(x >= 0, EAST, WEST)
    move = jnp.where(abs(y) >= abs(x), along_y, along_x)
    if attack_mode is None:
        return move

    in_reach, last = distance < traits.reach[n:] ** 2, battle.action[n:]
    keeps = (in_reach & (ATTACK + np.arange(n)[:, None, None] == last)).any(axis=0)
    new = distance.argmin(axis=0) if attack_mode == "closest" else _random_one(in_reach, draws[1])
    return jnp.where(keeps, last, jnp.where(in_reach.any(axis=0), ATTACK + new, move))


def _random_one(among: Array, draw: Array) -> Array:
    """An index along the first axis at which `among` is true, or its length if there is none."""
    counts = jnp.stack(list(accumulate(among.astype(jnp.int32))))
    return total((counts <= draw * counts[-1]).astype(jnp.int32))
