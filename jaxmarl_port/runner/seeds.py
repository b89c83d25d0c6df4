"""Turns a function of one seed into a program of all seeds on all devices."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any

import jax
from jax import Array
from jax.sharding import NamedSharding, PartitionSpec
from jax.typing import ArrayLike

from jaxmarl_port.core.learner import BATCH_AXIS
from jaxmarl_port.runner.debugging.uncompiled import Uncompiled
from jaxmarl_port.runner.devices import SEED_AXIS, Layout
from jaxmarl_port.xla.eager import is_eager

PER_SEED = PartitionSpec(SEED_AXIS)  # [slots, ...]
PER_GAME = PartitionSpec(SEED_AXIS, BATCH_AXIS)  # [slots, B, ...]


class Stream(IntEnum):
    """A seed's independent random streams. Evaluating therefore never changes training."""

    TRAINING = 0
    CURVE = 1
    FINAL = 2
    MATCH = 3
    CHOICE = 4


def stream_key(seed: ArrayLike, stream: Array | int) -> Array:
    return jax.random.fold_in(jax.random.key(seed), stream)


def evaluation_key(seed: ArrayLike, stream: Array | int, update: Array | int) -> Array:
    return jax.random.fold_in(stream_key(seed, stream), update)


def over_seeds(
    function: Callable[..., Any], layout: Layout, in_specs: Any, out_specs: Any, **jit_options: Any
) -> Any:
    """Jits `function`, of one seed, over a leading axis of slots in every argument and result."""
    if is_eager():
        return Uncompiled(function)

    def of_slots(*arguments: Any) -> Any:
        if not layout.vmaps_seeds:
            # One seed at a time is faster on a CPU, and gives the same numbers in every layout.
            return jax.lax.map(lambda of_seed: function(*of_seed), arguments)
        return jax.vmap(function)(*arguments)

    of_slots.__name__ = function.__name__
    return over_devices(of_slots, layout, in_specs, out_specs, **jit_options)


def over_devices(
    function: Callable[..., Any], layout: Layout, in_specs: Any, out_specs: Any, **jit_options: Any
) -> Any:
    """Jits `function`, of one device's slots, over all devices."""

    def sharded(*arguments: Any) -> Any:
        # On several devices, jax 0.11's compiler crashes on an argument with no elements.
        leaves, structure = jax.tree.flatten(arguments)
        specs = jax.tree.leaves(jax.tree.broadcast(in_specs, arguments))
        filled = [index for index, leaf in enumerate(leaves) if leaf.size]

        def on_device(*parts: Array) -> Any:
            given = dict(zip(filled, parts, strict=True))
            own = [
                given[index] if leaf.size else _empty_part(leaf, shardings(layout, specs[index]))
                for index, leaf in enumerate(leaves)
            ]
            return function(*jax.tree.unflatten(structure, own))

        # Without check_vma=False, the mean of replicated parameters' gradients would be their sum.
        return jax.shard_map(
            on_device,
            mesh=layout.mesh,
            in_specs=tuple(specs[index] for index in filled),
            out_specs=out_specs,
            check_vma=False,
        )(*(leaves[index] for index in filled))

    sharded.__name__ = function.__name__  # names the program in logs and profiles
    return jax.jit(
        sharded,
        in_shardings=shardings(layout, in_specs),
        out_shardings=shardings(layout, out_specs),
        **jit_options,
    )


def shardings(layout: Layout, specs: Any) -> Any:
    return jax.tree.map(lambda spec: NamedSharding(layout.mesh, spec), specs)


def _empty_part(whole: Array, sharding: NamedSharding) -> Array:
    return jax.numpy.zeros(sharding.shard_shape(whole.shape), whole.dtype)
