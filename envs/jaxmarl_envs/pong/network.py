"""The learned opponents' networks.

Their weights and activations are whole numbers, and no sum reaches 2**24. Float32 products of such
numbers are exact in any order, so a network moves alike in NumPy and JAX, in a batch of any size.
"""

from functools import cache
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file, save

from jaxmarl_envs.pong.rules import N_ACTIONS, Array, clip

SHIPPED = Path(__file__).with_name("shipped")
LARGEST = 2047  # weight or activation. The 11 bits survive a GPU's TensorFloat-32
UNIT = 256  # stands for 1 in the inputs and the logits

_NOISE_BITS = 10  # for each action
_NOISE_SHIFTS = _NOISE_BITS * np.arange(N_ACTIONS, dtype=np.uint32)
_QUANTILES = (np.arange(2**_NOISE_BITS) + 0.5) / 2**_NOISE_BITS
_GUMBEL = np.round(-UNIT * np.log(-np.log(_QUANTILES))).astype(np.float32)


class Layer(NamedTuple):
    kernel: np.ndarray  # [inputs, outputs] float32
    bias: np.ndarray  # [outputs] float32
    scale: np.ndarray  # [] float32, a power of two that brings the sums back into range


def sample(xp: ModuleType, layers: tuple[Layer, ...], state: Array, draw: Array) -> Array:
    """An action, [...] int32, for a state vector, [..., 6], and random bits, [...] uint32.

    Two players that always took their likeliest action would often rally for ever.
    """
    noise = xp.asarray(_GUMBEL)[(draw[..., None] >> _NOISE_SHIFTS) % len(_GUMBEL)]
    return xp.argmax(logits(xp, layers, state) + noise, axis=-1).astype(np.int32)


def logits(xp: ModuleType, layers: tuple[Layer, ...], state: Array) -> Array:
    """[..., 3], times `UNIT`."""
    x = xp.floor(state * UNIT)
    for number, (kernel, bias, scale) in enumerate(layers):
        x = clip(xp, x, 0 if number else -LARGEST, LARGEST)
        x = xp.floor((x @ kernel + bias) * scale)
    return x


@cache
def load_network(name: str) -> tuple[Layer, ...]:
    arrays = load_file(_path(name))
    return tuple(
        Layer(*(arrays[f"{number}/{field}"] for field in Layer._fields))
        for number in range(len(arrays) // len(Layer._fields))
    )


def save_network(name: str, layers: tuple[Layer, ...]) -> None:
    arrays = {
        f"{number}/{field}": np.array(array, np.float32, order="C")
        for number, layer in enumerate(layers)
        for field, array in layer._asdict().items()
    }
    _path(name).write_bytes(save(arrays))
    load_network.cache_clear()


def _path(name: str) -> Path:
    return SHIPPED / f"{name.lower()}.safetensors"
