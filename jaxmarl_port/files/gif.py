"""Frames as an animation."""

import io
import math
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from jaxmarl_port.files.disk import write_output

_SHORTEST_FRAME_SECONDS = 0.02  # viewers slow a faster GIF down to a tenth of a second
_MOST_BYTES = 256 * 2**20


class GifRecorder:
    """A very fast or very long episode keeps evenly spaced frames, and its last."""

    def __init__(self, frame_seconds: float) -> None:
        self._frame_seconds = frame_seconds
        self._stride = math.ceil(_SHORTEST_FRAME_SECONDS / frame_seconds)
        self._kept: list[np.ndarray] = []
        self._count = 0

    def add(self, frame: ArrayLike) -> None:
        """`frame` is uint8 RGB, [H, W, 3]."""
        self._last = np.asarray(frame)
        if self._count % self._stride == 0:
            self._kept.append(self._last)
        self._count += 1
        if len(self._kept) > max(2, _MOST_BYTES // self._last.nbytes):
            self._kept, self._stride = self._kept[::2], 2 * self._stride

    def write_gif(self, path: Path) -> None:
        from PIL import Image

        frames = self._kept + [self._last] * bool((self._count - 1) % self._stride)
        first, *rest = map(Image.fromarray, frames)
        gif, milliseconds = io.BytesIO(), round(1000 * self._stride * self._frame_seconds, -1)
        first.save(gif, "GIF", save_all=True, append_images=rest, duration=milliseconds, loop=0)
        write_output(path, gif.getvalue())
