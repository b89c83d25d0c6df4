"""Reading pickles without running them.

A pickle names functions to call. Here no name is ever imported: it is looked up in a short list of
stand-ins that only build plain data, and any other name is refused.
"""

import io
import pickle
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from jaxmarl_envs.errors import InputError
from jaxmarl_port.files.disk import read_bytes

StandIns = Mapping[tuple[str, str], Any]  # by module and name


class _NumberType:
    """Stands in for numpy.dtype, whose own unpickling trusts the file with its memory layout."""

    def __init__(self, code: str, *flags: object) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "biuf":
            raise ValueError(f"NumPy's {code} is not a number")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])

    def read(self, data: bytes) -> list[Any]:
        return np.frombuffer(data, self.dtype).tolist()


class _Numbers(list[Any]):
    """Stands in for a NumPy array, flattened."""

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.extend(state[2].read(state[4]))


_PLAIN_DATA: dict[tuple[str, str], Any] = {
    ("collections", "OrderedDict"): OrderedDict,
    ("argparse", "Namespace"): SimpleNamespace,
    ("_codecs", "encode"): lambda text, encoding: text.encode("latin1"),  # bytes, in protocol 2
    ("numpy", "dtype"): _NumberType,
    ("numpy", "ndarray"): None,
}
for _core in ("numpy.core", "numpy._core"):
    _PLAIN_DATA[f"{_core}.multiarray", "scalar"] = lambda kind, data: kind.read(data)[0]
    _PLAIN_DATA[f"{_core}.multiarray", "_reconstruct"] = lambda *blank: _Numbers()
    _PLAIN_DATA[f"{_core}.numeric", "_frombuffer"] = lambda data, kind, *shape: kind.read(data)


class _Unpickler(pickle.Unpickler):
    stand_ins: StandIns

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in self.stand_ins:
            raise InputError(
                f"It asks to run {module}.{name}, and only plain data is read. Nothing was run"
            )
        found = self.stand_ins[module, name]
        # A pickle can set attributes on what it is given, so it gets a wrapper of its own.
        if found is SimpleNamespace:
            return type(name, (found,), {})  # an object is rebuilt from a class, not by a call
        return (lambda *arguments: found(*arguments)) if callable(found) else found


def unpickle(
    stream: io.BytesIO,
    stand_ins: StandIns | None = None,
    persistent_load: Callable[[Any], Any] | None = None,
) -> Any:
    """The next pickle in `stream`. NumPy's numbers come back as Python's, its arrays as lists."""
    members = {"stand_ins": _PLAIN_DATA | dict(stand_ins or {})}
    hooks = {"persistent_load": staticmethod(persistent_load)} if persistent_load else {}
    return type("Unpickler", (_Unpickler,), members | hooks)(stream).load()


@contextmanager
def reading(path: Path, expected: str) -> Iterator[bytes]:
    """The file's bytes. Any failure to make sense of them says that it is not `expected`."""
    content = read_bytes(path)
    try:
        yield content
    except InputError as error:
        raise InputError(f"Cannot read {path}. {error}. Give {expected}.") from None
    except Exception:  # a damaged pickle can raise nearly anything
        raise InputError(f"{path} is damaged or cut short, or is not {expected}.") from None
