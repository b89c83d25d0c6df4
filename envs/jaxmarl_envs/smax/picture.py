"""A battle as an RGB frame, drawn on the host."""

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from jaxmarl_envs.smax.battle import target_of

_PIXELS = 384
_ALLY, _ENEMY, _HEALTH = "#2b6cb0", "#c53030", "#38a169"


def draw(
    n_allies: int,
    side: float,
    place: ArrayLike,
    action: ArrayLike,
    health: ArrayLike,
    radius: ArrayLike,
    letters: list[str],
) -> np.ndarray:
    """Each living unit has its kind's letter, its health, and a line to what it attacked.

    `place` is [N, 2], and the others [N]. `health` is a share of the whole.
    """
    scale, health = _PIXELS / side, np.asarray(health)
    places = np.asarray(place) * [scale, -scale] + [0, _PIXELS]
    radii = np.asarray(radius) * scale + 2
    targets = np.asarray(target_of(np.asarray(action)[:, None], n_allies))[:, 0]
    image = Image.new("RGB", (_PIXELS, _PIXELS), "#f7f4ec")
    pen = ImageDraw.Draw(image)
    for unit in np.flatnonzero(health):
        (x, y), size, colour = places[unit], radii[unit], _ALLY if unit < n_allies else _ENEMY
        if targets[unit] >= 0:
            pen.line([x, y, *places[targets[unit]]], colour)
        left, top = x - size, y - size
        pen.ellipse([left, top, x + size, y + size], colour)
        pen.line([left, top - 3, left + 2 * size * health[unit], top - 3], _HEALTH, 2)
        pen.text((x, y), letters[unit], "white", anchor="mm")
    return np.asarray(image)
