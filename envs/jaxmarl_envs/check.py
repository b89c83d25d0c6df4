"""The conformance test for games, ours and users'."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Discrete
from jax import Array

from jaxmarl_envs.core import Env, TimeStep
from jaxmarl_envs.errors import InputError

_MEMBERS = ("n_agents", "max_steps", "observation_space", "action_space", "reset", "step")
_STEPS_PAST_THE_END = 2


def check_env(env: Env, *, episodes: int = 8, seed: int = 0) -> None:
    """Plays random legal actions under `jit` and `vmap`.

    Raises an InputError that names the first field to break the rules of `Env`.
    """
    for member in _MEMBERS:
        _require(hasattr(env, member), member, "is missing")
    _require(isinstance(env.observation_space, Box), "observation_space", "must be a Box")
    _require(isinstance(env.action_space, Discrete), "action_space", "must be Discrete")
    try:
        _check_shapes(env)
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise InputError(
            "The game's reset and step must run under jax.jit: use jnp.where in place of `if`, "
            f"and jax.numpy in place of NumPy. JAX says: {str(error).splitlines()[0]}"
        ) from error
    keys = jax.random.split(jax.random.key(seed), episodes)
    _check_values(env, jax.device_get(jax.jit(jax.vmap(lambda key: _play(env, key)))(keys)))


def _require(holds: Any, field: str, rule: str) -> None:
    if not holds:
        raise InputError(f"The game's {field} {rule}.")


def _describe(array: Any) -> str:
    if not hasattr(array, "dtype"):
        return type(array).__name__
    return f"{array.dtype}{list(array.shape)}"


def _check_shapes(env: Env) -> None:
    key = jax.random.key(0)
    first = jax.eval_shape(env.reset, key)
    _check_result(env, "reset", first)
    second = jax.eval_shape(env.step, first[0], jnp.zeros(env.n_agents, jnp.int32), key)
    _check_result(env, "step", second)

    same_fields = jax.tree.structure(first) == jax.tree.structure(second)
    _require(same_fields, "state", "must have the same fields after step as after reset")
    for name, old, new in zip(("state", "TimeStep"), first, second, strict=True):
        for (path, before), after in zip(
            jax.tree.leaves_with_path(old), jax.tree.leaves(new), strict=True
        ):
            _require(
                _describe(before) == _describe(after),
                name + jax.tree_util.keystr(path),
                f"is {_describe(before)} after reset, but {_describe(after)} after step",
            )
    if hasattr(env, "hears"):
        found = _describe(jax.eval_shape(env.hears, first[0]))
        wanted = f"bool{[env.n_agents] * 2}"
        _require(found == wanted, "hears", f"must return {wanted}, not {found}")


def _check_result(env: Env, method: str, result: Any) -> None:
    is_pair = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], TimeStep)
    _require(is_pair, method, "must return (state, TimeStep)")
    assert isinstance(env.action_space, Discrete)
    agents, space = env.n_agents, env.observation_space
    expected = {
        "obs": f"{space.dtype}{[agents, *(space.shape or ())]}",
        "action_mask": f"bool{[agents, int(env.action_space.n)]}",
        "alive": f"bool{[agents]}",
        "reward": f"float32{[agents]}",
        "terminated": "bool[]",
        "truncated": "bool[]",
    }
    for field, wanted in expected.items():
        found = _describe(getattr(result[1], field))
        _require(found == wanted, field, f"must be {wanted} after {method}, not {found}")


def _play(env: Env, key: Array) -> TimeStep:
    """An episode from its reset to past its end, [T, ...]."""

    def advance(carry: tuple[Any, TimeStep], key: Array) -> tuple[tuple[Any, TimeStep], TimeStep]:
        state, step = carry
        action_key, step_key = jax.random.split(key)
        # The k-th legal action takes one random number, however many actions there are.
        legal_so_far = jnp.cumsum(step.action_mask, axis=-1)
        k = jax.random.randint(action_key, (env.n_agents, 1), 0, legal_so_far[:, -1:])
        return env.step(state, jnp.argmax(legal_so_far > k, axis=-1), step_key), step

    keys = jax.random.split(key, env.max_steps + _STEPS_PAST_THE_END + 2)
    return jax.lax.scan(advance, env.reset(keys[0]), keys[1:])[1]


def _check_values(env: Env, steps: TimeStep) -> None:
    """`steps` is [B, T, ...]."""
    for field in ("obs", "global_state", "reward"):
        _require(np.isfinite(getattr(steps, field)).all(), field, "must be finite")
    space = env.observation_space
    assert isinstance(space, Box)
    in_bounds = (steps.obs >= space.low) & (steps.obs <= space.high)
    _require(in_bounds.all(), "obs", "must stay within observation_space")
    has_action = steps.action_mask.any(axis=-1).all()
    _require(has_action, "action_mask", "must allow every agent an action, even after the end")

    done = steps.done
    _require(not done[:, 0].any(), "terminated and truncated", "must be false after reset")
    _require(not steps.reward[:, 0].any(), "reward", "must be zero after reset")
    _require(
        done[:, env.max_steps].all(),
        "terminated or truncated",
        f"must be true within max_steps ({env.max_steps})",
    )
    was_done = done[:, :-1]
    hint = "once the game is done (see freeze_finished)"
    _require(not steps.reward[:, 1:][was_done].any(), "reward", f"must be zero {hint}")
    for field, values in steps._asdict().items():
        frozen = np.array_equal(values[:, 1:][was_done], values[:, :-1][was_done])
        _require(frozen or field == "reward", field, f"must stay as it is {hint}")
