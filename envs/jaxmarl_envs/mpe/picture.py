"""A particle world as an RGB frame, drawn on the host."""

import numpy as np
from numpy.typing import ArrayLike

from jaxmarl_envs.mpe.world import World

BLUE = (0.35, 0.35, 0.85)
GREEN = (0.35, 0.85, 0.35)
GREY = (0.25, 0.25, 0.25)
RED = (0.85, 0.35, 0.35)

_PIXELS = 320
_LEAST_REACH = 1.5  # from the centre to the edge; the view widens for an agent beyond it
_AGENT_OPACITY = 0.6
_WORD_PIXELS = 8


def draw(
    world: World,
    agent_radius: float | np.ndarray,
    agent_colours: ArrayLike,
    landmark_colours: ArrayLike,
    landmark_radius: float = 0.04,
) -> np.ndarray:
    """[H, W, 3] uint8, with y upwards. Each speaker has a row of boxes, dark for the word said."""
    agents, landmarks = np.asarray(world.position), np.asarray(world.landmarks)
    reach = max(_LEAST_REACH, np.abs(agents).max() + np.max(agent_radius))
    axis = np.linspace(-reach, reach, _PIXELS)
    frame = np.ones((_PIXELS, _PIXELS, 3))
    layers = [
        (landmarks, landmark_colours, landmark_radius, 1.0),
        (agents, agent_colours, agent_radius, _AGENT_OPACITY),
    ]
    for centres, colours, radii, opacity in layers:
        discs = centres, np.asarray(colours), np.broadcast_to(radii, len(centres))
        for (x, y), colour, radius in zip(*discs, strict=True):
            pixels_inside = (radius - np.hypot(axis - x, axis[::-1, None] - y)) / np.diff(axis[:2])
            cover = opacity * np.clip(pixels_inside + 0.5, 0, 1)
            frame += cover[..., None] * (colour - frame)

    for (speaker, word), weight in np.ndenumerate(np.asarray(world.said)):
        top, left = (_WORD_PIXELS + 2) * np.array([speaker, word]) + 4
        frame[top : top + _WORD_PIXELS, left : left + _WORD_PIXELS] = 0.9 * (1 - weight)
    return np.round(255 * frame).astype(np.uint8)
