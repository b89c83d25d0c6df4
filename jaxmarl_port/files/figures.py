"""Figures that need no display and touch none of pyplot's global state."""

import io
import logging
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from jaxmarl_port.files.disk import output_format, write_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)


@contextmanager
def figure_at(
    path: Path, size: tuple[float, float], names: Iterable[str] = (), also: Sequence[str] = ()
) -> Iterator["Figure"]:
    """A figure of `size` inches to draw on, then saved as the PNG, SVG or PDF that `path` names.

    `names` are the user's own texts in it, which may need other fonts. `also` are further formats,
    for files beside it, in which a PNG is fine enough to print.
    """
    import matplotlib  # takes half a second, which commands that draw nothing should not pay
    from matplotlib.figure import Figure

    file_format = figure_format(path)
    families, missing = _find_fonts("".join(names))
    style = {
        "font.family": families,
        # Labels may be users' folder names, in which `$` is a dollar sign.
        "text.parse_math": False,
        "text.usetex": False,
        "svg.fonttype": "none",
        "pdf.fonttype": 42,
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    content, others = io.BytesIO(), {other: io.BytesIO() for other in also}
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        if missing:
            warnings.filterwarnings("ignore", message="Glyph .* missing from|.* does not support")
        figure = Figure(figsize=size, layout="constrained")
        yield figure
        figure.savefig(content, format=file_format, dpi=150)
        for other, file in others.items():
            figure.set_layout_engine("none")  # it is laid out, which takes most of the time
            figure.savefig(file, format=other, dpi=300)
    write_output(path, content.getvalue())
    for other, file in others.items():
        write_output(path.with_suffix(f".{other}"), file.getvalue())
    # An SVG keeps text as text, so the viewer's fonts fill in what is missing here.
    if missing and file_format != "svg":
        logger.warning(
            "No installed font has %s, so %s shows boxes. Install one, such as Noto, or plot to "
            "an .svg file.",
            missing[:10],
            path.name,
        )


def figure_format(path: Path) -> str:
    """Call it before long work, to refuse a bad name early."""
    return output_format(path, ("png", "svg", "pdf"))


def printable(name: str) -> str:
    """With escapes for control characters, and for a file name's bytes that are not UTF-8."""
    text = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) == "Cc" else c for c in text)


def _find_fonts(text: str) -> tuple[list[str], str]:
    """The font families that draw `text`, the usual ones first, and the characters they lack."""
    from matplotlib import font_manager, rcParams

    def lacked_by(path: str, characters: str) -> str:
        font = font_manager.get_font(path)
        return "".join(c for c in characters if not font.get_char_index(ord(c)))

    families, manager = list(rcParams["font.family"]), font_manager.fontManager
    missing = lacked_by(
        manager.findfont(font_manager.FontProperties()), "".join(dict.fromkeys(text))
    )
    if not missing:
        return families, ""
    # matplotlib's list of fonts is cached, and lacks any that were installed since.
    installed = set(font_manager.findSystemFonts())
    for path in installed - {font.fname for font in manager.ttflist}:
        with suppress(OSError, RuntimeError):  # unreadable, or made of bitmaps
            manager.addfont(path)
    for font in sorted(manager.ttflist, key=lambda font: (font.weight != 400, font.name)):
        if missing and font.fname in installed and font.name not in families:
            with suppress(OSError, RuntimeError):
                if (lacked := lacked_by(font.fname, missing)) != missing:
                    families, missing = [*families, font.name], lacked
                    if font.weight != 400:  # as WenQuanYi's, of which matplotlib would complain
                        manager.ttflist.append(replace(font, weight=400))
    return families, missing
