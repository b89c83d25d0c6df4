import numpy as np
import pytest
from PIL import Image

from jaxmarl_port.files import gif


@pytest.mark.parametrize(("frame_seconds", "room"), [(0.005, 100), (0.1, 8)])
def test_a_fast_or_long_film_keeps_even_frames_and_the_last(
    tmp_path, monkeypatch, frame_seconds, room
):
    monkeypatch.setattr(gif, "_MOST_BYTES", room * 12)
    recorder = gif.GifRecorder(frame_seconds)
    for shade in range(23):
        recorder.add(np.full((2, 2, 3), shade, np.uint8))
    recorder.write_gif(tmp_path / "recorder.gif")
    with Image.open(tmp_path / "recorder.gif") as image:
        assert image.info["duration"] == 4000 * frame_seconds
        shades = [
            image.seek(n) or image.convert("L").getpixel((0, 0)) for n in range(image.n_frames)
        ]
    assert shades == [0, 4, 8, 12, 16, 20, 22]
