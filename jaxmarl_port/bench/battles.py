"""Random legal play of SMAX, on our engine and in the jaxmarl package without our adapter."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs import VmapBatch, make, random_action
from jaxmarl_envs.from_jaxmarl.games import import_jaxmarl
from jaxmarl_port.bench.games import scanned_play
from jaxmarl_port.bench.workload import Workload

# Each side carries its masks, and shows observations, global states, masks, rewards and endings.


def native_battles(scenario: str, n_games: int) -> Workload:
    batch = VmapBatch(make(f"smax/{scenario}"))

    def reset(keys: Array) -> tuple[Any, Array]:
        state, first = batch.reset(keys)
        return state, first.action_mask

    def step(now: tuple[Any, Array], _: Array, keys: Array) -> tuple[Any, Any]:
        action = random_action(batch.env.action_space, now[1], keys[0])
        state, (outcome, upcoming) = batch.step(now[0], action, keys)
        seen = upcoming.obs, upcoming.global_state, upcoming.action_mask
        return (state, upcoming.action_mask), (seen, outcome.reward, outcome.done)

    return scanned_play(batch.env, n_games, reset, step)


def jaxmarl_battles(scenario: str, n_games: int) -> Workload:
    jaxmarl, ours = import_jaxmarl("This benchmark"), make(f"smax/{scenario}")
    armies = jaxmarl.environments.smax.map_name_to_scenario(scenario)
    game = jaxmarl.make("HeuristicEnemySMAX", scenario=armies)

    def with_masks(state: Any) -> tuple[Any, Array]:
        legal = jax.vmap(game.get_avail_actions)(state)
        return state, jnp.stack([legal[agent] for agent in game.agents], axis=1).astype(bool)

    def step(now: tuple[Any, Array], _: Array, keys: Array) -> tuple[Any, Any]:
        action = random_action(ours.action_space, now[1], keys[0])
        by_agent = dict(zip(game.agents, action.T, strict=True))
        obs, state, reward, done, _ = jax.vmap(game.step)(keys, now[0], by_agent)
        now = with_masks(state)
        return now, ((obs, now[1]), reward, done["__all__"])

    return scanned_play(ours, n_games, lambda keys: with_masks(jax.vmap(game.reset)(keys)[1]), step)
