"""Random legal play of SMAX, on our engine and in the jaxmarl package without our adapter."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs import Env, VmapBatch, make, random_action
from jaxmarl_envs.from_jaxmarl.games import import_jaxmarl
from jaxmarl_port.bench.games import scanned_play
from jaxmarl_port.bench.workload import Workload


class _Battles(NamedTuple):
    """Each step's views replace the last's. A call's would fill 300 MB, and time the system."""

    state: Any
    views: Any  # observations and global states
    action_mask: Array  # [B, A, actions]


def native_battles(scenario: str, n_games: int) -> Workload:
    batch = VmapBatch(make(f"smax/{scenario}"))

    def shown(state: Any, step: Any) -> _Battles:
        return _Battles(state, (step.obs, step.global_state), step.action_mask)

    def step(state: Any, action: Array, keys: Array) -> tuple[_Battles, Any]:
        state, (outcome, upcoming) = batch.step(state, action, keys)
        return shown(state, upcoming), (outcome.reward, outcome.done)

    return _legal_play(batch.env, n_games, lambda keys: shown(*batch.reset(keys)), step)


def jaxmarl_battles(scenario: str, n_games: int) -> Workload:
    jaxmarl = import_jaxmarl("This benchmark")
    armies = jaxmarl.environments.smax.map_name_to_scenario(scenario)
    game = jaxmarl.make("HeuristicEnemySMAX", scenario=armies)

    def shown(obs: Any, state: Any) -> _Battles:
        legal = jax.vmap(game.get_avail_actions)(state)
        return _Battles(state, obs, jnp.stack([legal[agent] for agent in game.agents], 1) > 0)

    def step(state: Any, action: Array, keys: Array) -> tuple[_Battles, Any]:
        by_agent = dict(zip(game.agents, action.T, strict=True))
        obs, state, reward, done, _ = jax.vmap(game.step)(keys, state, by_agent)
        return shown(obs, state), (reward, done["__all__"])

    ours = make(f"smax/{scenario}")
    return _legal_play(ours, n_games, lambda keys: shown(*jax.vmap(game.reset)(keys)), step)


def _legal_play(
    env: Env, n_games: int, reset: Callable[[Array], _Battles], step: Callable[..., Any]
) -> Workload:
    def legal_step(now: _Battles, _: Array, keys: Array) -> Any:
        return step(now.state, random_action(env.action_space, now.action_mask, keys[0]), keys)

    return scanned_play(env, n_games, reset, legal_step)
