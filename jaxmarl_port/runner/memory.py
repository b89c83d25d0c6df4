"""Refuses a run that cannot fit, before anything is allocated."""

import contextlib
from pathlib import Path

import psutil

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import Footprint
from jaxmarl_port.core.options import flag
from jaxmarl_port.runner.devices import Layout

# Saving holds the state three times: on the devices, gathered, and as the file's bytes.
_COPIES_WHILE_SAVING = 3
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def require_memory(footprint: Footprint, layout: Layout) -> None:
    held = footprint.state_bytes * layout.n_slots
    on_host = _COPIES_WHILE_SAVING * held
    if layout.on_cpu:
        # A CPU device runs its seeds one after another.
        on_host += held * (layout.split.count - 1)
        on_host += footprint.working_bytes * layout.mesh.size // layout.split.count
    else:
        per_seed = footprint.state_bytes + footprint.working_bytes // layout.split.count
        limit = (layout.mesh.devices.flat[0].memory_stats() or {}).get("bytes_limit")
        if limit:
            _require(per_seed * layout.seeds_per_device, limit, "each device", footprint)
    _require(on_host, host_memory(), "this machine", footprint)


def host_memory() -> int:
    """Bytes of memory that this process could use."""
    limits = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


def _require(needed: int, limit: int, owner: str, footprint: Footprint) -> None:
    if needed > limit:
        levers = " or ".join(flag(name) for name in (*footprint.levers, "seeds"))
        raise InputError(
            f"This run needs about {needed / 1e9:,.1f} GB of memory, and {owner} has "
            f"{limit / 1e9:,.1f} GB. Lower {levers}."
        )
