"""What the allies and a central critic see."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.smax.battle import (
    ATTACK,
    FAR_AWAY,
    STOP,
    Battle,
    heading,
    squared_distances,
    traits_of,
)
from jaxmarl_envs.smax.scenarios import KINDS, SIDE, Scenario

_X, _Y = 1, 2  # among a unit's numbers
_OF_ANOTHER, _OF_ITSELF = 7 + len(KINDS), 4 + len(KINDS)


def observation_size(scenario: Scenario) -> int:
    return _OF_ANOTHER * (scenario.n_units - 1) + _OF_ITSELF


def observations(scenario: Scenario, battle: Battle, shows_enemy_actions: bool) -> Array:
    """[A, size]: each other unit in turn, or zeros if it is dead or out of sight, then oneself.

    Of another: health, offset (2), last heading (2), last attack, cooldown and kind.
    Of oneself: health, place (2), cooldown and kind. The dead see only zeros.
    """
    n, traits = scenario.n_allies, traits_of(scenario, battle.kind)
    is_ally = np.arange(scenario.n_units) < n
    alive, health, kind = battle.health > 0, battle.health / traits.health, _one_hot(battle.kind)
    cooldown = jnp.clip(battle.cooldown / traits.cooldown, 0, 1)
    action = jnp.where(is_ally | shows_enemy_actions, battle.action, STOP)
    last_attack = STOP + np.where(is_ally, scenario.n_enemies, n).astype(np.float32)
    attack = jnp.where(action >= ATTACK, action / last_attack, 0)
    units = jnp.stack([health, *battle.place, *heading(action), attack, cooldown, *kind], axis=1)

    # Each column is worked out on its own, so that a CPU's vector instructions run along a row.
    size = observation_size(scenario)
    column = np.arange(size)
    slot, before_self = column % _OF_ANOTHER, column < _OF_ANOTHER * np.arange(n)[:, None]

    def without_self(row: Array) -> Array:
        """[A, size], from the columns of every unit and of one more."""
        return jnp.where(before_self, row[:size], row[_OF_ANOTHER : _OF_ANOTHER + size])

    numbers = _columns(jnp.pad(units, ((0, 1), (0, 0))), np.arange(_OF_ANOTHER)).ravel()
    owners = np.r_[: scenario.n_units, 0].repeat(_OF_ANOTHER)
    places = _columns(jnp.where(alive, battle.place, FAR_AWAY), owners)
    x, y = (without_self(places[axis]) - battle.place[axis, :n, None] for axis in range(2))
    sight = traits.sight[:n, None]
    offset = jnp.where(slot == _X, x, y) / sight
    seen = jnp.where((slot == _X) | (slot == _Y), offset, without_self(numbers))
    seen = jnp.where(x**2 + y**2 < sight**2, seen, 0)

    for index, own in enumerate([health, *(battle.place / SIDE), cooldown], size - _OF_ITSELF):
        seen = jnp.where(column == index, own[:n, None], seen)
    kind_column = column - (size - len(KINDS))
    seen = jnp.where(kind_column >= 0, kind_column == battle.kind[:n, None], seen)
    return jnp.where(alive[:n, None], seen, 0)


def global_state(scenario: Scenario, battle: Battle) -> Array:
    """[12 N]: each living unit's health, place, cooldown and kind. Then all sides and kinds."""
    health = battle.health / traits_of(scenario, battle.kind).health
    units = jnp.stack([health, *battle.place, battle.cooldown, *_one_hot(battle.kind)], axis=1)
    units = jnp.where(battle.health[:, None] > 0, units, 0)
    is_enemy = np.arange(scenario.n_units) >= scenario.n_allies
    return jnp.concatenate([units.ravel(), is_enemy, battle.kind], dtype=jnp.float32)


def action_mask(scenario: Scenario, battle: Battle) -> Array:
    """[A, actions, B], of B games. The living may move, and attack living enemies in reach."""
    n, alive = scenario.n_allies, battle.health > 0
    reach = traits_of(scenario, battle.kind).reach[:n, None]
    in_reach = squared_distances(battle.place[:, :n], battle.place[:, n:]) < reach**2
    can_move, can_attack = alive[:n, None], in_reach & alive[n:] & alive[:n, None]
    legal = [*[can_move] * STOP, jnp.ones_like(can_move), can_attack]
    return jax.lax.optimization_barrier(jnp.concatenate(legal, axis=1))


def _columns(table: Array, indices: np.ndarray) -> Array:
    """`table[:, indices]`.

    On a CPU it is a product, which is stored, so that its reader runs along whole rows. A gather
    would be fused into the reader, and make that several times slower.
    """
    picks = np.eye(table.shape[1], dtype=np.float32)[:, indices]
    return jax.lax.platform_dependent(
        table, cpu=lambda x: jnp.dot(x, picks, precision="highest"), default=lambda x: x[:, indices]
    )


def _one_hot(kind: Array) -> list[Array]:
    return [(kind == each).astype(jnp.float32) for each in range(len(KINDS))]
