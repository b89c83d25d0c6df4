"""Fixed deals, as counts [N, 3, 15] with the seats in order of play."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxmarl_envs.doudizhu.cards import (
    HAND_SIZES,
    N_RANKS,
    RANKS,
    SEATS,
    half_width,
    parse_cards,
    require_in_deck,
)
from jaxmarl_envs.errors import InputError
from jaxmarl_envs.text import decode_text

DOUZERO_CARDS = (*range(3, 15), 17, 20, 30)  # its number for each rank

# Spaces and commas may also part the cards within a hand, so the clearest separator goes first.
_HAND_SEPARATORS = ('"', r"[|;/]", r"\t+", r"\s+", r",", r"、")
_PADDING = " \t,;"  # what a spreadsheet's empty cells leave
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
    """The names of a table's columns. Titles and a spreadsheet's sep= line may stand above."""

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


def read_deals(path: str | Path) -> np.ndarray:
    """The deals in a text file: on each line, the hands of the landlord, down and up.

    Spaces or commas separate the hands, or else `|`, `;`, `/` or tabs if a hand has those inside.
    Blank lines, titles and anything after `#` are skipped. A header may give another order.
    """
    try:
        text = decode_text(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read the deals in {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text. Save it as UTF-8, one deal a line.") from None
    located = ((f"{path}, line {number}", row) for number, row in _rows_of(half_width(text)))
    return _convert_all(located, lambda row: _hands_from_line(*row), str(path))


def deals_from_douzero(deals: object) -> np.ndarray:
    """Converts the contents of a DouZero deal file: a list of dicts from seat names to cards.

    `three_landlord_cards` is ignored, as the landlord's hand includes them.
    """
    if not isinstance(deals, list | tuple):
        raise InputError(f"DouZero's deals are a list of dicts, not a {type(deals).__name__}.")
    located = ((f"Deal {n}", deal) for n, deal in enumerate(deals, start=1))
    return _convert_all(located, _hands_from_dict, "The list")


def _convert_all(
    located: Iterable[tuple[str, Any]], convert: Callable[[Any], list[np.ndarray]], source: str
) -> np.ndarray:
    deals = []
    for place, deal in located:
        try:
            deals.append(convert(deal))
            _require_whole_deck(deals[-1])
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
    if not deals:
        raise InputError(f"{source} holds no deals. Give at least one.")
    return np.array(deals, np.int8)


def _rows_of(text: str) -> Iterator[tuple[int, tuple[str, Header | None]]]:
    """Each line that is to hold a deal, by its number, with the header that it stands under."""
    lines = enumerate((line.partition("#")[0] for line in text.split("\n")), start=1)
    filled = [(number, line) for number, line in lines if line.strip().strip(_PADDING + '"')]
    # If none looks like a deal, the first says why.
    first_deal = next((number for number, line in filled if not _is_words(line)), 0)
    header = None
    for number, line in filled:
        if found := _read_header(line):
            header = found
        elif number >= first_deal:
            yield number, (line, header)


def _hands_from_line(line: str, header: Header | None) -> list[np.ndarray]:
    if header and header.has_other_columns:
        return [parse_cards(hand) for hand in header.cells(line)]
    line = line.strip().strip(_PADDING)
    for separator in _HAND_SEPARATORS:
        hands = [hand for part in re.split(separator, line) if (hand := part.strip(_PADDING))]
        if len(hands) == len(SEATS):
            return [parse_cards(hand) for hand in (header.in_order(hands) if header else hands)]
    raise InputError(f"A deal is three hands, written as {' | '.join(SEATS)}.")


def _hands_from_dict(deal: object) -> list[np.ndarray]:
    hands = []
    for seat in SEATS:
        cards = deal.get(seat) if isinstance(deal, Mapping) else None
        cards = cards.tolist() if isinstance(cards, np.ndarray) else cards
        if not isinstance(cards, list | tuple):
            raise InputError(f"It must be a dict with a list of cards under {seat!r}.")
        for card in cards:
            if not isinstance(card, Integral) or int(card) not in DOUZERO_CARDS:
                raise InputError(
                    f"{card!r} in the hand of {seat} is not a card. Use 3 to 14, 17, 20 and 30."
                )
        hands.append(np.bincount(list(map(DOUZERO_CARDS.index, cards)), minlength=N_RANKS))
    return hands


def _require_whole_deck(hands: list[np.ndarray]) -> None:
    for seat, hand, size in zip(SEATS, hands, HAND_SIZES, strict=True):
        if hand.sum() != size:
            raise InputError(f"The hand of {seat} has {hand.sum()} cards, but needs {size}.")
    require_in_deck(np.sum(hands, axis=0), "the three hands")


def _is_words(line: str) -> bool:
    """Whether it cannot be a deal, even a mistyped one."""
    return bool(_OTHER_LETTER.search(line)) and not _RUN_OF_CARDS.search(line)


def _read_header(line: str) -> Header | None:
    """None unless `line` names the peasants, whom only their columns can tell apart."""
    for delimiter in _DELIMITERS if _is_words(line) else ():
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
