"""Frames of a replay. A cell is (row, column), from the top left."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

Colour = tuple[int, int, int]
FLOOR, LINE, GOAL = (250, 250, 246), (214, 214, 208), (70, 70, 76)
SHELF, WANTED = (190, 186, 214), (40, 160, 110)
AGENT, LOADED, HIT = (40, 110, 210), (255, 170, 30), (230, 40, 40)

_PIXELS = 32  # of a cell's side


class Board:
    def __init__(self, height: int, width: int) -> None:
        self._image = Image.new("RGB", (width * _PIXELS, height * _PIXELS), LINE)
        self._pen = ImageDraw.Draw(self._image)
        for cell in np.ndindex(height, width):
            self.square(cell, FLOOR, size=0.94)

    def square(self, cell: Sequence[int], colour: Colour, size: float = 0.8) -> None:
        self._pen.rectangle(_box(cell, size), colour)

    def disc(self, cell: Sequence[int], colour: Colour) -> None:
        self._pen.ellipse(_box(cell, 0.8), colour)

    def arrow(self, cell: Sequence[int], colour: Colour, quarter_turns: int) -> None:
        """It points up, before it is turned clockwise."""
        corners = np.array([-0.36j, 0.26 + 0.3j, 0.12j, -0.26 + 0.3j]) * 1j ** int(quarter_turns)
        points = complex(*_centre(cell)) + _PIXELS * corners
        self._pen.polygon([(point.real, point.imag) for point in points], colour)

    def number(self, cell: Sequence[int], number: int) -> None:
        self._pen.text(_centre(cell), str(number), FLOOR, anchor="mm", font_size=0.6 * _PIXELS)

    def frame(self) -> np.ndarray:
        """[H, W, 3] uint8"""
        return np.array(self._image)


def _centre(cell: Sequence[int]) -> tuple[float, float]:
    return float(cell[1] + 0.5) * _PIXELS, float(cell[0] + 0.5) * _PIXELS


def _box(cell: Sequence[int], size: float) -> tuple[float, ...]:
    (x, y), half = _centre(cell), size * _PIXELS / 2
    return x - half, y - half, x + half - 1, y + half - 1
