"""What `--opponent` and `--partner` take: built-in players' names, and runs' folders."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jaxmarl_envs.errors import InputError, suggest
from jaxmarl_envs.pong import OPPONENTS
from jaxmarl_port.options.keep import read_choice, split_words
from jaxmarl_port.options.seeds_of import SeedsOf

RANDOM, PAST = "RANDOM", "PAST"
_NAMES = tuple(dict.fromkeys((RANDOM, PAST, *OPPONENTS)))

Pool = str | tuple[str, ...]  # one name stands alone


def listed(pool: Any) -> tuple[Any, ...]:
    if pool is None:
        return ()
    return tuple(pool) if isinstance(pool, list | tuple) else (pool,)


def as_pool(names: Sequence[str]) -> Pool | None:
    return names[0] if len(names) == 1 else tuple(names) or None


def read_pool(given: Any, role: str) -> Pool | None:
    """Each is a built-in name or an absolute path. Stored runs pass through, so it may be gone."""
    names = [_find(each, role) for each in listed(given)]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"--{role} names {name} twice. Name each once.")
    return as_pool(names)


def folders_among(pool: Any) -> list[SeedsOf]:
    return [SeedsOf.read(name) for name in listed(pool) if name not in _NAMES]


def read_checkpoints(given: Any) -> str:
    """Such as "all" or "0,500,best"."""
    words = split_words(given) or [""]
    return ",".join(x if x == "all" else str(read_choice(x, "pool_checkpoint")) for x in words)


def _find(given: Any, role: str) -> str:
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"--{role} must be a name or a run's folder, not {given!r}.")
    text = os.fspath(given)
    if text.upper() in _NAMES:
        return text.upper()
    try:
        folder, seeds = SeedsOf.read(text)
        if os.sep in text or (text and folder.is_dir()):
            is_gone = folder.is_absolute() and not folder.exists()
            return str(SeedsOf(Path(folder if is_gone else folder.resolve()), seeds))
    except (OSError, RuntimeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"Cannot use {text!r} for --{role}: {error}. Check the path.") from None
    raise InputError(
        f"The {role} {text!r} is neither built in nor a run's folder. {suggest(text, _NAMES)}"
    )
