"""A pool as a `Batch`, stepped from inside a compiled program by one ordered callback."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.experimental import io_callback

from jaxmarl_envs.batch import BatchStep, step_and_restart_keys
from jaxmarl_envs.core import TimeStep, episode_seed
from jaxmarl_envs.errors import InputError
from jaxmarl_envs.host.pool import Pool
from jaxmarl_envs.host.steps import with_global_state


def first_seeds(keys: Array) -> Array:
    """From the keys of `Batch.reset`, [B], to the seeds of `Pool.reset`."""
    return jax.vmap(episode_seed)(keys)


def restart_seeds(keys: Array) -> Array:
    """From the keys of `Batch.step`, [B], to the seeds of `Pool.step`."""
    return first_seeds(step_and_restart_keys(keys)[1])


class HostBatch:
    """Use it under `jit` and `scan`, but outside `vmap` and `shard_map`. Its state is empty."""

    def __init__(self, pool: Pool) -> None:
        platforms = jax.config.values["jax_platforms"]
        if platforms and "cpu" not in platforms.split(","):
            raise InputError(
                f"A game on the host needs JAX's CPU too, which JAX_PLATFORMS={platforms} leaves "
                f"out. Set JAX_PLATFORMS={platforms},cpu."
            )
        self.pool = pool
        self._holds_errors = False

    def reset(self, keys: Array) -> tuple[Any, TimeStep]:
        return (), self._step_in(self._call(self.pool.reset, first_seeds(keys))).upcoming

    def step(self, state: Any, action: Array, keys: Array) -> tuple[Any, BatchStep]:
        return self.step_and_read(state, action, keys, lambda reported: None)[:2]

    def step_and_read(
        self, state: Any, action: Array, keys: Array, read: Callable[[Any], Any]
    ) -> tuple[Any, BatchStep, Any]:
        """Also `read` of the games' step metrics, each [B], which are all that they show."""
        memory = self._call(self.pool.advance, action, restart_seeds(keys))
        return state, self._step_in(memory), read(self.pool.step_metrics_in(memory))

    def run(self, program: Callable[..., Any], *arguments: Any) -> Any:
        """Calls a `program` that steps this batch, and raises the pool's own error if it has one.

        In a plain call, JAX logs an error in a callback and raises a JaxRuntimeError in its place.
        Here the error is held, and the program's remaining steps do nothing.
        """
        self._holds_errors = True
        try:
            results = jax.block_until_ready(program(*arguments))
            jax.effects_barrier()
        finally:
            self._holds_errors = False
        if self.pool.error is not None:
            raise self.pool.error
        return results

    def _call(self, command: Callable[..., Any], *arguments: Array) -> Array:
        """The pool's memory after `command`."""
        pool, is_eager = self.pool, jax.config.jax_disable_jit  # type: ignore[attr-defined]
        words, unpack = _pack(arguments)

        def on_host(words: Array) -> np.ndarray:
            try:
                if pool.error is None or not self._holds_errors:
                    command(*unpack(np.asarray(words)))
            except BaseException as error:
                if not self._holds_errors:
                    raise
                pool.error = error
            # A compiled program copies it before the next callback.
            return pool.memory.copy() if is_eager else pool.memory

        # Each argument and each result slows a callback down, so there is one of each.
        result = jax.ShapeDtypeStruct(pool.memory.shape, np.uint8)
        return io_callback(on_host, result, words, ordered=True)

    def _step_in(self, memory: Array) -> BatchStep:
        sides = self.pool.reports_in(memory)
        return BatchStep(*(with_global_state(self.pool.game, side) for side in sides))


def _pack(arrays: tuple[Array, ...]) -> tuple[Array, Callable[[np.ndarray], list[np.ndarray]]]:
    """`arrays` as one of 32-bit words, and the way back."""
    wide = [jnp.asarray(x, f"{x.dtype.kind if x.dtype.kind in 'fu' else 'i'}4") for x in arrays]
    edges = np.cumsum([0, *(x.size for x in wide)])
    parts = [(slice(*edges[i : i + 2]), x.dtype, x.shape) for i, x in enumerate(wide)]

    def unpack(words: np.ndarray) -> list[np.ndarray]:
        return [words[part].view(dtype).reshape(shape) for part, dtype, shape in parts]

    return jnp.concatenate([x.view(jnp.uint32).ravel() for x in wide]), unpack
