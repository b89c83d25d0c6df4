"""Knows the files of a report that has no record of them, as earlier releases wrote it."""

import re
from pathlib import Path

_PAGE = "report.html"
# Something that each holds.
_SIGNS = {
    "table.csv": rb"label.game.statistic.value.low.high.seeds",
    "table.tex": rb"\A% .* weights, on fresh episodes\. ",
    "aggregate.json": rb'": \{"tasks": \[',
    "marl_eval.json": rb'"run_0":\{"step_0":\{"step_count":',
    _PAGE: rb"content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\"",
}
_CAPTION = re.compile(rb"\(([a-z]+(?:-\d+)?)\.pdf\)</figcaption>")
_A_COLUMN_WIDE = rb"/MediaBox \[ 0 0 234 "


def find_unrecorded(out: Path) -> list[str]:
    """Their names within `out`, with the page last: the others are known only beside it."""
    if not _has(out / _PAGE, _SIGNS[_PAGE]):
        return []
    stems = dict.fromkeys(x.decode() for x in _CAPTION.findall((out / _PAGE).read_bytes()))
    signs = {f"{stem}.{ending}": rb"Matplotlib" for stem in stems for ending in ("pdf", "svg")}
    for path in sorted(out.glob("games/**/*.pdf")):
        if _has(path, rb"Matplotlib"):
            signs[path.relative_to(out).as_posix()] = _A_COLUMN_WIDE
    return [name for name, sign in (signs | _SIGNS).items() if _has(out / name, sign)]


def _has(path: Path, sign: bytes) -> bool:
    return path.is_file() and not path.is_symlink() and bool(re.search(sign, path.read_bytes()))
