"""Columns of numbers from a CSV file, as a run wrote it or as a spreadsheet saved it again."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest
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


def read_csv(path: Path, required: Sequence[str], fix: str) -> dict[str, np.ndarray]:
    """Each column, [rows], with NaN for an empty cell. The sentence `fix` ends a refusal."""
    lines = read_text(path).split("\n")
    try:
        start, separator, names = _find_header(lines, required)
        if len(next(_cells(lines[-1:], separator))) < len(names):
            lines.pop()  # a live or killed run may have been writing it
        table = _read_table(lines, start, separator, names)
    except (InputError, csv.Error) as error:
        raise InputError(f"Cannot read {path}: {error}. {fix}") from None
    return {name: table[name].astype(str if name == _TEXT else float) for name in names if name}


def _find_header(lines: list[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    """Its line's number, the separator and the columns' names."""
    known = {*required, _TEXT}
    headers = (
        (number, separator, [x.lower() if x.lower() in known else x for x in cells])
        for number, line in enumerate(lines[:_HEADER_WITHIN], start=1)
        for separator in _SEPARATORS
        for cells in _cells([line], separator)
    )
    number, separator, names = first = next(headers)
    if not {*required} <= {*names}:  # so it is not as a run wrote it
        candidates = [first, *headers]
        number, separator, names = max(candidates, key=lambda each: len({*required} & {*each[2]}))
    for name in required:
        if name not in names:
            raise InputError(f"it has no column {name}")
    for name in filter(None, names):
        if names.count(name) > 1:
            raise InputError(f"it has two columns {name}")
    if any(re.match(rf'"?\d+"?[{separator}]', line) for line in lines[:number]):
        raise InputError("it has rows above its header")  # where a sort has moved it
    return number, separator, names


def _read_table(lines: list[str], start: int, separator: str, names: list[str]) -> np.ndarray:
    """NumPy reads what a run writes, several times as fast as a cell at a time."""
    row = [(name, object if name == _TEXT else float) for name in names if name]
    if separator == "," and all(names) and any(lines[start:]):
        filled = (f"{x},".replace(",,", ",nan,").replace(",,", ",nan,")[:-1] for x in lines[start:])
        texts: Any = {names.index(_TEXT): _label} if _TEXT in names else None
        strict = [(name, int if name in COUNTS else kind) for name, kind in row]
        with suppress(ValueError):
            return np.loadtxt(
                filled,
                strict,
                comments=None,
                delimiter=",",
                converters=texts,
                quotechar='"',
                ndmin=1,
            )
    return np.fromiter(_resaved_rows(lines, start, separator, names), row)


def _resaved_rows(
    lines: list[str], start: int, separator: str, names: list[str]
) -> Iterator[tuple]:
    marks: dict[str, tuple[int, str]] = {}  # a line and a number with each decimal mark
    for line, cells in enumerate(_cells(lines[start:], separator), start + 1):
        if not any(cells):
            continue
        if any(cells[len(names) :]) or any(names[len(cells) :]):
            raise InputError(f"line {line} has {len(cells)} cells, not {len(names)}")
        named = [(name, x) for name, x in zip_longest(names, cells) if name or x]
        yield tuple(_value(cell, name, line) for name, cell in named)
        for name, cell in named:
            for mark in ".," if name != _TEXT else "":
                if mark in cell and (mark not in marks or not _THOUSANDS.fullmatch(cell)):
                    marks[mark] = line, cell
    if "," in marks and "." in marks:  # so one of them may group thousands
        line, cell = marks["."]
        raise _refuse(*marks[","], f"has a comma, but {cell!r} in line {line} a point")
    # Semicolons go with decimal commas. Elsewhere, some number must prove the comma decimal.
    if "," in marks and separator != ";" and _THOUSANDS.fullmatch(marks[","][1]):
        raise _refuse(*marks[","], "may have a decimal comma or a thousands separator")


def _value(cell: str, name: str, line: int) -> float | str:
    if name == _TEXT:
        return _label(cell)
    if not name:
        raise _refuse(line, cell, "is in a column without a name")
    if not cell and name not in COUNTS:
        return math.nan
    try:
        value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise _refuse(line, cell, f"is not a number, in the column {name!r}") from None
    if name in COUNTS and (_THOUSANDS.fullmatch(cell) or not value.is_integer()):
        raise _refuse(line, cell, f"is not a plain whole number, in the column {name!r}")
    return value


def _label(cell: str) -> str:
    return "" if cell == "nan" else " ".join(cell.split())


def _cells(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ([cell.strip() for cell in row] for row in rows)


def _refuse(line: int, cell: str, fault: str) -> InputError:
    return InputError(f"{cell[:40]!r} in line {line} {fault}")
