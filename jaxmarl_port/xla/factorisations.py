"""Keeps batches of matrix factorisations from deadlocking a CPU.

In jax 0.10 a batch waits for XLA's threads while holding one of them, so as many batches at once as
there are threads wait for ever. Orthogonal initial weights under `vmap` are the usual source.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
from jax.custom_batching import sequential_vmap
from jax.extend.core import JaxprEqn

from jaxmarl_port.xla.rewriting import calling, rewritten

_OF_LAPACK = {
    *("qr", "geqrf", "geqp3", "householder_product", "ormqr", "svd", "eig", "eigh", "schur"),
    *("cholesky", "lu", "triangular_solve", "hessenberg", "tridiagonal"),
}


def one_matrix_at_a_time(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` of arrays, with the same results. It also holds under a later `vmap`."""
    return rewritten(function, _unbatch)


def _unbatch(operation: JaxprEqn) -> JaxprEqn:
    if operation.primitive.name not in _OF_LAPACK:
        return operation
    factorise: Any = sequential_vmap(partial(operation.primitive.bind, **operation.params))
    for _ in operation.invars[0].aval.shape[:-2]:  # type: ignore[attr-defined]
        factorise = jax.vmap(factorise)
    return calling(factorise, in_place_of=operation)
