"""The safetensors format, an array at a time.

The format's own library would hold a second copy of a state, or else write through a temporary file
of its own and hide the system's errors.
"""

import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxmarl_port.storage.trees import NamedArrays

_TYPES: dict[str, np.dtype] = {
    f"{kind.upper()}{8 * size}": np.dtype(f"<{kind}{size}")
    for kind, sizes in {"u": (1, 2, 4, 8), "i": (1, 2, 4, 8), "f": (2, 4, 8)}.items()
    for size in sizes
} | {"BOOL": np.dtype(bool), "BF16": np.dtype(jnp.bfloat16), "C64": np.dtype(np.complex64)}
_TYPE_NAMES = {dtype: name for name, dtype in _TYPES.items()}


class DamagedFileError(Exception):
    """The file is cut short or altered."""


def bytes_of(array: np.ndarray) -> memoryview:
    """In C order. It is a view of an array that is in that order."""
    return np.ravel(array).view(np.uint8).data


def file_parts(arrays: NamedArrays) -> Iterator[bytes | memoryview]:
    """The bytes of a file that holds `arrays`."""
    widest_first = sorted(arrays.items(), key=lambda item: -item[1].itemsize)  # so all are aligned
    entries, end = {}, 0
    for name, array in widest_first:
        span = end, (end := end + array.nbytes)
        entries[name] = {
            "dtype": _TYPE_NAMES[array.dtype],
            "shape": array.shape,
            "data_offsets": span,
        }
    header = json.dumps(entries, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    yield len(header).to_bytes(8, "little") + header
    yield from (bytes_of(array) for _, array in widest_first)


def read_arrays(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """In the order of their names."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        start = 8 + int.from_bytes(file.read(8), "little")
        if start > size:
            raise DamagedFileError
        for name, (dtype, shape, offset) in sorted(_layout(file.read(start - 8), size - start)):
            array = np.empty(shape, dtype)
            file.seek(start + offset)
            file.readinto(bytes_of(array))
            yield name, array


def _layout(header: bytes, n_bytes: int) -> list[tuple[str, Any]]:
    """Each array's type, shape and offset. Together they must fill the `n_bytes` that follow."""
    layout, end = [], 0
    try:
        for name, entry in sorted(json.loads(header).items(), key=lambda x: x[1]["data_offsets"]):
            dtype, shape = _TYPES[entry["dtype"]], np.broadcast_shapes(entry["shape"])
            layout.append((name, (dtype, shape, end)))
            if entry["data_offsets"] != [end, (end := end + math.prod(shape) * dtype.itemsize)]:
                raise DamagedFileError
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise DamagedFileError from error
    if end != n_bytes:
        raise DamagedFileError
    return layout
