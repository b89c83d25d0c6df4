"""Many games at once, each of which restarts in the step that ends it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.core import Env, TimeStep
from jaxmarl_envs.scope import in_game_scope

# From this many bytes in a game's TimeStep, a CPU gains by finding the games that have ended.
_LARGE = 1024
_Games = tuple[Any, TimeStep]  # states, and what they show


class BatchStep(NamedTuple):
    """Both sides of a restart. They are equal for a game that goes on."""

    outcome: TimeStep  # [B, ...] rewards, endings, and the last observation, to bootstrap from
    upcoming: TimeStep  # [B, ...] what to act on next: a new game's first step after an ending


class Batch(Protocol):
    """B games. Each has its own key, so it plays the same however the batch is divided."""

    def reset(self, keys: Array) -> tuple[Any, TimeStep]:
        """Starts a game for each of `keys`, [B]."""

    def step(self, state: Any, action: Array, keys: Array) -> tuple[Any, BatchStep]:
        """Applies `action`, [B, A, ...], with `keys`, [B]."""


def step_and_restart_keys(keys: Array) -> tuple[Array, Array]:
    """Two keys, each [B], from those of `Batch.step`."""
    pairs = jax.vmap(jax.random.split)(keys)
    return pairs[:, 0], pairs[:, 1]


@dataclass(frozen=True)
class VmapBatch:
    """The Batch of a game written in JAX."""

    env: Env

    @in_game_scope
    def reset(self, keys: Array) -> tuple[Any, TimeStep]:
        return jax.vmap(self.env.reset)(keys)

    def step(self, state: Any, action: Array, keys: Array) -> tuple[Any, BatchStep]:
        return self.step_and_read(state, action, keys, lambda state: None)[:2]

    @in_game_scope
    def step_and_read(
        self, state: Any, action: Array, keys: Array, read: Callable[[Any], Any]
    ) -> tuple[Any, BatchStep, Any]:
        """Also `read` of each game's state before any restart, [B, ...]."""
        step_keys, restart_keys = step_and_restart_keys(keys)
        state, outcome = jax.vmap(self.env.step)(state, action, step_keys)
        reading = jax.vmap(read)(state)
        games = state, outcome
        if sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(outcome)) < _LARGE * len(keys):
            state, upcoming = self._reset_all_and_select(games, restart_keys)
        else:
            state, upcoming = jax.lax.platform_dependent(
                games, restart_keys, cpu=self._reset_ended, default=self._reset_all_and_select
            )
        return state, BatchStep(outcome, upcoming), reading

    def _reset_all_and_select(self, games: _Games, keys: Array) -> _Games:
        def restart_if_done(game: _Games, key: Array) -> _Games:
            return jax.tree.map(partial(jnp.where, game[1].done), self.env.reset(key), game)

        # A reset can cost more than a step, and on most steps no game needs one.
        is_needed = games[1].done.any()
        return jax.lax.cond(is_needed, jax.vmap(restart_if_done), lambda x, _: x, games, keys)

    def _reset_ended(self, games: _Games, keys: Array) -> _Games:
        """The same result, from resetting an eighth of the batch at a time while any is left."""
        done, size = games[1].done, len(keys)
        ended, at_once = jnp.flatnonzero(done, size=size, fill_value=size), -(-size // 8)

        def restart_some(turn: Array, games: _Games) -> _Games:
            some = jax.lax.dynamic_slice_in_dim(ended, turn * at_once, at_once)
            fresh = jax.vmap(self.env.reset)(keys[jnp.minimum(some, size - 1)])
            return jax.tree.map(lambda x, new: x.at[some].set(new, mode="drop"), games, fresh)

        return jax.lax.fori_loop(0, -(-done.sum() // at_once), restart_some, games)
