"""Whether a run fits its devices, and whether it fills them."""

import ctypes
import math
import platform
from collections.abc import Callable
from typing import Any

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import MAX_TRIALS, Config, Footprint
from jaxmarl_port.runner.devices import Layout
from jaxmarl_port.runner.machine import host_memory

# With less working memory than this, an H100 is estimated to spend longer on launching an
# update's kernels than on running them. Its rates with 1 and 128 seeds put that at 100 to 400 MiB.
BUSY_BYTES = 256 * 2**20
# Of the states on a device, with the seeds that we advise. It fits any card, and saves in seconds.
_MOST_ADVISED_BYTES = 2**31
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def require_memory(footprint: Footprint, layout: Layout) -> None:
    """Refuses a run that cannot fit, before anything is allocated."""
    at_once = layout.seeds_per_device if layout.vmaps_seeds else 1
    working = footprint.working_bytes * at_once // layout.split.count
    per_device = footprint.state_bytes * layout.seeds_per_device + working
    if problem := _shortage(per_device, footprint.state_bytes * layout.n_slots, layout):
        raise InputError(f"{problem} {footprint.advice}")


def require_memory_for(compiled: Any, config: Config, layout: Layout) -> None:
    """The same by XLA's plan, which also knows a method that gives no estimate."""
    if problem := _shortage(planned_bytes(compiled), 0, layout):
        raise InputError(f"{problem} {config.footprint().advice}")


def _shortage(per_device: int, all_states: int, layout: Layout) -> str | None:
    # Saving gathers the state from its shards, and from other processes' messages.
    copies = 2 if layout.processes.count == 1 else 3
    on_host = copies * all_states if layout.processes.is_first else 0
    devices, on_device = layout.mesh.local_devices, None
    if layout.on_cpu:
        on_host += per_device * len(devices)
    elif limit := (devices[0].memory_stats() or {}).get("bytes_limit"):
        on_device = shortage(per_device, limit, "each device")
    return on_device or shortage(on_host, host_memory(), "this process")


def shortage(needed: int, limit: int, owner: str) -> str | None:
    """A sentence, if there is one."""
    if needed <= limit:
        return None
    return (
        f"This run needs about {needed / 1e9:,.1f} GB of memory, and {owner} has "
        f"{limit / 1e9:,.1f} GB."
    )


def keep_freed_pages() -> None:
    """Or glibc gives a CPU's temporaries back after each call, and the next pays for every page."""
    if platform.libc_ver()[0] == "glibc":
        set_option = ctypes.CDLL(None).mallopt
        set_option(_M_MMAP_THRESHOLD, 32 * 2**20)  # the most that it allows
        set_option(_M_TRIM_THRESHOLD, 256 * 2**20)


def planned_bytes(compiled: Any) -> int:
    """What a compiled program holds on one device: arguments, results and temporaries."""
    plan = compiled.memory_analysis()
    results = plan.output_size_in_bytes - plan.alias_size_in_bytes
    return plan.argument_size_in_bytes + results + plan.temp_size_in_bytes


def working_bytes(compiled: Any) -> int:
    """The part of `planned_bytes` that is not the arguments'."""
    return planned_bytes(compiled) - compiled.memory_analysis().argument_size_in_bytes


def worth_splitting(config: Config, footprint: Footprint) -> Callable[[int], bool]:
    """Whether that many devices can share a seed's batch, and each would still be busy."""
    return lambda count: footprint.working_bytes >= count * BUSY_BYTES and config.can_split(count)


def advise_on_idleness(compiled: Any, config: Config, layout: Layout) -> str | None:
    """How many seeds to train, if the `compiled` update cannot keep an accelerator busy."""
    if layout.on_cpu:
        return None
    plan = compiled.memory_analysis()
    room = min(
        BUSY_BYTES / max(plan.temp_size_in_bytes, 1),
        _MOST_ADVISED_BYTES / max(plan.argument_size_in_bytes, 1),
    )
    if room < 2:
        return None
    per_device = 2 ** math.floor(math.log2(layout.seeds_per_device * room))
    seeds = min(per_device * layout.mesh.size, MAX_TRIALS) // config.n_settings
    return (
        "This run leaves most of each accelerator idle. By estimate, there is room for "
        f"--seeds {seeds}, or for a --sweep of that many runs."
    )
