"""Arrays to and from the devices, which may belong to several processes."""

import json
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from jax import Array
from jax.sharding import NamedSharding

from jaxmarl_port.runner.devices import Layout
from jaxmarl_port.runner.seeds import PER_SEED, shardings
from jaxmarl_port.storage.tensor_file import bytes_of
from jaxmarl_port.storage.trees import NamedArrays, is_key, map_stored


def place(tree: Any, layout: Layout) -> Any:
    """Puts `tree`, which every process holds whole, on the devices. Each leaf is [slots, ...]."""
    sharding = shardings(layout, PER_SEED)
    if layout.processes.count == 1:
        return jax.device_put(tree, sharding)

    def place_leaf(_: str, like: Any, leaf: Any) -> Array:
        whole = np.asarray(jax.random.key_data(leaf) if is_key(leaf) else leaf)
        return jax.make_array_from_callback(like.shape, sharding, whole.__getitem__)

    return map_stored(place_leaf, tree, tree)


def scatter(arrays: NamedArrays, template: Any, layout: Layout, specs: Any) -> Any:
    """Puts the first process's `arrays`, each [seeds, ...], on the devices, as a tree like
    `template`, [slots, ...]. Each process gets only its own devices' parts.

    It empties `arrays` as it goes, so that the host's copy shrinks as the devices' grows.
    """
    processes = layout.processes

    def scatter_leaf(name: str, like: Any, sharding: NamedSharding) -> Array:
        if not like.size:
            empty = np.empty(like.shape, like.dtype)
            return jax.make_array_from_callback(like.shape, sharding, empty.__getitem__)
        whole, indices = arrays.pop(name, None), sharding.devices_indices_map(like.shape)

        def parts_for(process: int) -> list[np.ndarray]:
            theirs = (indices[d] for d in layout.mesh.devices.flat if d.process_index == process)
            return [layout.pad(whole, slots)[:, *rest] for slots, *rest in theirs]

        sent = processes.hand_out(lambda other: b"".join(map(bytes_of, parts_for(other))))
        parts = (
            parts_for(jax.process_index())
            if processes.is_first
            else np.frombuffer(sent, like.dtype).reshape(-1, *sharding.shard_shape(like.shape))
        )
        own = (device for device in layout.mesh.devices.flat if device in layout.mesh.local_devices)
        shards = [jax.device_put(part, device) for part, device in zip(parts, own, strict=True)]
        return jax.make_array_from_single_device_arrays(like.shape, sharding, shards)

    return map_stored(
        scatter_leaf, template, jax.tree.broadcast(shardings(layout, specs), template)
    )


def gather(arrays: Mapping[str, Array], layout: Layout) -> NamedArrays:
    """The whole `arrays` on the first process's host, and nothing on the others."""
    if layout.processes.count == 1:
        return jax.device_get(dict(arrays))
    pieces = {
        json.dumps([name, [axis.start or 0 for axis in shard.index]]): np.array(
            shard.data, order="C"
        )
        for name, array in arrays.items()
        for shard in array.addressable_shards
        if shard.replica_id == 0
    }
    by_process = layout.processes.collect(safetensors.numpy.save(pieces))
    whole = {name: np.empty(x.shape, x.dtype) for name, x in arrays.items()} if by_process else {}
    for content in by_process:
        for label, piece in safetensors.numpy.load(content).items():
            name, starts = json.loads(label)
            whole[name][tuple(map(slice, starts, np.add(starts, piece.shape)))] = piece
    return whole


def fetch(arrays: Mapping[str, Array], layout: Layout) -> NamedArrays:
    """The whole `arrays` on every process's host."""
    whole = announce(gather(arrays, layout), layout)
    return {name: whole[name] for name in arrays}


def announce(arrays: NamedArrays, layout: Layout) -> NamedArrays:
    """The first process's `arrays`, on every process's host."""
    if layout.processes.count == 1:
        return arrays
    ordered = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return safetensors.numpy.load(layout.processes.announce(safetensors.numpy.save(ordered)))
