"""Columns of numbers from a CSV file, as a run wrote it or as a spreadsheet saved it again."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from jaxmarl_envs.errors import InputError
from jaxmarl_port.files.disk import read_text

_TEXT = "setting"  # the only column that holds no numbers
COUNTS = ("seed", "update", "env_steps")
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 20  # lines, as a title or Excel's `sep=;` may come first
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_BLOCK_OF_LINES = re.compile(r"(?s:.{1,1000000}).*\n?")


def read_csv(path: Path, required: Sequence[str], fix: str) -> dict[str, np.ndarray]:
    """Each column, [rows], with NaN for an empty cell. The sentence `fix` ends a refusal."""
    text = read_text(path)
    try:
        return _Table(text, required).columns()
    except (InputError, csv.Error) as error:
        raise InputError(f"Cannot read {path}: {error}. {fix}") from None


class _Table:
    def __init__(self, text: str, required: Sequence[str]) -> None:
        self._text = text
        self._labels: dict[str, int] = {}  # while reading, a text cell is its number here
        self._marks: dict[str, tuple[int, str]] = {}  # a line and number with each decimal mark
        self._separator, self._names, self._start = _find_header(text, required)
        last_line = text[max(self._start, text.rfind("\n") + 1) :]
        # A live or killed run may have been writing it.
        is_torn = len(_cells(last_line, self._separator)) < len(self._names)
        self._stop = len(text) - len(last_line) if is_torn else len(text)

    def columns(self) -> dict[str, np.ndarray]:
        try:
            columns = self._as_written()
        except ValueError:
            table: np.ndarray = np.fromiter(
                self._as_resaved(), np.dtype((float, (len(self._names),)))
            )
            columns = {name: x for name, x in zip(self._names, table.T, strict=True) if name}
            self._require_one_decimal_mark()
        if _TEXT in columns:
            columns[_TEXT] = np.array(list(self._labels), str)[columns[_TEXT].astype(int)]
        return columns

    def _as_written(self) -> dict[str, np.ndarray]:
        """Several times as fast, but raises ValueError for anything that a run does not write."""
        if self._separator != "," or not all(self._names) or not next(self._blocks(), "").strip():
            raise ValueError
        row = np.dtype([(name, int if name in COUNTS else float) for name in self._names])
        filled = (
            block.replace(",,", ",nan,").replace(",,", ",nan,").replace(",\n", ",nan\n")
            for block in self._blocks()
        )
        texts: Any = {self._names.index(_TEXT): self._label} if _TEXT in self._names else None
        table = np.loadtxt(
            _lines(filled),
            row,
            comments=None,
            delimiter=",",
            converters=texts,
            quotechar='"',
            ndmin=1,
        )
        if "nan" in self._labels:  # an empty text
            raise ValueError
        return {name: table[name].astype(float, copy=False) for name in self._names}

    def _as_resaved(self) -> Iterator[list[float]]:
        before = self._text.count("\n", 0, self._start)
        reader = csv.reader(
            _lines(self._blocks()), delimiter=self._separator, skipinitialspace=True
        )
        for row in reader:
            cells, number = list(map(str.strip, row)), before + reader.line_num
            if not any(cells):
                continue
            if any(cells[len(self._names) :]) or any(self._names[len(cells) :]):
                raise InputError(f"line {number} has {len(cells)} cells, not {len(self._names)}")
            named = zip_longest(self._names, cells[: len(self._names)], fillvalue="")
            yield [self._number(cell, name, number) for name, cell in named]

    def _number(self, cell: str, name: str, line: int) -> float:
        if name == _TEXT:
            return self._label(cell)
        if not cell and name not in COUNTS:
            return math.nan
        if not name:
            raise _refuse(line, cell, "is in a column without a name")
        try:
            value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            raise _refuse(line, cell, f"is not a number, in the column {name!r}") from None
        if name in COUNTS and (_THOUSANDS.fullmatch(cell) or not value.is_integer()):
            raise _refuse(line, cell, f"is not a plain whole number, in the column {name!r}")
        for mark in ".,":
            if mark in cell and (mark not in self._marks or not _THOUSANDS.fullmatch(cell)):
                self._marks[mark] = line, cell
        return value

    def _require_one_decimal_mark(self) -> None:
        """Else one of them may group thousands."""
        if "," not in self._marks:
            return
        line, cell = self._marks[","]
        if "." in self._marks:
            other_line, other = self._marks["."]
            raise _refuse(line, cell, f"has a comma, but {other!r} in line {other_line} a point")
        # Semicolons go with decimal commas. Elsewhere, some number must prove the comma decimal.
        if self._separator != ";" and _THOUSANDS.fullmatch(cell):
            raise _refuse(line, cell, "may have a decimal comma or a thousands separator")

    def _label(self, cell: str) -> int:
        return self._labels.setdefault(" ".join(cell.split()), len(self._labels))

    def _blocks(self) -> Iterator[str]:
        """So that a long file is never copied whole."""
        return (found[0] for found in _BLOCK_OF_LINES.finditer(self._text, self._start, self._stop))


def _find_header(text: str, required: Sequence[str]) -> tuple[str, list[str], int]:
    """The separator, the columns' names, and where in `text` the rows start."""

    def names_in(line: str, separator: str) -> list[str]:
        return [
            x.lower() if x.lower() in (*required, _TEXT) else x for x in _cells(line, separator)
        ]

    headers = (
        (separator, names_in(line[0], separator), line.end())
        for line in islice(re.finditer(r"(?m)^.*\n?", text), _HEADER_WITHIN)
        for separator in _SEPARATORS
    )
    separator, names, start = max(headers, key=lambda header: len({*required} & {*header[1]}))
    for name in required:
        if name not in names:
            raise InputError(f"it has no column {name}")
    for name in filter(None, names):
        if names.count(name) > 1:
            raise InputError(f"it has two columns {name}")
    if re.search(rf'(?m)^"?\d+"?[{separator}]', text[:start]):  # a sort can move the header
        raise InputError("it has rows above its header")
    return separator, names, start


def _lines(blocks: Iterable[str]) -> Iterator[str]:
    return chain.from_iterable(block.removesuffix("\n").split("\n") for block in blocks)


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _refuse(line: int, cell: str, fault: str) -> InputError:
    return InputError(f"{cell[:40]!r} in line {line} {fault}")
