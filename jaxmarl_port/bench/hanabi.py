"""Random legal play of two-player Hanabi, in our game and in the jaxmarl package's.

Both show beliefs and masks at every turn. Those are carried, as keeping every turn's would time
the memory and not the game.
"""

import importlib
from typing import Any

import jax
import jax.numpy as jnp
from gymnasium.spaces import Discrete
from jax import Array

from jaxmarl_envs import VmapBatch, make, random_action
from jaxmarl_envs.from_jaxmarl.games import find_factory
from jaxmarl_port.bench.games import scanned_play
from jaxmarl_port.bench.workload import Workload

Turn = tuple[Any, Any, Array]  # the games' states, observations and masks


def native_hanabi(n_games: int) -> Workload:
    batch = VmapBatch(make("hanabi", knowledge="beliefs"))

    def reset(keys: Array) -> Turn:
        state, first = batch.reset(keys)
        return state, first.obs, first.action_mask

    def step(now: Turn, _: Array, keys: Array) -> tuple[Turn, Any]:
        action = random_action(batch.env.action_space, now[2], keys[0])
        state, (outcome, upcoming) = batch.step(now[0], action, keys)
        return (state, upcoming.obs, upcoming.action_mask), (outcome.reward, outcome.done)

    return scanned_play(batch.env, n_games, reset, step)


def jaxmarl_hanabi(n_games: int) -> Workload:
    find_factory("hanabi")  # imports it without its printing
    game = importlib.import_module("jaxmarl").make("hanabi")

    def turn(obs: Any, state: Any) -> Turn:
        legal = jax.vmap(game.get_legal_moves)(state)
        return state, obs, jnp.stack([legal[agent] > 0 for agent in game.agents], axis=1)

    def step(now: Turn, _: Array, keys: Array) -> tuple[Turn, Any]:
        action = random_action(Discrete(game.num_moves), now[2], keys[0])
        by_agent = dict(zip(game.agents, action.T, strict=True))
        obs, state, reward, done, _ = jax.vmap(game.step)(keys, now[0], by_agent)
        return turn(obs, state), (reward, done["__all__"])

    return scanned_play(make("hanabi"), n_games, lambda x: turn(*jax.vmap(game.reset)(x)), step)
