"""PyTorch's files, read and written without PyTorch."""

import io
import math
import pickle
import struct
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxmarl_envs.errors import InputError
from jaxmarl_port.files.pickles import reading, unpickle

# DouZero's largest file, model.tar, unpacks to 36 MB.
MAX_UNPACKED_BYTES = 2**29
_OLD_FORMAT_MAGIC = 0x1950A86A20F9469CFC6C
_DTYPES: dict[str, Any] = {
    "FloatStorage": np.float32,
    "DoubleStorage": np.float64,
    "HalfStorage": np.float16,
    "BFloat16Storage": jnp.bfloat16,
    "LongStorage": np.int64,
    "IntStorage": np.int32,
    "CharStorage": np.int8,
    "ByteStorage": np.uint8,
    "BoolStorage": np.bool_,
}


@dataclass
class _Storage:
    dtype: np.dtype
    data: bytes = b""


class Tensor(NamedTuple):
    """A view of stored numbers. Check its `shape` before `read`, as a file may claim any."""

    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def read(self) -> np.ndarray:
        """As float32. Raises IndexError if the view leaves its storage."""
        grid = np.indices(self.shape, sparse=True)
        index = self.offset + sum(i * stride for i, stride in zip(grid, self.strides, strict=True))
        return np.frombuffer(self.storage.data, self.storage.dtype)[index].astype(np.float32)


def _tensor(storage: _Storage, offset: int, shape: Any, strides: Any, *flags: object) -> Tensor:
    tensor = Tensor(storage, int(offset), tuple(map(int, shape)), tuple(map(int, strides)))
    if not isinstance(storage, _Storage) or min((tensor.offset, *tensor.strides)) < 0:
        raise ValueError("not a view of a storage")
    return tensor


_STAND_INS: dict[tuple[str, str], Any] = {
    ("torch._utils", "_rebuild_tensor_v2"): _tensor,
    ("torch._utils", "_rebuild_parameter"): lambda tensor, *flags: tensor,
    ("torch", "device"): lambda kind, *index: kind,
    **{("torch", name): name for name in _DTYPES},
}


def read_torch_file(path: Path) -> Any:
    """What torch.save wrote, in either of its formats, with a Tensor for each tensor."""
    storages: dict[str, _Storage] = {}

    def find_storage(reference: tuple[Any, ...]) -> _Storage:
        _, kind, key = reference[:3]  # then the device, which does not matter here
        return storages.setdefault(key, _Storage(np.dtype(_DTYPES[kind])))

    with reading(path, "a state dict saved by PyTorch") as content:
        stream = io.BytesIO(content)
        if content.startswith(b"PK"):
            archive = zipfile.ZipFile(stream)
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"It unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB")
            (main,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
            saved = unpickle(io.BytesIO(archive.read(main)), _STAND_INS, find_storage)
            for key, storage in storages.items():
                storage.data = archive.read(f"{main.removesuffix('.pkl')}/{key}")
            return saved

        # Before PyTorch 1.6: five pickles in a row, then each storage's length and numbers.
        if unpickle(stream) != _OLD_FORMAT_MAGIC:
            raise ValueError("not PyTorch's")
        _version, _system, saved, keys = (
            unpickle(stream, _STAND_INS, find_storage) for _ in range(4)
        )
        for key in keys:
            size = struct.unpack("<Q", stream.read(8))[0] * storages[key].dtype.itemsize
            storages[key].data = stream.read(size)
            if len(storages[key].data) != size:
                raise EOFError
        return saved


def encode_state_dict(tensors: Mapping[str, np.ndarray]) -> bytes:
    """A file that torch.load reads as a dict of float32 tensors, also with `weights_only`."""
    items = b"".join(
        _literal(name) + _tensor_opcodes(str(key), array.shape)
        for key, (name, array) in enumerate(tensors.items())
    )
    opcodes = pickle.EMPTY_DICT + pickle.MARK + items + pickle.SETITEMS
    entries = {"data.pkl": pickle.PROTO + b"\x02" + opcodes + pickle.STOP, "version": b"3\n"}
    for key, array in enumerate(tensors.values()):
        entries[f"data/{key}"] = np.asarray(array, "<f4").tobytes()
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in entries.items():
            archive.writestr(zipfile.ZipInfo(f"archive/{name}"), data)
    return content.getvalue()


def _tensor_opcodes(key: str, shape: tuple[int, ...]) -> bytes:
    """Spelled out, because `pickle` will only name a function that it can import."""
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    storage = _tuple(
        _literal("storage"),
        pickle.GLOBAL + b"torch\nFloatStorage\n",
        _literal(key),
        _literal("cpu"),
        _literal(math.prod(shape)),
    )
    arguments = _tuple(
        storage + pickle.BINPERSID,
        _literal(0),
        _tuple(*map(_literal, shape)),
        _tuple(*map(_literal, strides)),
        pickle.NEWFALSE,  # requires_grad
        pickle.GLOBAL + b"collections\nOrderedDict\n" + pickle.EMPTY_TUPLE + pickle.REDUCE,  # hooks
    )
    return pickle.GLOBAL + b"torch._utils\n_rebuild_tensor_v2\n" + arguments + pickle.REDUCE


def _literal(value: str | int) -> bytes:
    if isinstance(value, int):
        return pickle.BININT + struct.pack("<i", value)
    return pickle.BINUNICODE + struct.pack("<I", len(value.encode())) + value.encode()


def _tuple(*items: bytes) -> bytes:
    return pickle.MARK + b"".join(items) + pickle.TUPLE
