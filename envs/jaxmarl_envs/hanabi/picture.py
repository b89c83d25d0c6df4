"""A replay's frames, from NumPy's arrays."""

from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from jaxmarl_envs.hanabi.cards import RANKS, RED
from jaxmarl_envs.hanabi.rules import DISCARD, PLAY, Rules, Table

_COLOURS = ("red", "yellow", "green", "white", "blue")
_PAINTS = ("#e5484d", "#f5d90a", "#46a758", "#f0f0f0", "#52a9ff")
_CLOTH, _UNKNOWN = "#1c2333", "#8b93a7"
_WIDTH, _LEFT, _ROW, _COLUMN = 440, 110, 72, 62  # pixels


def draw_table(rules: Rules, table: Table) -> np.ndarray:
    """The piles, every hand with what its holder knows of each card, and the discards."""
    picture = Image.new("RGB", (_WIDTH, _ROW * (rules.players + 2) + 48), _CLOTH)
    pen = ImageDraw.Draw(picture)

    def draw_card(row: int, column: int, colour: int, number: int) -> None:
        x, y = _LEFT + _COLUMN * column, 56 + _ROW * row
        pen.rounded_rectangle((x, y, x + 40, y + 44), 5, _PAINTS[colour])
        pen.text((x + 20, y + 22), str(number or "-"), "black", anchor="mm", font_size=26)

    deck = sum(int(kinds).bit_count() for kinds in table.deck)
    counts = f"Hints {table.tokens}    Lives {table.lives}    Deck {deck}"
    pen.text((12, 8), f"{counts}\n{_describe_move(rules, table)}", font_size=15)
    pen.text((12, 70), "Piles", font_size=15)
    for colour in range(rules.colours):
        draw_card(0, colour, colour, (int(table.played) >> RANKS * colour & RED).bit_count())

    for seat, row in enumerate(range(1, rules.players + 1)):
        paint = "white" if seat == table.mover else _UNKNOWN
        pen.text((12, 70 + _ROW * row), f"Player {seat}", paint, font_size=15)
        for place in np.flatnonzero(table.hands[seat]).tolist():
            colour, rank = _cards_in(table.hands[seat, place])[0]
            draw_card(row, place, colour, rank + 1)
            colours, ranks = map(set, zip(*_cards_in(table.possible[seat, place]), strict=True))
            x, y = _LEFT + _COLUMN * place, 103 + _ROW * row
            for each in colours:
                pen.rectangle((x + 8 * each, y, x + 8 * each + 6, y + 5), _PAINTS[each])
            for each in ranks:
                pen.text((x + 8 * each, y + 6), str(each + 1), _UNKNOWN, font_size=12)

    top = 60 + _ROW * (rules.players + 1)
    pen.text((12, top), "Discards", font_size=15)
    discards = sorted(card for kinds in table.discards for card in _cards_in(kinds))
    for index, (colour, rank) in enumerate(discards):
        line, column = divmod(index, 25)
        corner = _LEFT + 12 * column, top + 20 * line
        pen.text(corner, str(rank + 1), _PAINTS[colour], font_size=15)
    return np.asarray(picture)


def draw_lines(lines: list[str]) -> np.ndarray:
    picture = Image.new("RGB", (_WIDTH, 24 * (len(lines) + 1)), _CLOTH)
    ImageDraw.Draw(picture).text((12, 12), "\n".join(lines), font_size=16, spacing=6)
    return np.asarray(picture)


def _cards_in(kinds: Any) -> list[tuple[int, int]]:
    """The colour and the rank of each, from 0."""
    return [divmod(kind, RANKS) for kind in range(int(kinds).bit_length()) if kinds >> kind & 1]


def _describe_move(rules: Rules, table: Table) -> str:
    move = table.last_move
    actor, kind, target, told = (int(x).bit_length() - 1 for x in move[:4])
    if actor < 0:
        return "The cards are dealt"
    if kind not in (PLAY, DISCARD):
        names = [*_COLOURS[: rules.colours], *range(1, RANKS + 1)]
        return f"Player {actor} hints {names[told]} to player {target}"
    colour, rank = _cards_in(move.card)[0]
    verb = "discards" if kind == DISCARD else "plays" if move.gains else "misplays"
    return f"Player {actor} {verb} a {_COLOURS[colour]} {rank + 1}"
