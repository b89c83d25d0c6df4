"""Where a CPU and an accelerator want different programs.

A CPU pays for arithmetic and for leaving its cache. A GPU pays for each kernel that it launches,
and more for each condition, which it sends to the host.
"""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import jax

from jaxmarl_port.xla.eager import is_eager

Result = TypeVar("Result")

VMAP_SWITCH = "JAXMARL_PORT_VMAP"


def imitates_accelerator() -> bool:
    """Whether the user has asked a CPU to run an accelerator's programs, to try them."""
    return os.environ.get(VMAP_SWITCH, "0") not in ("", "0")


def by_platform(
    *arguments: Any, cpu: Callable[..., Result], accelerator: Callable[..., Result]
) -> Result:
    """One of two ways to the same result, chosen by the device that the program is compiled for."""
    if imitates_accelerator() or is_eager():  # Python too pays for each operation
        return accelerator(*arguments)
    return jax.lax.platform_dependent(*arguments, cpu=cpu, default=accelerator)
