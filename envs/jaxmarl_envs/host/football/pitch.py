"""The pitch from above, drawn from a minimap, which every engine gives."""

from typing import Any

import numpy as np

MINIMAP_SHAPE = (72, 96, 4)  # its planes: left team, right team, ball, controlled player

_SCALE = 6
_STRETCH = 2.25  # a minimap spans x from -1 to 1, and y times this
_GRASS, _LINE = (40, 110, 55), (150, 195, 155)
# Plane, colour and radius, from the bottom up.
_MARKS = (
    (3, (255, 220, 60), 9),
    (0, (220, 50, 45), 6),
    (1, (70, 140, 255), 6),
    (2, (255, 255, 255), 3),
)
# As shares of the minimap's half height.
_TOUCHLINE, _GOALPOST = 0.42 * _STRETCH, 0.044 * _STRETCH


def minimap_of(view: dict[str, Any]) -> np.ndarray:
    """[72, 96, 4], from the engine's state as one agent sees it."""
    ours, size = np.asarray(view["left_team"]), np.array(MINIMAP_SHAPE[1::-1])
    controlled = ours[np.arange(len(ours)) == view["active"]]
    minimap = np.zeros(MINIMAP_SHAPE, np.uint8)
    for plane, places in enumerate((ours, view["right_team"], [view["ball"][:2]], controlled)):
        cells = (np.multiply(places, (1, _STRETCH)) + 1) / 2 * size
        columns, rows = cells.astype(int).clip(0, size - 1).T
        minimap[rows, columns, plane] = 255
    return minimap


def draw_pitch(minimap: np.ndarray) -> np.ndarray:
    """A uint8 RGB frame, [432, 576, 3], from `minimap`, [72, 96, 4]."""
    height, width = (_SCALE * n for n in minimap.shape[:2])
    y, x = np.ogrid[:height, :width]
    across, along = abs(y - height // 2), abs(x - width // 2)
    touchline, goalpost = (round(share * height / 2) for share in (_TOUCHLINE, _GOALPOST))

    frame = np.full((height, width, 3), _GRASS, np.uint8)
    frame[(across == touchline) | ((along == 0) & (across < touchline))] = _LINE
    frame[(across <= goalpost) & (along > width // 2 - _SCALE)] = _LINE
    for plane, colour, radius in _MARKS:
        for row, column in _SCALE * (np.argwhere(minimap[..., plane]) + 0.5):
            frame[(y - row) ** 2 + (x - column) ** 2 <= radius**2] = colour
    return frame
