"""Figures that need no display and touch none of pyplot's global state."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from jaxmarl_port.core.files import output_format, write_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@contextmanager
def figure_at(path: Path, size: tuple[float, float]) -> Iterator["Figure"]:
    """A figure of `size` inches to draw on, then saved as the PNG, SVG or PDF that `path` names."""
    import matplotlib  # takes half a second, which commands that draw nothing should not pay
    from matplotlib.figure import Figure

    file_format = output_format(path, ("png", "svg", "pdf"))
    style = {
        # Labels may be users' folder names, in which `$` is a dollar sign.
        "text.parse_math": False,
        "text.usetex": False,
        "svg.fonttype": "none",
        "pdf.fonttype": 42,
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    content = io.BytesIO()
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        # An SVG keeps text as text, so the viewer's fonts fill in what matplotlib's lack.
        if file_format == "svg":
            warnings.filterwarnings("ignore", message="Glyph .* missing from font")
        figure = Figure(figsize=size, layout="constrained")
        yield figure
        figure.savefig(content, format=file_format, dpi=150)
    write_output(path, content.getvalue())
