"""Whether the games step on the default device as they do on a CPU."""

import json
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxmarl_envs import Env, make, random_action

GAMES: dict[str, dict[str, Any]] = {
    "switch": {},
    "digits": {},
    "mpe/simple_spread": {},
    "mpe/simple_reference": {"continuous_actions": True},
    "mpe/simple_speaker_listener": {},
    "levers": {},
    "traffic_junction/easy": {},
    "pong": {"engine": "device", "observation": "grey"},
    "doudizhu": {},
}
_N_GAMES, _MOST_STEPS = 8, 64


def largest_difference(game: Env) -> float:
    """Between the CPU's random play, a game at a time, and the device's, all at once.

    The device repeats each of the CPU's steps from the CPU's state, so that rounding cannot grow.
    """
    n_steps = min(game.max_steps, _MOST_STEPS)

    def advance(now: Any, key: Array) -> tuple[Any, Any]:
        action = random_action(game.action_space, now[1].action_mask, key)
        after = game.step(now[0], action, key)
        return after, ((now[0], action, key), after)

    def play(key: Array) -> Any:
        first = game.reset(key)
        return first, *jax.lax.scan(advance, first, jax.random.split(key, n_steps))[1]

    def repeat(keys: Array, inputs: Any) -> Any:
        return jax.vmap(game.reset)(keys), jax.vmap(jax.vmap(game.step))(*inputs)

    keys = jax.device_put(jax.random.split(jax.random.key(0), _N_GAMES), jax.devices("cpu")[0])
    first, inputs, after = jax.jit(lambda keys: jax.lax.map(play, keys))(keys)
    repeated = jax.jit(repeat)(*jax.device_put((keys, inputs), jax.devices()[0]))
    pairs = zip(jax.tree.leaves((first, after)), jax.tree.leaves(repeated), strict=True)
    return float(np.max([np.abs(np.subtract(a, b, dtype=float)).max(initial=0) for a, b in pairs]))


if __name__ == "__main__":
    print(json.dumps({name: largest_difference(make(name, **GAMES[name])) for name in GAMES}))
