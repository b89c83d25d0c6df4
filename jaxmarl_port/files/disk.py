"""Writing that leaves the old file or the new one, and reading text as people save it."""

import contextlib
import errno
import itertools
import os
import re
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from jaxmarl_envs.errors import InputError
from jaxmarl_envs.text import decode_text

PARTIAL_SUFFIX = ".partial"


def cache_folder() -> Path:
    """The user's folder for files that are safe to delete."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jaxmarl_port"


def write_atomically(path: Path, content: bytes | Iterable[bytes | memoryview]) -> None:
    """Replaces `path` only once all of `content`, which may come in parts, is on the disk."""
    with _replacing(path) as file:
        file.writelines([content] if isinstance(content, bytes) else content)


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    partial = path.with_name(f".{threading.get_native_id()}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
        _sync_folder(path.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def _sync_folder(folder: Path) -> None:
    """Or a power cut could undo the rename, and yet keep a deletion that came after it."""
    with contextlib.suppress(OSError):  # some network file systems cannot
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def set_aside(path: Path) -> Path:
    """Renames a file that is in the way, to a name that nothing else has."""
    names = (path.with_name(f"{path.name}.set-aside-{number}") for number in itertools.count(1))
    return path.rename(next(name for name in names if not os.path.lexists(name)))


def make_first_free(folders: Iterable[Path]) -> Path:
    """Makes the first of them that nothing has, even among processes that try at once."""
    for folder in folders:
        with contextlib.suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def write_output(path: Path, content: bytes) -> None:
    """Writes a file that the user named, and makes its folder."""
    with _at_users_path(path):
        write_atomically(path, content)


@contextlib.contextmanager
def open_output(path: Path) -> Iterator[IO[bytes]]:
    """As `write_output`, for content that takes long to make. A bad path is refused at once."""
    with _at_users_path(path):
        if path.is_dir():
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
        with _replacing(path) as file:
            yield file


@contextlib.contextmanager
def _at_users_path(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except (FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from None


def safe_name(text: str) -> str:
    """`text` as one file's name on any system. Different texts stay different."""
    return re.sub(
        r"""[\x00-\x1f\x7f/\\:*?"<>|%]|^[. ]|[. ]\Z""", lambda x: f"%{ord(x[0]):02X}", text
    )


def output_format(path: Path, formats: tuple[str, ...]) -> str:
    """Which of `formats`, such as "png", the name of `path` asks for."""
    suffix = path.suffix.lower().removeprefix(".")
    if suffix not in formats:
        endings = " or ".join(f".{name}" for name in formats)
        raise InputError(f"Cannot tell what to write to {path}. End its name with {endings}.")
    return suffix


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_text(path: Path) -> str:
    """The text of `path`, whatever its line ends, in UTF-8 or with a byte-order mark."""
    raw = read_bytes(path)
    try:
        return decode_text(raw)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"Line {line} of {path} is not UTF-8 text. Save it as UTF-8.") from None
