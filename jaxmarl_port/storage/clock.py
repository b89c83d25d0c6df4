"""clock.csv: the seconds of training before each evaluation.

They stand apart from metrics.csv, which is the same on every machine and after every resume.
"""

import math
from pathlib import Path

from jaxmarl_port.files.disk import write_atomically
from jaxmarl_port.storage.columns import read_csv


class ClockFile:
    def __init__(self, path: Path, last_update: int) -> None:
        """Keeps the rows up to `last_update`, as a killed run may have outlived its checkpoint."""
        self._path = path
        kept = [_row(*row) for row in read_clock(path).items() if row[0] <= last_update]
        write_atomically(path, b"".join([b"update,train_s\n", *kept]))

    def append(self, update: int, train_s: float) -> None:
        with self._path.open("ab") as file:
            file.write(_row(update, train_s))


def read_clock(path: Path) -> dict[int, float]:
    """Seconds by update. A run of an earlier release has none."""
    if not path.is_file() or not path.stat().st_size:
        return {}
    columns = read_csv(path, ("update", "train_s"), "Correct it, or delete it and lose the times.")
    rows = zip(columns["update"].tolist(), columns["train_s"].tolist(), strict=True)
    return {int(update): seconds for update, seconds in rows if not math.isnan(seconds)}


def _row(update: int, train_s: float) -> bytes:
    return f"{update},{train_s:.3f}\n".encode()
