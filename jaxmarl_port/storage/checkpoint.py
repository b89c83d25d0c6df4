"""Checkpoints: safetensors files, which hold no code, with a checksum of all their content."""

import json
import logging
import os
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jaxmarl_envs.errors import InputError
from jaxmarl_port.files.disk import set_aside, write_atomically
from jaxmarl_port.storage.identity import Identity
from jaxmarl_port.storage.tensor_file import DamagedFileError, bytes_of, file_parts, read_arrays
from jaxmarl_port.storage.trees import NamedArrays

logger = logging.getLogger(__name__)

FILE_NAME = re.compile(r"update_([0-9]{10})\.safetensors")
# Stored beside the state's arrays.
_PROGRESS, _METRICS, _IDENTITY, _CHECKSUM = "progress.json", "metrics.csv", "identity.json", "crc32"


Wanted = Callable[[str], bool]


def _any(name: str) -> bool:
    return True


def _none(name: str) -> bool:
    return False


@dataclass(frozen=True)
class Checkpoint:
    update: int
    arrays: NamedArrays  # each [seeds, ...]
    metrics_csv: str = ""  # as far as this update, so that a resume never depends on a torn file
    compile_s: float = 0.0
    train_s: float = 0.0
    identity: Identity | None = None  # of its run. An earlier release's has none

    def renamed(self, starts: Mapping[str, str]) -> "Checkpoint":
        """With the first of these `starts` of each array's path replaced."""

        def rename(name: str) -> str:
            old = next((old for old in starts if f"{name}/".startswith(f"{old}/")), None)
            return name if old is None else starts[old] + name.removeprefix(old)

        return replace(self, arrays={rename(name): x for name, x in self.arrays.items()})


def failures_in(arrays: NamedArrays) -> dict[int, int]:
    """The update at which each lost trial turned NaN, by the trial's index."""
    return {int(i): int(arrays["update"][i]) for i in np.flatnonzero(arrays["failed"])}


class Checkpoints:
    """A run's folder of checkpoints, which keeps the last two good ones.

    It deletes only a checkpoint that it has read or written whole, and that two newer ones replace.
    """

    def __init__(
        self, folder: Path, require_own: Callable[[Checkpoint, Path], None] | None = None
    ) -> None:
        self._folder, self._require_own = folder, require_own
        self._good: list[Path] = []  # oldest first
        self._damaged: list[Path] = []

    def save(self, checkpoint: Checkpoint) -> None:
        path = self._folder / file_name(checkpoint.update)
        self._folder.mkdir(exist_ok=True)
        for in_the_way in {path, *self._damaged}:
            if os.path.lexists(in_the_way):
                logger.warning("%s is kept as %s.", in_the_way, set_aside(in_the_way).name)
        write_checkpoint(path, checkpoint)
        for replaced in self._good[:-1]:
            replaced.unlink(missing_ok=True)
        self._good, self._damaged = [*self._good[-1:], path], []

    def load_latest(self, to_train_on: bool = False, wanted: Wanted = _any) -> Checkpoint | None:
        """The newest checkpoint that is whole, or None if the run has written none.

        A file that cannot be read raises the system's error, as it may well be whole.
        """
        self._good, self._damaged = [], []
        whole = self._newest_first(wanted)
        latest = next(whole, None)
        if self._damaged and latest is None:
            raise InputError(
                f"Every checkpoint in {self._folder} is damaged. Restore one from a copy, "
                "or train anew with another --out."
            )
        if self._damaged and latest:
            logger.warning(
                "%s is damaged. Falling back to the checkpoint before, of update %d.",
                self._damaged[0],
                latest.update,
            )
        if to_train_on:
            next(whole, None)  # the one before, which the next save replaces
        return latest

    def _newest_first(self, wanted: Wanted) -> Iterator[Checkpoint]:
        """Only the first has its arrays, so that two states are never in memory."""
        try:
            names = os.listdir(self._folder)  # noqa: PTH208 - `glob` would hide an error
        except FileNotFoundError:
            return
        for name in sorted(filter(FILE_NAME.fullmatch, names), reverse=True):
            path = self._folder / name
            try:
                checkpoint = read_checkpoint(path, _none if self._good else wanted)
            except DamagedFileError:
                self._damaged.append(path)
            except FileNotFoundError:
                if os.path.lexists(path):
                    raise
                yield from self._newest_first(wanted)  # a live run has just replaced it
                return
            else:
                if name == file_name(checkpoint.update):  # or else it is someone's copy
                    if self._require_own is not None:
                        self._require_own(checkpoint, path)
                    self._good.insert(0, path)
                    yield checkpoint


def file_name(update: int) -> str:
    return f"update_{update:010d}.safetensors"


def updates_in(folder: Path) -> list[int]:
    names = (FILE_NAME.fullmatch(path.name) for path in folder.glob("update_*"))
    return sorted(int(found[1]) for found in names if found)


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    progress = {name: getattr(checkpoint, name) for name in ("update", "compile_s", "train_s")}
    tensors = {name: np.asarray(array) for name, array in checkpoint.arrays.items()}
    tensors[_PROGRESS] = np.frombuffer(json.dumps(progress).encode(), np.uint8)
    tensors[_METRICS] = np.frombuffer(checkpoint.metrics_csv.encode(), np.uint8)
    if (identity := checkpoint.identity) is not None:
        stored = {
            "method": identity.method,
            "options": identity.options,
            "record": identity.record(),
        }
        tensors[_IDENTITY] = np.frombuffer(json.dumps(stored).encode(), np.uint8)
    crc = 0
    for name in sorted(tensors):
        crc = _add_to_checksum(crc, name, tensors[name])
    write_atomically(path, file_parts(tensors | {_CHECKSUM: np.array([crc], np.uint32)}))


def read_checkpoint(path: Path, wanted: Wanted = _any) -> Checkpoint:
    """Every array is checked, and those whose names are `wanted` are kept."""
    tensors, crc = {}, 0
    for name, array in read_arrays(path):
        if name != _CHECKSUM:
            crc = _add_to_checksum(crc, name, array)
        if wanted(name) or name in (_PROGRESS, _METRICS, _IDENTITY, _CHECKSUM):
            tensors[name] = array
    stored = tensors.pop(_CHECKSUM, np.zeros(0))
    if stored.dtype != np.uint32 or stored.tolist() != [crc]:
        raise DamagedFileError
    progress = json.loads(tensors.pop(_PROGRESS).tobytes())
    metrics_csv = tensors.pop(_METRICS).tobytes().decode()
    if _IDENTITY in tensors:
        progress["identity"] = Identity.read(**json.loads(tensors.pop(_IDENTITY).tobytes()))
    return Checkpoint(arrays=tensors, metrics_csv=metrics_csv, **progress)


def _add_to_checksum(crc: int, name: str, array: np.ndarray) -> int:
    crc = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(errors="replace"), crc)
    return zlib.crc32(bytes_of(array), crc)
