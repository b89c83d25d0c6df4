"""Finds devices and lays seeds out on them."""

import contextlib
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.files import cache_folder
from jaxmarl_port.core.learner import BATCH_AXIS, Split

SEED_AXIS = "seeds"
# Each CPU device is a thread, and XLA's pool stops growing here, so more would deadlock.
MAX_CPU_DEVICES = 256


@dataclass(frozen=True)
class Layout:
    """A mesh of devices, [seed groups, devices that share a seed's batch]."""

    mesh: Mesh
    n_seeds: int

    @classmethod
    def spread(
        cls, devices: Sequence[Any], n_seeds: int, can_split: Callable[[int], bool]
    ) -> "Layout":
        """Seeds spread over devices first. Devices left over split each seed's batch."""
        groups = min(len(devices), n_seeds)
        per_seed = next((k for k in range(len(devices) // groups, 1, -1) if can_split(k)), 1)
        grid = np.array(devices[: groups * per_seed]).reshape(groups, per_seed)
        return cls(Mesh(grid, (SEED_AXIS, BATCH_AXIS)), n_seeds)

    @property
    def split(self) -> Split:
        return Split(self.mesh.shape[BATCH_AXIS])

    @property
    def seeds_per_device(self) -> int:
        return math.ceil(self.n_seeds / self.mesh.shape[SEED_AXIS])

    @property
    def n_slots(self) -> int:
        """The seeds and the padding that evens them out over the devices."""
        return self.seeds_per_device * self.mesh.shape[SEED_AXIS]

    @property
    def on_cpu(self) -> bool:
        return self.mesh.devices.flat[0].platform == "cpu"

    def pad(self, per_seed: Any) -> Any:
        """[seeds, ...] to [slots, ...], by repeating the last seed."""
        return per_seed[np.minimum(np.arange(self.n_slots), self.n_seeds - 1)]


def count_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def find_devices(n_devices: int | None, n_seeds: int | None) -> list[Any]:
    """`n_devices` accelerators, or as many made from the CPU where there is no accelerator."""
    cpu_devices = n_devices or min(count_cores(), n_seeds or 1, MAX_CPU_DEVICES)
    already_asked_for = jax.config.jax_num_cpu_devices  # type: ignore[attr-defined]
    if already_asked_for < cpu_devices <= MAX_CPU_DEVICES:
        with contextlib.suppress(RuntimeError):  # JAX has started, and keeps the count it has
            jax.config.update("jax_num_cpu_devices", cpu_devices)
    return choose_devices(jax.devices(), n_devices, cpu_devices)


def choose_devices(found: Sequence[Any], n_devices: int | None, cpu_devices: int) -> list[Any]:
    kind = found[0].platform.upper()
    if n_devices is None:
        return list(found[:cpu_devices] if kind == "CPU" else found)
    if n_devices <= len(found):
        return list(found[:n_devices])
    if kind != "CPU":
        raise InputError(
            f"--n-devices is {n_devices}, but this machine has {len(found)} {kind} "
            f"device(s). Use --n-devices {len(found)}."
        )
    if n_devices > MAX_CPU_DEVICES:
        raise InputError(
            f"--n-devices is {n_devices}, but at most {MAX_CPU_DEVICES} devices can be made from "
            "a CPU. Lower it: one device can train many seeds."
        )
    raise InputError(
        f"--n-devices is {n_devices}, but JAX has already started with {len(found)} CPU "
        f'device(s). Call jax.config.update("jax_num_cpu_devices", {n_devices}) before '
        "making any array."
    )


def describe_devices(layout: Layout, n_devices: int) -> str:
    """One line on where the seeds run."""
    plural = "s" if n_devices > 1 else ""
    if layout.on_cpu:
        line = f"No accelerator found: using {n_devices} CPU device{plural}"
        line += f" on {count_cores()} core{'s' if count_cores() > 1 else ''}"
    else:
        line = f"Using {n_devices} {layout.mesh.devices.flat[0].device_kind} device{plural}"
    if layout.split.count > 1:
        line += f", {layout.split.count} to a seed"
    if idle := n_devices - layout.mesh.size:
        line += f"; {idle} idle, as the seeds' batches do not divide among more"
    return line + "."


def enable_compilation_cache() -> None:
    """Keeps compiled programs between runs, unless the user has chosen a folder for them."""
    if jax.config.jax_compilation_cache_dir is not None:  # type: ignore[attr-defined]
        return
    folder = cache_folder() / "xla"
    with contextlib.suppress(OSError):  # a read-only home only costs the time to compile
        folder.mkdir(parents=True, exist_ok=True)
        jax.config.update("jax_compilation_cache_dir", str(folder))
