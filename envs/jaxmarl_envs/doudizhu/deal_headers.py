"""What a table of deals has above them: titles, a spreadsheet's sep= line, and column names."""

import csv
import re
from typing import NamedTuple

from jaxmarl_envs.doudizhu.cards import RANKS

_CARDS = f"{RANKS}XD"
_RUN_OF_CARDS = re.compile(rf"(?:(?:10|[{_CARDS}])[\s,、]*){{10}}", re.IGNORECASE)
_OTHER_LETTER = re.compile(rf"[^\W\d_{_CARDS}]", re.IGNORECASE)
_DELIMITERS = "\t,;|/、 "
_LANDLORD, _DOWN, _UP = (
    re.compile(rf"(?<![a-z]){english}(?![a-z])|{chinese}", re.IGNORECASE)
    for english, chinese in (
        ("landlord", "地主"),
        ("(landlord)?down", "下家"),
        ("(landlord)?up", "上家"),
    )
)


class Header(NamedTuple):
    delimiter: str
    columns: tuple[int, ...]  # of each seat, in order of play
    has_other_columns: bool  # such as a deal's number

    def cells(self, line: str) -> list[str]:
        """Those of the seats, in order of play. One that the line lacks is empty."""
        row = dict(enumerate(_split(line, self.delimiter)))
        return [row.get(column, "") for column in self.columns]

    def in_order(self, hands: list[str]) -> list[str]:
        """`hands` are a line's only cells."""
        return [hands[sorted(self.columns).index(column)] for column in self.columns]


def is_words(line: str) -> bool:
    """Whether it cannot be a deal, even a mistyped one."""
    return bool(_OTHER_LETTER.search(line)) and not _RUN_OF_CARDS.search(line)


def read_header(line: str) -> Header | None:
    """None unless `line` names the peasants, whom only their columns can tell apart."""
    for delimiter in _DELIMITERS if is_words(line) else ():
        row = _split(line, delimiter)
        names = {index: name for index, name in enumerate(row) if name}
        down, up = _take(_DOWN, names), _take(_UP, names)
        if down is not None and up is not None and names:
            landlord = _take(_LANDLORD, names)
            columns = min(names) if landlord is None else landlord, down, up
            # A name may have spaces in it, so those part no further columns.
            return Header(delimiter, columns, len(row) > len(columns) and delimiter != " ")
    return None


def _take(seat: re.Pattern[str], names: dict[int, str]) -> int | None:
    """Removes the shortest name that has the seat, so three_landlord_cards is not the landlord."""
    found = [index for index, name in names.items() if seat.search(name)]
    column = min(found, key=lambda index: len(names[index]), default=None)
    if column is not None:
        del names[column]
    return column


def _split(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # a cell too long to be a name or a hand
        return []
    return [cell.strip() for cell in cells]
