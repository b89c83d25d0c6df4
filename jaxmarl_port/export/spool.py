"""Steps that come mixed and in any number, written as an .npz file in the order of episodes."""

import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Self

import numpy as np

_BYTES_AT_ONCE = 2**22
_MOST_PARTS = 256  # of a buffer, as each has a cost beside its numbers


class Spool:
    """Holds each array in a nameless file in `folder`, as a temporary folder may lie in memory.

    Rows have `episode`, `step`, `terminated` and `truncated` among their arrays.
    """

    def __init__(self, folder: Path) -> None:
        self.n_rows = 0
        self._folder, self._stack = folder, ExitStack()
        self._files: dict[str, IO[bytes]] = {}
        self._blanks: dict[str, np.ndarray] = {}  # [0, ...]
        self._buffer: list[dict[str, np.ndarray]] = []
        self._buffered_bytes = 0
        # [stretches, 3]: the first episode, first row and length of rows that stay together.
        self._stretches: list[np.ndarray] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def add(self, rows: dict[str, np.ndarray]) -> None:
        """Each [N, ...]. An episode's own must come in order."""
        self._buffer.append(rows)
        self._buffered_bytes += sum(x.nbytes for x in rows.values())
        if self._buffered_bytes >= _BYTES_AT_ONCE or len(self._buffer) >= _MOST_PARTS:
            self._flush()

    def write_npz(self, file: IO[bytes]) -> None:
        self._flush()
        stretches = np.concatenate(self._stretches)
        stretches = stretches[np.argsort(stretches[:, 0], kind="stable")]
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, blank in self._blanks.items():
                header = np.lib.format.header_data_from_array_1_0(blank)
                header["shape"] = (self.n_rows, *blank.shape[1:])
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array_header_1_0(member, header)
                    member.writelines(self._read(name, stretches))
                self._files[name].close()  # which frees its room on the disk

    def _flush(self) -> None:
        if not self._buffer:
            return
        parts, self._buffer, self._buffered_bytes = self._buffer, [], 0
        order = np.argsort(np.concatenate([x["episode"] for x in parts]), kind="stable")
        rows = {name: np.concatenate([x[name] for x in parts])[order] for name in parts[0]}
        for name, array in rows.items():
            if name not in self._files:
                file = self._stack.enter_context(tempfile.TemporaryFile(dir=self._folder))  # noqa: SIM115
                self._files[name], self._blanks[name] = file, np.zeros_like(array[:0], order="C")
            self._files[name].write(array.tobytes())

        episode, gap = rows["episode"], np.diff(rows["episode"])
        has_ended = (rows["terminated"] | rows["truncated"])[:-1]
        follows = (gap == 0) | ((gap == 1) & has_ended & (rows["step"][1:] == 0))
        starts = np.flatnonzero([True, *~follows])
        lengths = np.diff(starts, append=len(episode))
        self._stretches.append(np.stack([episode[starts], self.n_rows + starts, lengths], axis=1))
        self.n_rows += len(episode)

    def _read(self, name: str, stretches: np.ndarray) -> Iterator[bytes]:
        file, blank = self._files[name], self._blanks[name]
        row_bytes = blank.itemsize * int(np.prod(blank.shape[1:]))
        for _, first, length in stretches:
            file.seek(first * row_bytes)
            yield file.read(length * row_bytes)
