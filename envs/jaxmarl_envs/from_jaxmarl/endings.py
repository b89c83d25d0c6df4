"""How jaxmarl's games end by their rules. It has one flag for that and for the time limit."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array

# From a game and its state: who is still in it, [A], and whether the rules have ended it, [].
Ending = Callable[[Any, Any], tuple[Array, Array]]


def ending_of(name: str) -> Ending:
    return _ENDINGS.get(name, _by_the_clock_alone)


def _everyone(game: Any) -> Array:
    return jnp.ones(len(game.agents), bool)


def _by_the_clock_alone(game: Any, state: Any) -> tuple[Array, Array]:
    return _everyone(game), jnp.bool_(False)


def _by_the_rules_alone(game: Any, state: Any) -> tuple[Array, Array]:
    return _everyone(game), jnp.asarray(state.done, bool)


def _when_a_side_is_dead(game: Any, state: Any) -> tuple[Array, Array]:
    alive = getattr(state, "state", state).unit_alive  # the heuristic enemy wraps the state
    allies, enemies = alive[: game.num_allies], alive[game.num_allies :]
    return alive[: len(game.agents)], ~(allies.any() & enemies.any())


def _when_all_have_arrived_or_crashed(game: Any, state: Any) -> tuple[Array, Array]:
    stopped = (state.term | state.goal_reached | state.move_term).astype(bool)
    return ~stopped if game.evaporating else _everyone(game), stopped.all()


_ENDINGS: dict[str, Ending] = {
    "SMAX": _when_a_side_is_dead,
    "HeuristicEnemySMAX": _when_a_side_is_dead,
    "hanabi": _by_the_rules_alone,
    "switch_riddle": _by_the_rules_alone,  # its last day is one of them
    "jaxnav": _when_all_have_arrived_or_crashed,
}
