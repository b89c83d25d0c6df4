"""Changes the operations of a traced function, at any depth."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
from jax.extend.core import Jaxpr, JaxprEqn, jaxpr_as_fun

from jaxmarl_envs.errors import InputError

Rule = Callable[[JaxprEqn], JaxprEqn]


def rewritten(
    function: Callable[..., Any], rule: Rule, spared_scope: str | None = None
) -> Callable[..., Any]:
    """`function` of arrays, with `rule` applied to inner operations before outer ones.

    What lies in the named scope `spared_scope` stays. Gradients must be taken inside `function`.
    """

    def rewrite(part: Any) -> Any:
        """A program, or any parameter of an operation, as that may hold programs of its own.

        What does not change stays the same object, as JAX's caches go by that.
        """
        if isinstance(part, Jaxpr):
            operations = list(map(rewrite_operation, part.eqns))
            return part if _are_same(operations, part.eqns) else part.replace(eqns=operations)
        if _is_closed_program(part):
            inner = rewrite(part.jaxpr)
            return part if inner is part.jaxpr else part.replace(jaxpr=inner)
        if isinstance(part, tuple):
            parts = list(map(rewrite, part))
            return part if _are_same(parts, part) else getattr(part, "_make", tuple)(parts)
        return part

    def rewrite_operation(operation: JaxprEqn) -> JaxprEqn:
        if spared_scope and spared_scope in str(operation.source_info.name_stack):
            return operation
        params = {name: rewrite(value) for name, value in operation.params.items()}
        is_same = _are_same(params.values(), operation.params.values())
        return rule(operation if is_same else operation.replace(params=params))

    def call(*arguments: Any, **named: Any) -> Any:
        program, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments, **named)
        program = _in_plain_operations(program)
        results = jaxpr_as_fun(rewrite(program))(*jax.tree.leaves((arguments, named)))
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return call


def _in_plain_operations(program: Any) -> Any:
    """`program`, with JAX's high-level operations spelt out, as they hide their bodies.

    Options such as `jax_remat3` bring them, and later versions may do so by default.
    """
    if not program.is_high:
        return program
    plain = jax.jit(jaxpr_as_fun(program)).trace(*program.in_avals).lojax.jaxpr
    if plain.is_high or len(plain.in_avals) != len(program.in_avals):
        raise InputError(
            f"jax {jax.__version__} has traced operations that cannot be looked into here. Turn "
            "off JAX's experimental options, such as jax_remat3, or install an earlier jax."
        )
    return plain


def operations_in(operation: JaxprEqn) -> Iterator[JaxprEqn]:
    """Those of its body or its branches."""
    for value in operation.params.values():
        for part in value if isinstance(value, tuple) else (value,):
            if isinstance(part, Jaxpr) or _is_closed_program(part):
                yield from part.eqns


def calling(function: Callable[..., Any], in_place_of: JaxprEqn) -> JaxprEqn:
    """An operation with the same operands and results as `in_place_of`."""
    (call,) = jax.make_jaxpr(jax.jit(function))(*(x.aval for x in in_place_of.invars)).eqns
    return call.replace(invars=in_place_of.invars, outvars=in_place_of.outvars)


def _are_same(these: Iterable[Any], those: Iterable[Any]) -> bool:
    return all(this is that for this, that in zip(these, those, strict=True))


def _is_closed_program(part: Any) -> bool:
    """Before jax 0.11, a program with its constants has a class of its own."""
    return hasattr(part, "consts") and isinstance(getattr(part, "jaxpr", None), Jaxpr)
