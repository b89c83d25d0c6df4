"""Finds devices and lays seeds out on them."""

import contextlib
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.learner import BATCH_AXIS, Split
from jaxmarl_port.runner.cluster.processes import ProcessGroup
from jaxmarl_port.runner.machine import count_cores
from jaxmarl_port.xla.eager import is_eager
from jaxmarl_port.xla.platforms import VMAP_SWITCH, imitates_accelerator

SEED_AXIS = "seeds"
# Each CPU device is a thread, and XLA's pool stops growing here, so more would deadlock.
MAX_CPU_DEVICES = 256


@dataclass(frozen=True)
class Layout:
    """A mesh of devices, [seed groups, devices that share a seed's batch].

    In a sweep, `n_seeds` counts every setting's.
    """

    mesh: Mesh
    n_seeds: int
    processes: ProcessGroup = field(default_factory=ProcessGroup, compare=False)

    @classmethod
    def spread(
        cls,
        devices: Sequence[Any],
        n_seeds: int,
        can_split: Callable[[int], bool],
        processes: ProcessGroup | None = None,
    ) -> "Layout":
        """Seeds spread over devices first. Devices left over split each seed's batch."""
        processes = processes or ProcessGroup()
        devices = devices[:1] if is_eager() else devices
        groups = min(len(devices), n_seeds)
        per_seed = next((k for k in range(len(devices) // groups, 1, -1) if can_split(k)), 1)
        if groups * per_seed < processes.count:
            raise InputError(
                f"There is work for {groups * per_seed} device(s) only, as the seeds' batches do "
                "not divide among more. Raise --seeds, or lower --n-processes from "
                f"{processes.count}."
            )
        grid = np.array(_take_evenly(devices, groups * per_seed)).reshape(groups, per_seed)
        return cls(Mesh(grid, (SEED_AXIS, BATCH_AXIS)), n_seeds, processes)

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

    @property
    def vmaps_seeds(self) -> bool:
        """Whether a device's seeds run side by side, as an accelerator needs, or in turn."""
        return (not self.on_cpu or imitates_accelerator()) and not is_eager()

    def pad(self, per_seed: Any, slots: slice = slice(None)) -> Any:
        """[seeds, ...] to these of [slots, ...], by repeating the last seed."""
        chosen = np.arange(self.n_slots)[slots]
        if chosen[-1] < self.n_seeds:
            return per_seed[chosen[0] : chosen[-1] + 1]  # a view, as a state may be large
        return per_seed[np.minimum(chosen, self.n_seeds - 1)]


def _take_evenly(devices: Sequence[Any], count: int) -> list[Any]:
    """`count` of `devices`, in their order, with as many from one process as from another."""
    by_process = itertools.groupby(devices, lambda device: device.process_index)
    ranks = [rank for _, own in by_process for rank, _ in enumerate(own)]
    by_rank = sorted(range(len(devices)), key=lambda index: ranks[index])
    return [devices[index] for index in sorted(by_rank[:count])]


def find_devices(n_devices: int | None, n_seeds: int | None) -> list[Any]:
    """Up to `n_devices` accelerators, or as many made from the CPU if there is none."""
    cpu_devices = n_devices or min(count_cores(), n_seeds or 1, MAX_CPU_DEVICES)
    reserve_cpu_devices(cpu_devices)
    return choose_devices(jax.local_devices(), n_devices, cpu_devices)


def reserve_cpu_devices(count: int | None) -> None:
    """By default one for each core. Call it before a game is built, as that may start JAX."""
    count = count or min(count_cores(), MAX_CPU_DEVICES)
    if jax.config.jax_num_cpu_devices < count <= MAX_CPU_DEVICES:  # type: ignore[attr-defined]
        with contextlib.suppress(RuntimeError):  # JAX has started, and keeps the count it has
            jax.config.update("jax_num_cpu_devices", count)


def pool_devices(own: Sequence[Any], processes: ProcessGroup) -> list[Any]:
    """The devices that all processes have chosen, in the processes' order."""
    by_id = {device.id: device for device in jax.devices()}
    return [
        by_id[number]
        for ids in processes.all_gather([device.id for device in own])
        for number in ids
    ]


def choose_devices(found: Sequence[Any], n_devices: int | None, cpu_devices: int) -> list[Any]:
    kind = found[0].platform.upper()
    if n_devices is None:
        return list(found[:cpu_devices] if kind == "CPU" else found)
    if n_devices <= len(found) or kind != "CPU":
        return list(found[:n_devices])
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


def describe_devices(
    layout: Layout, n_devices: int, n_asked_for: int, is_too_small: bool = False
) -> str:
    """One line on where the seeds run. An update may be `is_too_small` to be split further."""
    plural = "s" if n_devices > 1 else ""
    if layout.on_cpu:
        line = f"No accelerator found: using {n_devices} CPU device{plural}"
    else:
        line = f"Using {n_devices} {layout.mesh.devices.flat[0].device_kind} device{plural}"
    if layout.processes.count > 1:
        line += f" in {layout.processes.count} processes"
    elif layout.on_cpu:
        line += f" on {count_cores()} core{'s' if count_cores() > 1 else ''}"
    if layout.on_cpu and layout.vmaps_seeds:
        line += f", with an accelerator's programs as {VMAP_SWITCH} asks"
    if n_devices < n_asked_for:
        line += f" for the same {layout.n_seeds} seed(s), since --n-devices {n_asked_for} is more "
        line += "than there are"
    if layout.split.count > 1:
        line += f", {layout.split.count} to a seed"
    if idle := n_devices - layout.mesh.size:
        line += f"; {idle} idle, as " + (
            "an update this small would not fill them. --seeds or --n-devices puts them to work"
            if is_too_small
            else "the seeds' batches do not divide among more"
        )
    return line + "."
