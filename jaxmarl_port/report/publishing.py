"""Puts a report's files in a folder that may hold the user's own: all of them, or none."""

import contextlib
import hashlib
import itertools
import json
import logging
import os
import re
import shutil
import signal
import threading
from collections.abc import Iterator
from pathlib import Path

import filelock

from jaxmarl_envs.errors import InputError
from jaxmarl_port.files.disk import PARTIAL_SUFFIX, read_text, write_atomically
from jaxmarl_port.files.figures import printable
from jaxmarl_port.report.marks import some

logger = logging.getLogger(__name__)

RECORD = ".report-files.json"  # by each file's name, its SHA-256 as the report wrote it
_LEASE_SECONDS = 20.0
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_PAGE = "report.html"
# Earlier releases kept no record, so their files are known by something that each holds.
_SIGNS = {
    "table.csv": rb"label.game.statistic.value.low.high.seeds",
    "table.tex": rb"\A% .* weights, on fresh episodes\. ",
    "aggregate.json": rb'": \{"tasks": \[',
    "marl_eval.json": rb'"run_0":\{"step_0":\{"step_count":',
    _PAGE: rb"content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\"",
}
_CAPTION = re.compile(rb"\(([a-z]+(?:-\d+)?)\.pdf\)</figcaption>")
_ENDINGS = ("pdf", "svg", "png")
_A_COLUMN_WIDE = rb"/MediaBox \[ 0 0 234 "

Record = dict[str, str]


def publish(draft: Path, out: Path) -> None:
    """The files of `draft` replace those that an earlier report wrote and nobody has changed."""
    files = sorted(path for path in draft.rglob("*") if path.is_file())
    new = {path.relative_to(draft).as_posix(): _digest(path) for path in files}
    try:
        out.mkdir(parents=True, exist_ok=True)
        # A lease, as the jobs of an array may share a file system that has no locks.
        with filelock.SoftFileLease(out / ".report.lease", lease_duration=_LEASE_SECONDS):
            _replace(draft, out, new)
    except (FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot write in {out}: {error.strerror}. Choose another path.") from None


def _replace(draft: Path, out: Path, new: Record) -> None:
    record = _read_record(out)
    old = [name for name, digest in record.items() if _digest(out / name) == digest]
    # With no digest, one of these may hold the user's changes.
    unrecorded = [] if record else _find_unrecorded(out)
    ours = {*old, *unrecorded}
    if taken := [name for name in new if name not in ours and os.path.lexists(out / name)]:
        raise InputError(
            printable(
                f"The report would replace {some(taken)} in {out}, which no report wrote or which "
                "has been changed since. Move that, or choose another --out."
            )
        )
    work = out / f".report{PARTIAL_SUFFIX}"
    names = (out / f"earlier-report-{number}" for number in itertools.count(1))
    aside = next(path for path in names if not os.path.lexists(path))
    try:
        shutil.rmtree(work, ignore_errors=True)  # a killed report's
        for name in new:
            (work / "new" / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(work / "new" / name, (draft / name).read_bytes())
        write_atomically(work / "new" / RECORD, json.dumps(new, indent=1).encode())
        old += [RECORD] * os.path.lexists(out / RECORD)
        moves = [(out / name, aside / name) for name in unrecorded]
        moves += [(out / name, work / "old" / name) for name in old]
        moves += [(work / "new" / name, out / name) for name in (RECORD, *new)]
        with _signals_deferred():
            _move_all(moves, out)
    finally:
        shutil.rmtree(work, ignore_errors=True)
    if unrecorded:
        logger.warning("The earlier report is kept in %s.", printable(str(aside)))


def _move_all(moves: list[tuple[Path, Path]], out: Path) -> None:
    """Or none, after an error. Folders within `out` that it empties go too.

    Old files leave before the record does, and new ones come after it. So even a kill leaves no
    mix of two reports, and no file that the next would take for the user's.
    """
    done = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            done.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(done):
            if not os.path.lexists(source):
                target.replace(source)
        raise
    finally:
        folders = {folder for move in moves for path in move for folder in path.parents}
        for folder in sorted((x for x in folders if out in x.parents), reverse=True):
            with contextlib.suppress(OSError):
                folder.rmdir()


@contextlib.contextmanager
def _signals_deferred() -> Iterator[None]:
    is_main_thread = threading.current_thread() is threading.main_thread()  # no other may
    arrived: list[int] = []
    before = {
        number: signal.signal(number, lambda number, _: arrived.append(number))
        for number in (_STOPS if is_main_thread else ())
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        for stop in arrived:
            signal.raise_signal(stop)


def _read_record(out: Path) -> Record:
    """Empty if it is missing or damaged. A name that leads out of the folder is no report's."""
    try:
        record = json.loads(read_text(out / RECORD))
        return {
            name: digest
            for name, digest in record.items()
            if digest and not Path(name).is_absolute() and ".." not in Path(name).parts
        }
    except (InputError, AttributeError, TypeError, ValueError):
        return {}


def _find_unrecorded(out: Path) -> list[str]:
    """An earlier release's files, with the page last: the others are known only beside it."""
    if not _has(out / _PAGE, _SIGNS[_PAGE]):
        return []
    stems = dict.fromkeys(x.decode() for x in _CAPTION.findall((out / _PAGE).read_bytes()))
    signs = {f"{stem}.{ending}": rb"Matplotlib" for stem in stems for ending in _ENDINGS}
    for path in sorted(out.glob("games/**/*.pdf")):
        if _has(path, rb"Matplotlib") and _has(path, _A_COLUMN_WIDE):
            for each in (path, path.with_suffix(".png")):
                signs[each.relative_to(out).as_posix()] = rb"Matplotlib"
    return [name for name, sign in (signs | _SIGNS).items() if _has(out / name, sign)]


def _has(path: Path, sign: bytes) -> bool:
    return path.is_file() and not path.is_symlink() and bool(re.search(sign, path.read_bytes()))


def _digest(path: Path) -> str:
    """Empty for anything but a plain file."""
    is_plain = path.is_file() and not path.is_symlink()
    return hashlib.sha256(path.read_bytes()).hexdigest() if is_plain else ""
