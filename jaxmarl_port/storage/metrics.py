"""metrics.csv, with a row per seed and evaluation, and the other CSV files of a run."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxmarl_port.files.disk import write_atomically
from jaxmarl_port.storage.columns import COUNTS, read_csv

Row = Mapping[str, Any]  # numbers, and in a sweep the text `setting`
FIRST_COLUMNS = (*COUNTS, "eval_return")


class MetricsFile:
    """Appends rows as a run goes, after the `text` that its checkpoint held.

    A metric that is new to the run gets a column, which is empty in the rows before.
    """

    def __init__(self, path: Path, names: Sequence[str], text: str = "") -> None:
        self._path = path
        self._write(text or _header(dict.fromkeys([*FIRST_COLUMNS, *names])))

    @property
    def text(self) -> str:
        return self._text.getvalue()

    def append(self, rows: Sequence[Row]) -> None:
        if rows and rows[0].keys() - self._columns:
            self._write(widened(self.text, rows[0]))
        blank = dict.fromkeys(self._columns, math.nan)  # for a metric that the run no longer has
        lines = _lines([blank | dict(row) for row in rows], self._columns)
        self._text.write(lines)
        with self._path.open("ab") as file:
            file.write(lines.encode())

    def _write(self, text: str) -> None:
        self._text, self._columns = io.StringIO(), columns_of(text)
        self._text.write(text)
        write_atomically(self._path, text.encode())


class AgentsFile:
    """agents.csv: each agent's return, in the evaluations where they differ."""

    def __init__(self, path: Path, last_update: int) -> None:
        """Keeps the rows up to `last_update`, as a killed run may have outlived its checkpoint."""
        self._path = path
        columns = read_agents(path)
        self._columns = list(columns)
        if columns:
            kept = [row for row in as_rows(columns) if row["update"] <= last_update]
            write_rows(path, kept, self._columns)

    def append(self, rows: Sequence[Row]) -> None:
        if rows and not self._columns:
            self._columns = list(rows[0])
            write_rows(self._path, rows, self._columns)
        elif rows:
            with self._path.open("ab") as file:
                file.write(_lines(rows, self._columns).encode())


class ClockFile:
    """clock.csv: the seconds of training before each evaluation.

    They stand apart from metrics.csv, which is the same on every machine and after every resume.
    """

    def __init__(self, path: Path, last_update: int) -> None:
        """Keeps the rows up to `last_update`, as a killed run may have outlived its checkpoint."""
        self._path = path
        kept = [_clock_line(*row) for row in read_clock(path).items() if row[0] <= last_update]
        write_atomically(path, b"".join([b"update,train_s\n", *kept]))

    def append(self, update: int, train_s: float) -> None:
        with self._path.open("ab") as file:
            file.write(_clock_line(update, train_s))


def write_rows(path: Path, rows: Sequence[Row], columns: Sequence[str]) -> None:
    write_atomically(path, (_header(columns) + _lines(rows, columns)).encode())


def as_rows(columns: dict[str, np.ndarray]) -> Iterator[dict[str, Any]]:
    for cells in zip(*(column.tolist() for column in columns.values()), strict=True):
        row = dict(zip(columns, cells, strict=True))
        yield row | {name: int(row[name]) for name in COUNTS}


def read_agents(path: Path) -> dict[str, np.ndarray]:
    """As `read_metrics`. There is no such file while the agents' returns are equal."""
    fix = "Correct it, or delete it and lose the agents' returns."
    return read_csv(path, COUNTS, fix) if path.is_file() else {}


def read_initial(path: Path) -> dict[str, np.ndarray]:
    """The same for the evaluation before the first update, which older runs lack."""
    fix = "Correct it, or delete it and lose the curve's first point."
    return read_csv(path, FIRST_COLUMNS, fix) if path.is_file() else {}


def read_clock(path: Path) -> dict[int, float]:
    """Seconds by update. A run of an earlier release has none."""
    if not path.is_file() or not path.stat().st_size:
        return {}
    columns = read_csv(path, ("update", "train_s"), "Correct it, or delete it and lose the times.")
    rows = zip(columns["update"].tolist(), columns["train_s"].tolist(), strict=True)
    return {int(update): seconds for update, seconds in rows if not math.isnan(seconds)}


def columns_of(text: str) -> list[str]:
    return next(csv.reader(text.splitlines()[:1]), [])


def widened(text: str, names: Iterable[str]) -> str:
    """The `text` of a file, with an empty column at its end for each of `names` that it lacks."""
    columns = columns_of(text)
    new = [name for name in names if name not in columns]
    if not (text and new):
        return text
    rows = (f"{row}{',' * len(new)}\n" for row in text.splitlines()[1:])
    return "".join([_header([*columns, *new]), *rows])


def last_update(text: str) -> int:
    """Of the last row in the `text` of a file, or 0."""
    lines = text.splitlines()
    rows = list(csv.DictReader([*lines[:1], *lines[1:][-1:]]))
    return int(rows[0]["update"]) if rows else 0


def read_metrics(path: Path) -> dict[str, np.ndarray]:
    """Each column, [rows], with NaN for an empty cell. A sweep's `setting` is text."""
    return read_csv(path, FIRST_COLUMNS, "Correct it, or resume the run to write it again.")


def _header(columns: Iterable[str]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(columns)
    return text.getvalue()


def _lines(rows: Sequence[Row], columns: Sequence[str]) -> str:
    return "".join(",".join(_cell(row[name]) for name in columns) + "\n" for row in rows)


def _cell(value: float | str) -> str:
    if isinstance(value, int | str):
        return str(value)
    return "" if math.isnan(value) else f"{value:.7g}"


def _clock_line(update: int, train_s: float) -> bytes:
    return f"{update},{train_s:.3f}\n".encode()
