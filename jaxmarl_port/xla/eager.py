"""Running without compiling, as `--debug` and JAX_DISABLE_JIT ask."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

from jaxmarl_port.xla.trees import where_rows

Batch = TypeVar("Batch")

_is_rehearsal = ContextVar("is_rehearsal", default=False)


def is_eager() -> bool:
    return bool(jax.config.jax_disable_jit)  # type: ignore[attr-defined]


def is_rehearsal() -> bool:
    return _is_rehearsal.get()


@contextmanager
def rehearsing() -> Iterator[None]:
    """Within it, code runs on blank arrays, in which a debugger has nothing to show."""
    token = _is_rehearsal.set(True)
    try:
        yield
    finally:
        _is_rehearsal.reset(token)


def shapes_of(function: Callable[..., Any], *arguments: Any) -> Any:
    """`jax.eval_shape`. Code that is being debugged may branch on a value, and then it is run."""
    if not is_eager():
        return jax.eval_shape(function, *arguments)
    with suppress(Exception), jax.disable_jit(False):  # any other fault shows below
        return jax.eval_shape(function, *arguments)
    with rehearsing():
        results = function(*jax.tree.map(jnp.zeros_like, arguments))
    return jax.eval_shape(lambda: results)


def while_each(goes_on: Callable[[Any], Any], advance: Callable[[Any], Any], first: Batch) -> Batch:
    """`while_loop` for each row of `first`, [N, ...]. Under `vmap`, JAX would compile its own."""
    goes_on, advance = jax.vmap(goes_on), jax.vmap(advance)
    return jax.lax.while_loop(
        lambda rows: goes_on(rows).any(),
        lambda rows: where_rows(goes_on(rows), advance(rows), rows),
        first,
    )
