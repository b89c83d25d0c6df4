"""Whether the games and convolutions give on the default device what they give on a CPU."""

import json
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxmarl_envs import Env, make, random_action
from jaxmarl_port.xla.precision import PRECISIONS, in_precision
from jaxmarl_port.xla.unrolling import with_scans_unrolled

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
    "smax/smacv2_5_units": {},
    "hanabi": {"knowledge": "beliefs"},
    "rware/tiny-4ag": {},
    "lbf/2s-10x10-3p-3f": {},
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


def convolution_error(precision: str) -> float:
    """Of two seeds' gradients side by side, over the largest that the CPU finds in turn."""
    chance = np.random.default_rng(0)
    images = chance.normal(size=(2, 16, 4, 20, 20)).astype(np.float32)  # [seeds, N, C, H, W]
    kernels = chance.normal(size=(2, 32, 4, 4, 4)).astype(np.float32)  # [seeds, features, C, K, K]

    def loss(image: Array, kernel: Array) -> Array:
        return jax.numpy.square(jax.lax.conv(image, kernel, (2, 2), "VALID")).sum()

    gradients = jax.grad(loss, argnums=(0, 1))
    as_in_training = jax.vmap(with_scans_unrolled(in_precision(gradients, precision)))
    found = jax.jit(as_in_training)(images, kernels)
    on_cpu = jax.device_put((images, kernels), jax.devices("cpu")[0])
    wanted = jax.jit(partial(jax.lax.map, lambda seed: gradients(*seed)))(on_cpu)
    pairs = zip(*jax.device_get((found, wanted)), strict=True)
    return float(np.max([np.abs(a - b).max() / np.abs(b).max() for a, b in pairs]))


if __name__ == "__main__":
    games = {name: largest_difference(make(name, **GAMES[name])) for name in GAMES}
    convolutions = {precision: convolution_error(precision) for precision in PRECISIONS}
    print(json.dumps({"games": games, "convolutions": convolutions}))
