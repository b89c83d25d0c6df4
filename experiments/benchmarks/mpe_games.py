"""Steps per second of the particle games beside those of PyPI's jaxmarl, on one core.

Both sides play the same random actions in one compiled scan, restart finished games, and hand
every observation and reward out of it. The two are timed in turn, warm, and the median is kept.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from timing import pin_to_one_core

import jaxmarl_envs
from jaxmarl_envs.from_jaxmarl import find_factory

THEIR_NAMES = {
    "mpe/simple_spread": "MPE_simple_spread_v3",
    "mpe/simple_reference": "MPE_simple_reference_v3",
    "mpe/simple_speaker_listener": "MPE_simple_speaker_listener_v4",
}

Rollout = Callable[[Array, Array], Any]  # of actions [T, B, A, ...] and keys [T, B]


def our_rollout(env: jaxmarl_envs.Env) -> Rollout:
    batch = jaxmarl_envs.VmapBatch(env)

    def advance(state: Any, inputs: tuple[Array, Array]) -> tuple[Any, Any]:
        state, step = batch.step(state, *inputs)
        return state, (step.upcoming.obs, step.outcome.reward, step.outcome.done)

    return lambda actions, keys: jax.lax.scan(advance, batch.reset(keys[0])[0], (actions, keys))


def their_rollout(name: str, continuous: bool) -> Rollout:
    import jaxmarl

    game: Any = jaxmarl.make(name, action_type="Continuous" if continuous else "Discrete")

    def advance(state: Any, inputs: tuple[Array, Array]) -> tuple[Any, Any]:
        action, keys = inputs
        by_agent = {agent: action[:, index] for index, agent in enumerate(game.agents)}
        if continuous:
            by_agent = {a: own[:, : game.action_space(a).shape[0]] for a, own in by_agent.items()}
        obs, state, reward, done, _ = jax.vmap(game.step)(keys, state, by_agent)
        return state, (obs, reward, done["__all__"])

    return lambda actions, keys: jax.lax.scan(
        advance, jax.vmap(game.reset)(keys[0])[1], (actions, keys)
    )


def measure(name: str, continuous: bool, games: int, steps: int, repeats: int) -> list[float]:
    """Our steps per second, and theirs."""
    env = jaxmarl_envs.make(name, continuous_actions=continuous)
    key, length = jax.random.key(0), max(steps // games, 2 * env.max_steps)
    mask = env.reset(key)[1].action_mask
    masks = jnp.broadcast_to(mask, (length, games, *mask.shape))
    inputs = (
        jaxmarl_envs.random_action(env.action_space, masks, key),
        jax.random.split(key, (length, games)),
    )
    rollouts = [jax.jit(our_rollout(env)), jax.jit(their_rollout(THEIR_NAMES[name], continuous))]
    seconds: list[list[float]] = [[], []]
    for _ in range(1 + repeats):
        for rollout, times in zip(rollouts, seconds, strict=True):
            start = time.perf_counter()
            jax.block_until_ready(rollout(*inputs))
            times.append(time.perf_counter() - start)
    return [length * games / statistics.median(times[1:]) for times in seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, nargs="+", default=[16, 1024], help="batch sizes")
    parser.add_argument("--steps", type=int, default=102_400, help="steps in one timing")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--continuous", action="store_true", help="use continuous actions")
    arguments = parser.parse_args()
    if min(*arguments.games, arguments.steps, arguments.repeats) < 1:
        parser.error("--games, --steps and --repeats must be at least 1")
    where = pin_to_one_core()
    try:
        find_factory(THEIR_NAMES["mpe/simple_spread"])
    except jaxmarl_envs.InputError as error:
        parser.error(str(error))

    print(f"{where}, steps per second")
    print(f"{'game':<28}{'batch':>6}{'ours':>12}{'jaxmarl':>12}{'ratio':>7}")
    for name in THEIR_NAMES:
        for games in arguments.games:
            ours, theirs = measure(
                name, arguments.continuous, games, arguments.steps, arguments.repeats
            )
            print(f"{name:<28}{games:>6}{ours:>12,.0f}{theirs:>12,.0f}{ours / theirs:>7.1f}")


if __name__ == "__main__":
    main()
