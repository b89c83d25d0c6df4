"""A junction as an RGB frame, drawn on the host."""

import numpy as np

from jaxmarl_envs.traffic_junction.roads import Roads

VERGE, ROAD = (226, 236, 220), (90, 90, 96)
MOVING, BRAKING, COLLIDED = (110, 180, 255), (255, 200, 60), (230, 40, 40)

_PIXELS = 336
_MARGIN = 0.15  # of a cell, on each side of a car


def draw(roads: Roads, cells: np.ndarray, are_braking: np.ndarray) -> np.ndarray:
    """[H, W, 3] uint8, from the cells of the cars on the road, [cars]."""
    grid = np.full((roads.side, roads.side, 3), VERGE, np.uint8)
    grid[tuple(roads.cells.T)] = ROAD
    size = _PIXELS // roads.side
    frame, margin = grid.repeat(size, axis=0).repeat(size, axis=1), round(_MARGIN * size)
    for cell, is_braking in zip(cells, are_braking, strict=True):
        (top, left), span = size * roads.cells[cell] + margin, size - 2 * margin
        colour = COLLIDED if (cells == cell).sum() > 1 else BRAKING if is_braking else MOVING
        frame[top : top + span, left : left + span] = colour
    return frame
