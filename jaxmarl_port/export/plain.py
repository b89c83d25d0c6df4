"""A traced program in plain operations, which the converter can carry for any size of batch."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.core import Tracer
from jax.extend.core import JaxprEqn, Literal
from jax.interpreters.partial_eval import dce_jaxpr

# Each kind of call, and the parameter that holds its body.
_BODIES = {
    "jit": "jaxpr",
    "remat2": "jaxpr",
    "closed_call": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
}
# Each operation that only moves numbers, and the operands that hold those. The rest say where to.
_MOVES = {
    "pad": (0, 1),
    "gather": (0,),
    "scatter": (0, 2),
    "dynamic_slice": (0,),
    "dynamic_update_slice": (0, 1),
}
_BITWISE = {"reduce_or": jax.lax.bitwise_or, "reduce_and": jax.lax.bitwise_and}
_MOST_MOVED = 2**24  # float32 can number so many


def plainly(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` of arrays, without calls, scans, a device's own kernels or unused results.

    What does not depend on traced arguments is worked out at once.
    """

    def call(*arguments: Any) -> Any:
        program, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
        needed, _ = dce_jaxpr(program.jaxpr, [True] * len(program.out_avals), instantiate=True)
        results = _run(needed, program.consts, jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return call


def find_read(function: Callable[..., Any], *arguments: Any) -> Any:
    """For each leaf of `arguments`, of which only shapes count, whether a result depends on it."""
    program = jax.make_jaxpr(function)(*arguments).jaxpr
    _, are_read = dce_jaxpr(program, [True] * len(program.outvars))
    return jax.tree.unflatten(jax.tree.structure(arguments), are_read)


def _run(program: Any, constants: Sequence[Any], arguments: Sequence[Any]) -> list[Any]:
    values = dict(zip([*program.constvars, *program.invars], [*constants, *arguments], strict=True))

    def read(variable: Any) -> Any:
        return variable.val if isinstance(variable, Literal) else values[variable]

    for operation in program.eqns:
        results = _apply(operation, list(map(read, operation.invars)))
        values.update(zip(operation.outvars, results, strict=True))
    return list(map(read, program.outvars))


def _call(body: Any, arguments: Sequence[Any]) -> list[Any]:
    return _run(getattr(body, "jaxpr", body), getattr(body, "consts", ()), arguments)


def _apply(operation: JaxprEqn, operands: list[Any]) -> Sequence[Any]:
    primitive, params = operation.primitive, operation.params
    if primitive.name in _BODIES:
        return _call(params[_BODIES[primitive.name]], operands)
    if primitive.name == "cond" and params.get("branches_platforms"):
        return _call(params["branches"][-1], operands[1:])  # the default, which is not tuned
    if primitive.name == "optimization_barrier":
        return operands
    bind = partial(primitive.bind, **primitive.get_bind_params(params))
    if not _any_traced(operands):
        with jax.ensure_compile_time_eval():
            results = bind(*operands)
    elif primitive.name == "scan":
        results = _unroll(params, operands)
    elif primitive.name in _MOVES:
        results = _move(bind, operands, _MOVES[primitive.name])
    elif primitive.name in _BITWISE and operands[0].dtype != bool:
        results = _fold(_BITWISE[primitive.name], operands[0], params["axes"])
    elif primitive.name == "shift_left":  # ONNX shifts only unsigned numbers
        dtype = jnp.result_type(*operands)
        results = bind(*(jnp.astype(x, f"u{dtype.itemsize}") for x in operands)).astype(dtype)
    else:
        results = bind(*operands)
    return results if primitive.multiple_results else [results]


def _unroll(scan: dict[str, Any], operands: list[Any]) -> list[Any]:
    """Each trip's index is then known, and with it what the trip reads and writes."""
    if "ft_in" in scan:  # newer versions of jax
        n_fixed, n_carried, _ = map(len, scan["ft_in"].unpack())
    else:
        n_fixed, n_carried = scan["num_consts"], scan["num_carry"]
    fixed, carried = operands[:n_fixed], operands[n_fixed : n_fixed + n_carried]
    order, rows = -1 if scan["reverse"] else 1, []
    for trip in range(scan["length"])[::order]:
        with jax.ensure_compile_time_eval():
            sliced = [
                jax.lax.index_in_dim(x, trip, keepdims=False)
                for x in operands[n_fixed + n_carried :]
            ]
        results = _call(scan["jaxpr"], [*fixed, *carried, *sliced])
        carried = results[:n_carried]
        rows.append(results[n_carried:])
    return [*carried, *map(jnp.stack, zip(*rows[::order], strict=True))]


def _move(operation: Callable[..., Array], operands: list[Any], moved: tuple[int, ...]) -> Array:
    """As one look-up in a flat array, if it is known where each number comes from."""
    shapes = [jnp.shape(operands[at]) for at in moved]
    ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])
    if _any_traced([x for at, x in enumerate(operands) if at not in moved]) or (
        ends[-1] > _MOST_MOVED
    ):
        return operation(*operands)
    numbers = np.split(np.arange(ends[-1], dtype=np.float32), ends[:-1])
    numbered = dict(zip(moved, map(np.reshape, numbers, shapes), strict=True))
    with jax.ensure_compile_time_eval():
        sources = np.asarray(operation(*(numbered.get(at, x) for at, x in enumerate(operands))))
    if not ((sources >= 0) & (sources < ends[-1])).all():  # it fills in for an index out of range
        return operation(*operands)
    if np.array_equal(sources.ravel(), numbers[0]):
        return jnp.reshape(operands[moved[0]], sources.shape)
    flat = jnp.concatenate([jnp.ravel(operands[at]) for at in moved])
    look_up = jax.lax.GatherDimensionNumbers((), (0,), (0,))
    indices = sources.astype(np.int32).reshape(-1, 1)
    return jax.lax.gather(flat, indices, look_up, (1,), mode="promise_in_bounds").reshape(
        sources.shape
    )


def _fold(join: Callable[[Array, Array], Array], x: Array, axes: Sequence[int]) -> Array:
    """ONNX has no reduction of bits."""
    for axis in sorted(axes, reverse=True):
        parts = (jax.lax.index_in_dim(x, n, axis, keepdims=False) for n in range(x.shape[axis]))
        x = reduce(join, parts)
    return x


def _any_traced(values: Sequence[Any]) -> bool:
    return any(isinstance(x, Tracer) for x in values)
