"""Folder names of any length, script or encoding in a plot."""

import os
from xml.etree import ElementTree

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from PIL import Image

from jaxmarl_port import plot
from jaxmarl_port.cli import main

pytestmark = pytest.mark.filterwarnings("error")
RARE = "\U0003fff0"  # in a plane of Chinese characters, but unassigned, so no real font has it


@pytest.fixture
def run(tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/metrics.csv").write_text(
        "seed,update,env_steps,eval_return\n0,1,1,1\n0,2,2,3\n"
    )
    return tmp_path / "run"


def pixels(run, label):
    plot([run], run / "curve.png", labels=[label])
    with Image.open(run / "curve.png") as image:
        return np.asarray(image.convert("RGB"))


def write_font(path, character):
    """Its one glyph is a filled square, and like some Chinese fonts it has no regular weight."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    for corner in ((0, 900), (900, 900), (900, 0)):
        pen.lineTo(corner)
    pen.closePath()
    glyphs = {".notdef": TTGlyphPen(None).glyph(), "square": pen.glyph()}
    font = FontBuilder(1000)
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap({ord(character): "square"})
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    font.setupHorizontalHeader(ascent=900, descent=-100)
    font.setupNameTable({"familyName": "Squares", "styleName": "Medium"})
    font.setupOS2(usWeightClass=500)
    font.setupPost()
    font.save(path)


def test_a_long_name_leaves_its_key_in_the_picture(run):
    picture = pixels(run, "W" * 250)
    in_colour = (picture == (31, 119, 180)).all(axis=-1).any(axis=1)
    assert np.count_nonzero(np.diff(in_colour.astype(int)) == 1) == 2  # the curve, then its key
    assert (picture[:, [0, -1]] == 255).all()


def test_a_font_is_used_as_soon_as_it_is_installed(run, tmp_path, monkeypatch, caplog):
    pixels(run, RARE)
    (line,) = caplog.messages
    assert line.startswith(f"No installed font has {RARE}")

    write_font(tmp_path / "squares.ttf", RARE)
    (tmp_path / "broken.ttf").write_bytes(b"no font")
    monkeypatch.setattr(font_manager, "X11FontDirectories", [str(tmp_path)])
    monkeypatch.setattr(font_manager.fontManager, "ttflist", [*font_manager.fontManager.ttflist])
    black = (pixels(run, RARE) == 0).all(axis=-1)
    assert np.lib.stride_tricks.sliding_window_view(black[-80:], (12, 12)).all(axis=(2, 3)).any()
    assert caplog.messages == [line]


def test_a_name_that_is_not_utf8_shows_its_bytes(run, monkeypatch, capsys):
    monkeypatch.chdir(run.parent)
    name = run.rename(os.fsdecode(b"caf\xe9\x01")).name
    assert main(["plot", name, "--out", f"{name}/curve.svg"]) == 0
    assert capsys.readouterr().out == "Wrote caf\\xe9\\x01/curve.svg\n"
    assert r"caf\xe9\x01" in {text.text for text in ElementTree.parse(f"{name}/curve.svg").iter()}
