"""Random play of the games on the device, restarts and observations included."""

import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

import jaxmarl_envs
from jaxmarl_envs import Env, doudizhu
from jaxmarl_port.bench.workload import Workload, timer
from jaxmarl_port.runner.memory import planned_bytes

_STEPS = 100  # of each game in one call

# From a state, actions [B, A, ...] and keys [B], to the next state and all that a learner sees.
Step = Callable[[Any, Array, Array], tuple[Any, Any]]


def random_play(name: str, n_games: int, **options: Any) -> Workload:
    """In steps."""
    batch = jaxmarl_envs.VmapBatch(jaxmarl_envs.make(name, **options))

    def step(state: Any, action: Array, keys: Array) -> tuple[Any, Any]:
        state, after = batch.step(state, action, keys)
        return state, (after.upcoming.obs, after.outcome.reward, after.outcome.done)

    return scanned_play(batch.env, n_games, lambda keys: batch.reset(keys)[0], step)


def scanned_play(env: Env, n_games: int, reset: Callable[[Array], Any], step: Step) -> Workload:
    """Any engine's version of our game `env`, on actions that are drawn beforehand."""

    @jax.jit
    def prepare(key: Array, mask: Array) -> tuple[Any, Array, Array]:
        masks = jnp.broadcast_to(mask, (_STEPS, n_games, *mask.shape))
        keys = jax.random.split(key, (_STEPS, n_games))
        return reset(keys[0]), jaxmarl_envs.random_action(env.action_space, masks, key), keys

    def play(state: Any, actions: Array, keys: Array) -> tuple[Any, int, Any]:
        state, seen = jax.lax.scan(lambda state, now: step(state, *now), state, (actions, keys))
        return state, _STEPS * n_games, seen

    key = jax.random.key(0)
    # An argument, as XLA would take minutes to fold the sums over a GPU's batch of constant masks.
    all_legal = jnp.ones_like(jax.eval_shape(env.reset, key)[1].action_mask, bool)
    return _repeated(play, *prepare(key, all_legal))


def doudizhu_play(n_games: int, observe: bool) -> Workload:
    """In moves: deal, find the legal moves, pick one. Waiting for the longest game counts none."""

    def features(positions: doudizhu.Position, seat: int) -> tuple[Array, ...]:
        if not observe:
            return ()
        return doudizhu.state_features(positions, seat), doudizhu.history_features(positions)

    def play_round(carry: tuple[doudizhu.State, Array, Array, Any]) -> Any:
        states, key, moves, _ = carry
        seen = []
        for seat in range(3):
            key, turn_key = jax.random.split(key)
            positions, moves = states.position, moves + (~states.finished).sum()
            chosen = doudizhu.random_player(positions, jax.random.split(turn_key, n_games), seat)
            states = jax.vmap(doudizhu.step)(states, chosen)
            seen.append(features(positions, seat))
        return states, key, moves, seen

    def play(key: Array) -> tuple[Array, Array, Any]:
        deal_key, key = jax.random.split(key)
        deals = jax.vmap(doudizhu.deal)(jax.random.split(deal_key, n_games))
        states = jax.vmap(doudizhu.start)(deals)
        first = (states, key, jnp.int32(0), [features(states.position, seat) for seat in range(3)])
        return jax.lax.while_loop(lambda carry: ~carry[0].finished.all(), play_round, first)[1:]

    return _repeated(play, jax.random.key(0))


def _repeated(play: Callable[..., tuple[Any, Any, Any]], state: Any, *inputs: Any) -> Workload:
    """`play` gives its next state, its steps, and what was seen, lest the compiler drop that."""
    started = time.perf_counter()
    compiled = jax.jit(play).lower(state, *inputs).compile()
    compile_s = time.perf_counter() - started

    def work() -> float:
        nonlocal state
        state, steps, _ = jax.block_until_ready(compiled(state, *inputs))
        return int(steps)

    return Workload(timer(work), compile_s, planned_bytes(compiled))
