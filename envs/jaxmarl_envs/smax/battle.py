"""How units move, attack and jostle. Arrays end in an axis of B games: see `games_last`.

A barrier has an array stored. Without one, XLA would work it out anew wherever it is read.
"""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.smax.scenarios import KINDS, SIDE, Kind, Scenario

NORTH, EAST, SOUTH, WEST, STOP, ATTACK = range(6)  # ATTACK + k is aimed at the kth foe
TICKS, TICK_SECONDS = 8, 1 / 16  # in a step
FAR_AWAY = -SIDE  # a coordinate that is out of every unit's sight


class Battle(NamedTuple):
    """The state of a game. The shapes are of one."""

    time: Array  # [] from 0
    kind: Array  # [N] an index of KINDS
    place: Array  # [2, N] x and y
    health: Array  # [N], 0 once dead
    cooldown: Array  # [N] seconds until it can attack. It runs on below 0
    action: Array  # [N] the last
    goal: Array  # [2, E] where an enemy walks while it sees nobody


def games_last(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function of one game, from one whose arrays all have a last axis of games.

    Under `vmap` the games go there, and a CPU's vector instructions run along them. With the
    games first they would run along a few units.
    """
    # `jit` hides its constants, which a mapped `cond` would map, and `custom_vmap` then refuse.
    of_games = jax.custom_batching.custom_vmap(jax.jit(function))

    @of_games.def_vmap
    def of_more_games(size: int, is_mapped: list[Any], *arguments: Any) -> tuple[Any, Any]:
        def join(x: Array, has_axis: bool) -> Array:
            x = jnp.moveaxis(x if has_axis else jnp.broadcast_to(x, (size, *x.shape)), 0, -2)
            return x.reshape(*x.shape[:-2], -1)

        def part(x: Array) -> Array:
            return jnp.moveaxis(x.reshape(*x.shape[:-1], size, -1), -2, 0)

        results = of_games(*jax.tree.map(join, arguments, tuple(is_mapped)))
        return jax.tree.map(part, results), jax.tree.map(lambda _: True, results)

    def of_one_game(*arguments: Any) -> Any:
        results = of_games(*jax.tree.map(lambda x: x[..., None], arguments))
        return jax.tree.map(lambda x: x[..., 0], results)

    return of_one_game


def traits_of(scenario: Scenario, kind: Array) -> Any:
    """A `Kind` of arrays that broadcast with `kind`, [N, ...]. Fixed ones are constants."""
    table = np.array(list(KINDS.values()), np.float32).T
    if scenario.kinds is not None:
        return Kind(*table[:, scenario.kinds].reshape(len(table), -1, *[1] * (kind.ndim - 1)))
    return Kind._make(jnp.asarray(row).at[kind].get(mode="promise_in_bounds") for row in table)


def heading(action: Array) -> Array:
    """[2, ...]: a unit vector, or zeros for a unit that stands."""
    ahead, back = np.array([[EAST, NORTH], [WEST, SOUTH]]).reshape(2, 2, *[1] * action.ndim)
    return (action == ahead).astype(jnp.float32) - (action == back)


def target_of(action: Any, n_allies: int) -> Any:
    """[N, B]: the unit at which each aims, or -1. Enemies count their foes from the last."""
    is_ally, foe = np.arange(len(action))[:, None] < n_allies, action - ATTACK
    return jnp.where(foe < 0, -1, jnp.where(is_ally, n_allies + foe, n_allies - 1 - foe))


def squared_distances(these: Array, those: Array) -> Array:
    """[2, M, ...] and [2, K, ...] to [M, K, ...]."""
    return (these[0, :, None] - those[0]) ** 2 + (these[1, :, None] - those[1]) ** 2


def fight(scenario: Scenario, battle: Battle, delay: Array, walls_kill: bool) -> Battle:
    """Plays out `battle.action` for a step, in which all units act at once.

    `delay`, [N, B] in [0, 1), varies the cooldown after an attack. That always outlasts the step.
    """
    traits = traits_of(scenario, battle.kind)
    stride = heading(battle.action) * traits.speed * TICK_SECONDS
    target = target_of(battle.action, scenario.n_allies)
    fresh_cooldown = traits.cooldown + (3 * delay - 1) * TICK_SECONDS
    units = np.arange(scenario.n_units)[:, None]

    def tick(now: tuple[Array, Array, Array], _: None) -> tuple[Any, None]:
        place, health, cooldown = now
        alive = health > 0
        x, y = place - place_of(target, jnp.where(alive, place, FAR_AWAY))
        attacks = (x**2 + y**2 < traits.reach**2) & (target >= 0) & alive & (cooldown <= 0)
        dealt = jax.lax.optimization_barrier(jnp.where(attacks, traits.damage, 0))
        cooldown = jnp.where(dealt > 0, fresh_cooldown, cooldown - TICK_SECONDS)
        hits = (jnp.where(units == at, harm, 0) for at, harm in zip(target, dealt, strict=True))
        health = jnp.maximum(health - total(hits), 0)
        place = jnp.where(alive, jnp.clip(place + stride, 0, SIDE), place)
        if walls_kill:
            at_wall = (place == 0) | (place == SIDE)
            health = jnp.where(at_wall[0] | at_wall[1], 0, health)
        return (push_apart(place, traits.radius, health > 0), health, cooldown), None

    before = battle.place, battle.health, battle.cooldown
    place, health, cooldown = jax.lax.scan(tick, before, length=TICKS)[0]
    return battle._replace(time=battle.time + 1, place=place, health=health, cooldown=cooldown)


def push_apart(place: Array, radius: Array, alive: Array) -> Array:
    """Each of two living units that overlap gives way by half."""
    distance = jnp.sqrt(squared_distances(place, place)) + 1e-6
    overlap = jnp.maximum((radius[:, None] + radius) / distance - 1, 0)  # as a share of that
    overlap = jnp.where(alive[:, None] & alive, overlap, 0)
    pushes = ((place - place[:, other, None]) * share for other, share in enumerate(overlap))
    return place + total(pushes) / 2


def place_of(index: Array, place: Array) -> Array:
    """[2, M, B]: those of `place`, [2, N, B], that `index`, [M, B], names. Zeros for any other."""
    return total(jnp.where(index == i, place[:, i, None], 0) for i in range(place.shape[1]))


def total(terms: Iterable[Array] | Array) -> Array:
    """A sum term by term, which fuses with what it adds. A reduction is several times slower."""
    return reduce(jnp.add, terms)
