"""Random play of the warehouse and of foraging in Jumanji, which the timing process imports."""

import importlib
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs import make
from jaxmarl_port.bench.games import scanned_play
from jaxmarl_port.bench.workload import Workload

# Our name, then the arguments of Jumanji's generator.
GRID_GAMES: dict[str, tuple[Any, ...]] = {
    "rware/tiny-2ag": (1, 3, 8, 2, 1, 2),
    "rware/tiny-4ag": (1, 3, 8, 4, 1, 4),
    "lbf/2s-8x8-2p-2f-coop": (8, 2, 2, 2, 2, True),
    "lbf/15x15-4p-5f": (15, 4, 5, 15, 2, False),
}
_CLASSES = {"rware": ("robot_warehouse", "RobotWarehouse"), "lbf": ("lbf", "LevelBasedForaging")}


def jumanji_play(name: str, n_games: int) -> Workload:
    """On both sides a masked action counts as waiting."""
    ours = make(name)
    package, class_name = _CLASSES[ours.family]
    module = importlib.import_module(f"jumanji.environments.routing.{package}.env")
    game = getattr(module, class_name)(module.RandomGenerator(*GRID_GAMES[name]))

    def restart_if_done(state: Any, obs: Array, done: Array, key: Array) -> tuple[Any, Array]:
        fresh, first = game.reset(key)
        restarted = fresh, first.observation.agents_view
        return jax.tree.map(partial(jnp.where, done), restarted, (state, obs))

    def step(state: Any, action: Array, keys: Array) -> tuple[Any, Any]:
        state, after = jax.vmap(game.step)(state, action)
        done = after.last()
        played = state, after.observation.agents_view, done, jax.random.key_data(keys)
        # As ours do. Jumanji's own wrapper is slower, as it works out a restart at every step.
        state, obs = jax.lax.cond(done.any(), jax.vmap(restart_if_done), lambda *x: x[:2], *played)
        return state, (obs, after.reward, done)

    def reset(keys: Array) -> Any:
        return jax.vmap(game.reset)(jax.random.key_data(keys))[0]

    return scanned_play(ours, n_games, reset, step)
