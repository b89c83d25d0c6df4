"""The floating-point operations of matrix products: how many a function runs, and how fast.

XLA's own estimate counts a loop's body once, and DMC's loops have lengths that depend on the cards.
So the traced program is run with a counter, which follows its loops and branches.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import JaxprEqn, Literal, jaxpr_as_fun
from jax.interpreters.partial_eval import dce_jaxpr

from jaxmarl_envs.errors import InputError
from jaxmarl_port.bench.workload import Workload, timer
from jaxmarl_port.xla.precision import in_precision
from jaxmarl_port.xla.rewriting import calling, operations_in, rewritten

Counted = tuple[list[Any], Any]  # results, and the operations that they took, []
_CALLS = ("jit", "closed_call", "eval_jaxpr", "custom_vjp_call", "remat2")


def matmul(precision: str) -> Workload:
    """The yardstick: large products, in GFLOP.

    They are asked for as the learners ask, so a recent GPU uses TF32.
    """
    size = 1024 if jax.default_backend() == "cpu" else 8192
    matrix = jax.random.normal(jax.random.key(0), (size, size))
    multiply = jax.jit(in_precision(jnp.matmul, precision)).lower(matrix, matrix).compile()

    def work() -> float:
        multiply(matrix, matrix).block_until_ready()
        return 2e-9 * size**3

    return Workload(timer(work))


def count_flops(function: Callable[..., Any], *arguments: Any) -> float:
    """Two for each multiply-add of a floating-point product whose result is used."""

    def count(*arguments: Any) -> Array:
        traced = jax.make_jaxpr(rewritten(function, _drop_custom_derivative))(*arguments)
        is_used = [True] * len(traced.out_avals)
        program, _ = dce_jaxpr(getattr(traced, "jaxpr", traced), is_used, instantiate=True)
        return _run(program, *jax.tree.leaves(arguments), constants=traced.consts)[1]

    # Only the counter is a result, so XLA drops all that decides no loop and no branch.
    return float(jax.jit(count)(*arguments))


def _drop_custom_derivative(operation: JaxprEqn) -> JaxprEqn:
    """With one, operands that only the derivative needs would pass for used."""
    if operation.primitive.name != "custom_jvp_call":
        return operation
    return calling(jaxpr_as_fun(operation.params["call_jaxpr"]), in_place_of=operation)


def _run(program: Any, *arguments: Any, constants: Any = None) -> Counted:
    constants = getattr(program, "consts", ()) if constants is None else constants
    program = getattr(program, "jaxpr", program)
    values = dict(zip([*program.constvars, *program.invars], [*constants, *arguments], strict=True))

    def read(variables: list[Any]) -> list[Any]:
        return [x.val if isinstance(x, Literal) else values[x] for x in variables]

    total = jnp.float32(0)
    for operation in program.eqns:
        results, flops = _apply(operation, read(operation.invars))
        values.update(zip(operation.outvars, results, strict=True))
        total = total if flops is None else total + flops
    return read(program.outvars), total


def _apply(operation: JaxprEqn, operands: list[Any]) -> Counted:
    name, params = operation.primitive.name, operation.params
    if name in _CALLS:
        return _run(params.get("jaxpr") or params["call_jaxpr"], *operands)
    if name == "cond":
        return jax.lax.switch(
            operands[0], [partial(_run, branch) for branch in params["branches"]], *operands[1:]
        )
    if name == "scan":
        return _scan(operation, operands)
    if name == "while":
        return _while(params, operands)
    if any(map(_has_product, operations_in(operation))):
        raise InputError(f"The products inside JAX's operation {name} cannot be counted.")
    result = operation.primitive.bind(*operands, **params)
    results = result if operation.primitive.multiple_results else [result]
    if name != "dot_general" or not jnp.issubdtype(result.dtype, jnp.floating):
        return results, None
    summed_axes = params["dimension_numbers"][0][0]
    return results, 2.0 * result.size * math.prod(operands[0].shape[axis] for axis in summed_axes)


def _has_product(operation: JaxprEqn) -> bool:
    is_product = operation.primitive.name == "dot_general"
    return is_product or any(map(_has_product, operations_in(operation)))


def _scan(operation: JaxprEqn, operands: list[Any]) -> Counted:
    params = operation.params
    body = getattr(params["jaxpr"], "jaxpr", params["jaxpr"])

    def count_unstacked(outside: list[Any], inside: list[Any]) -> int:
        return sum(a.aval.ndim == b.aval.ndim for a, b in zip(outside, inside, strict=True))

    # Versions of JAX name these counts differently, but the shapes tell them too.
    n_carried = count_unstacked(operation.outvars, body.outvars)
    n_whole = count_unstacked(operation.invars, body.invars)
    fixed, first = operands[: n_whole - n_carried], operands[n_whole - n_carried : n_whole]

    def step(carried: list[Any], now: list[Any]) -> tuple[list[Any], Any]:
        results, flops = _run(params["jaxpr"], *fixed, *carried, *now)
        return results[:n_carried], (results[n_carried:], flops)

    last, (stacked, flops) = jax.lax.scan(
        step, first, operands[n_whole:], params["length"], params["reverse"]
    )
    return [*last, *stacked], flops.sum()


def _while(params: dict[str, Any], operands: list[Any]) -> Counted:
    n_test, n_fixed = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]

    def goes_on(now: Counted) -> Array:
        return _run(params["cond_jaxpr"], *operands[:n_test], *now[0])[0][0]

    def step(now: Counted) -> Counted:
        results, flops = _run(params["body_jaxpr"], *operands[n_test:n_fixed], *now[0])
        return results, now[1] + flops

    return jax.lax.while_loop(goes_on, step, (operands[n_fixed:], jnp.float32(0)))
