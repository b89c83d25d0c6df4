"""Makes `breakpoint()` stop only where arrays have numbers, and makes arrays print those."""

import bdb
import logging
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from types import FrameType
from typing import Any
from unittest.mock import patch

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import Tracer

from jaxmarl_port.xla.eager import is_eager, is_rehearsal

logger = logging.getLogger(__name__)

# By package, the functions that call others only to learn shapes.
_SEEK_SHAPES = {"jax": ("eval_shape", "make_jaxpr_f"), "flax": ("init", "init_with_output")}


class _Hook:
    """Calls the `debugger`'s own hook, if arrays have numbers."""

    def __init__(self, debugger: Callable[..., Any]) -> None:
        self._debugger = debugger

    @property
    def __call__(self) -> Callable[..., Any]:
        """A method would still be on the stack, and the debugger would stop in it."""
        frame = sys._getframe(1)
        if is_eager() and not is_rehearsal() and not _seeks_shapes(frame):
            if not isinstance(jax.lax.iota(jnp.int32, 1), Tracer):
                return self._debugger
            _say_passed_over(frame.f_code.co_filename, frame.f_lineno)
        return lambda *arguments, **named: None


@contextmanager
def showing_numbers() -> Iterator[None]:
    plain_repr = Tracer.__repr__

    def show(tracer: Tracer) -> str:
        numbers, n_mapped = _numbers_in(tracer)
        if numbers is None:
            return plain_repr(tracer)
        sizes = " by ".join(map(str, numbers.shape[:n_mapped]))
        return f"{numbers!r} for each of {sizes} under vmap" if n_mapped else repr(numbers)

    def format_numbers(tracer: Tracer, form: str) -> str:
        numbers, n_mapped = _numbers_in(tracer)
        return (
            format(numbers, form) if form and numbers is not None and not n_mapped else show(tracer)
        )

    with (
        patch.object(sys, "breakpointhook", _Hook(sys.breakpointhook)),
        patch.object(Tracer, "__repr__", show),
        patch.object(Tracer, "__format__", format_numbers, create=True),
    ):
        yield


def has_quit_debugger(error: BaseException | None) -> bool:
    """A fault in a user's function may have been put into other words."""
    while error is not None and not isinstance(error, bdb.BdbQuit):
        error = error.__cause__
    return error is not None


def _numbers_in(array: Any) -> tuple[np.ndarray | None, int]:
    """What `grad` and `vmap` have wrapped, if anything, and how many leading axes are `vmap`'s."""
    if not isinstance(array, Tracer):
        is_key = jax.dtypes.issubdtype(jax.typeof(array).dtype, jax.dtypes.prng_key)
        with jax.core.eval_context():
            return np.asarray(jax.random.key_data(array) if is_key else array), 0
    if hasattr(array, "primal"):
        return _numbers_in(array.primal)
    if not hasattr(array, "batch_dim"):
        return None, 0
    numbers, n_mapped = _numbers_in(array.val)
    if numbers is None or array.batch_dim is None:
        return numbers, n_mapped
    return np.moveaxis(numbers, n_mapped + array.batch_dim, n_mapped), n_mapped + 1


def _seeks_shapes(frame: FrameType) -> bool:
    for caller, _ in traceback.walk_stack(frame):
        package = caller.f_globals.get("__name__", "").partition(".")[0]
        if caller.f_code.co_name in _SEEK_SHAPES.get(package, ()):
            return True
    return False


@cache
def _say_passed_over(file: str, line: int) -> None:
    logger.warning(
        "The breakpoint in %s, line %d, is passed over while JAX traces it without numbers, as it "
        "does in jax.checkpoint, and in a cond or a while_loop under vmap.",
        file,
        line,
    )
