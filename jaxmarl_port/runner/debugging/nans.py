"""Follows each NaN and infinity from the operation that made it, through every one that it reaches.

`jax_debug_nans` stops at the first NaN, but a healthy run makes many: a mean of no episodes, or the
side of a `where` that is not taken. Here one counts only once it has reached the loss or a weight.
"""

import itertools
import linecache
import sysconfig
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import flax
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.extend import source_info_util
from jax.extend.core import find_top_trace

import jaxmarl_envs

NAN, INFINITY = "NaN", "infinity"
_TESTS: dict[str, np.ufunc] = {NAN: np.isnan, INFINITY: np.isinf}
_FRAMES_SHOWN = 3  # from that line outwards, besides all that it called


def _folders_of(*packages: Any) -> tuple[str, ...]:
    return tuple(f"{Path(package.__file__).parent}/" for package in packages)


_LIBRARIES = (*_folders_of(jax, flax, optax), __file__, "<frozen")
_OURS = (f"{Path(__file__).parents[2]}/", *_folders_of(jaxmarl_envs))
_RUNNER = f"{Path(__file__).parents[1]}/"


class Origin(NamedTuple):
    kind: str
    operation: str
    stack: Any  # for a step of a gradient, that of the operation which it differentiates
    was_given: bool  # to the operation, as a constant or from outside JAX
    infinity: "Origin | None"  # from which a NaN was computed


_origins: dict[int, dict[str, Origin]] = {}  # by the id of a live array, and by kind


@contextmanager
def tracking_nans() -> Iterator[None]:
    evaluator = type(find_top_trace(()))  # under `grad` and `vmap` too, it does the arithmetic
    evaluate = evaluator.process_primitive

    def evaluate_and_look(trace: Any, primitive: Any, operands: Any, params: Any) -> Any:
        results = evaluate(trace, primitive, operands, params)
        for result in results if primitive.multiple_results else [results]:
            if (kinds := _kinds_in(result)) and id(result) not in _origins:
                _origins[id(result)] = {x: _origin(x, primitive.name, operands) for x in kinds}
                weakref.finalize(result, _origins.pop, id(result))
        return results

    with patch.object(evaluator, "process_primitive", evaluate_and_look):
        yield


def explain_failure(loss: Any, params: Any) -> str:
    """Where the `loss` turned NaN or infinite, or else the weights. None stands for no loss."""
    array = next(filter(_kinds_in, [loss, *jax.tree.leaves(params)]))
    kind = _kinds_in(array)[0]
    if array is loss:
        finding = f"The loss is {'NaN' if kind == NAN else 'infinite'}."
    else:
        finding = f"The gradient or the optimiser left {kind} in the weights."
    origin = _origins.get(id(array), {}).get(kind)
    if origin is None:
        return finding
    sentence, calls = _describe(origin)
    lines = [f"{finding} The {kind} {sentence}.", *calls]
    if origin.infinity is not None:
        sentence, earlier = _describe(origin.infinity)
        lines += [f"It came from an infinity, which {sentence}.", *earlier * (earlier != calls)]
    return "\n".join(lines)


def _kinds_in(array: Any) -> list[str]:
    is_array = isinstance(array, float | np.ndarray | np.generic | jax.Array)
    if not (is_array and jnp.issubdtype(getattr(array, "dtype", float), jnp.floating)):
        return []
    values = np.asarray(array)
    return (
        [] if np.isfinite(values).all() else [x for x, test in _TESTS.items() if test(values).any()]
    )


def _origin(kind: str, operation: str, operands: Any) -> Origin:
    """Of the `kind` in a result: that of an operand which has it, or else this operation."""
    known = {k: x for operand in operands for k, x in _origins.get(id(operand), {}).items()}
    if kind in known:
        return known[kind]
    was_given = any(kind in _kinds_in(operand) for operand in operands)
    source = source_info_util.current()
    if "transpose(" in str(source.name_stack):
        operation = "the gradient"
    return Origin(
        kind, operation, source.traceback, was_given, None if was_given else known.get(INFINITY)
    )


def _describe(origin: Origin) -> tuple[str, list[str]]:
    """Words that name the user's innermost line, or else ours, and the calls around that line."""
    inwards = (x for x in origin.stack.frames if not _is_in_a_library(x.file_name))
    frames = list(itertools.takewhile(lambda x: not x.file_name.startswith(_RUNNER), inwards))
    how = "came in" if origin.was_given else f"arose in {origin.operation}"
    if not frames:
        return f"{how} with the state or a host game's steps", []
    depth = next((n for n, x in enumerate(frames) if not x.file_name.startswith(_OURS)), 0)
    calls = [
        f'  File "{x.file_name}", line {x.line_num}, in {x.function_name}\n'
        f"    {linecache.getline(x.file_name, x.line_num).strip()}"
        for x in reversed(frames[: depth + _FRAMES_SHOWN])
    ]
    return f"{how} at {frames[depth].file_name}, line {frames[depth].line_num}", calls


def _is_in_a_library(file: str) -> bool:
    """A user's own package may be installed, so others than JAX's count as the user's."""
    is_standard = file.startswith(sysconfig.get_path("stdlib")) and "-packages/" not in file
    return is_standard or file.startswith(_LIBRARIES)
