"""Unrolls an update's short scans for a GPU, so that no model or method needs to know.

Each trip of a loop launches kernels to count, to slice its inputs and to stack its outputs. In a
small body those outnumber the useful ones. A large body would cost more to compile than it saves.
"""

import logging
from collections.abc import Callable
from typing import Any

import jax
from jax.extend.core import JaxprEqn

from jaxmarl_port.xla.rewriting import calling, operations_in, rewritten
from jaxmarl_port.xla.weight_gradients import keep_backward_kernel

logger = logging.getLogger(__name__)

_SMALL_BODY = 64  # operations
_UNROLLED_BODY = 512


def with_scans_unrolled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` of arrays. A scan that states its own `unroll` keeps it.

    The same pass prepares its convolutions for seeds that run side by side.
    """
    if not _scans_can_be_seen():
        logger.warning(
            "Short loops cannot be unrolled, as jax %s traces them in an unknown form, so a GPU "
            "will train more slowly. Turn off jax_scan3, or install an earlier jax.",
            jax.__version__,
        )
    return rewritten(function, lambda operation: keep_backward_kernel(_unroll(operation)))


def _scans_can_be_seen() -> bool:
    probe = jax.make_jaxpr(lambda x: jax.lax.scan(lambda x, _: (-x, None), x, length=2))(0.0)
    return any(operation.primitive.name == "scan" for operation in probe.eqns)


def _unroll(scan: JaxprEqn) -> JaxprEqn:
    if scan.primitive.name != "scan" or scan.params["unroll"] != 1 or _size(scan) > _SMALL_BODY:
        return scan
    # A divisor, as a remainder would compile the body once more.
    most = max(1, min(scan.params["length"], _UNROLLED_BODY // _size(scan)))
    trips = max(n for n in range(1, most + 1) if scan.params["length"] % n == 0)

    def unrolled(*operands: Any) -> Any:
        # Without the barrier, XLA turns a sum over the stacked outputs into a kernel for each trip.
        return jax.lax.optimization_barrier(
            scan.primitive.bind(*operands, **scan.params | {"unroll": trips})
        )

    return calling(unrolled, in_place_of=scan)


def _size(operation: JaxprEqn) -> int:
    """The operations that XLA will be given for `operation`."""
    inside = sum(map(_size, operations_in(operation)))
    return max(inside, 1) * max(operation.params.get("unroll", 1), 1)
