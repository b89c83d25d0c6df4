"""Errors that the user can fix, and help with wording them."""

import contextlib
import difflib
import re
import sysconfig
import traceback
from collections.abc import Collection, Iterable, Iterator
from numbers import Integral, Real
from pathlib import Path
from typing import Any

MAX_STEPS = 2**31 - 1  # games count in 32 bits
MAX_SIZE = 1024  # of a team, a stack of frames or a board's side. Programs grow with these


class InputError(ValueError):
    """Bad input. The message names the cause and the fix, so it needs no traceback."""


class EngineError(RuntimeError):
    """A game's engine raised, died or hung. The message holds the engine's own error."""


@contextlib.contextmanager
def located(place: str) -> Iterator[None]:
    """Starts any refusal with where its cause is, such as "In study.toml"."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def suggest(typed: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name nearest to `typed`, or all of them if none is near."""
    by_lower_case = {name.lower(): name for name in valid}
    nearest = difflib.get_close_matches(typed.lower(), by_lower_case, n=1, cutoff=0.5)
    if nearest:
        return f"Did you mean {by_lower_case[nearest[0]]}?"
    return f"Choose from: {', '.join(by_lower_case.values()) or '(none)'}."


def find_spelling(typed: str, valid: Iterable[str]) -> str | None:
    """The first of `valid` that is `typed` in any letter case."""
    return next((name for name in valid if name.lower() == typed.lower()), None)


def no_such(kind: str, typed: object, valid: Iterable[str]) -> InputError:
    return InputError(f"There is no {kind} {typed!r}. {suggest(str(typed), valid)}")


def spelled(kind: str, typed: object, valid: Collection[str]) -> str:
    """The one of `valid` that is `typed` in any letter case. Any other is refused."""
    if (name := find_spelling(str(typed), valid)) is None:
        raise no_such(kind, typed, valid)
    return name


def require_choice(kind: str, typed: object, valid: Collection[str]) -> None:
    if not isinstance(typed, str) or typed not in valid:
        raise no_such(kind, typed, valid)


def is_number(value: object) -> bool:
    """Python counts true and false as numbers, but an option that is given one is mistyped."""
    return isinstance(value, Real) and not isinstance(value, bool)


def require_count(name: str, value: object, minimum: int) -> None:
    """Refuses `value` unless it is a whole number of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")


def read_size(name: str, value: Any, minimum: int = 1, maximum: int = MAX_SIZE) -> int:
    """A game's option as a whole number, which may be written like 1e4."""
    size = int(value) if isinstance(value, float) and value.is_integer() else value
    require_count(name, size, minimum)
    if size > maximum:
        raise InputError(f"{name} must be at most {maximum:_}, not {value!r}.")
    return int(size)


def require_flag(name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}.")


def require_metric_names(member: str, names: Any) -> None:
    """Each will name a column, and a flag's value."""
    if not isinstance(names, tuple | list):
        raise InputError(f"The game's {member} must be a tuple of names, not {names!r:.200}.")
    for name in names:
        if not (isinstance(name, str) and re.fullmatch(r"[\w./-]+", name)):
            raise InputError(
                f"The game's {member} has the name {name!r:.200}. Use only letters, digits and "
                "the marks _ . / -"
            )


def describe_failure(error: BaseException) -> str:
    """One line for an error in a user's code: what it says, and their last line that ran."""
    paths = sysconfig.get_paths()
    not_theirs = (paths["stdlib"], paths["purelib"], str(Path(__file__).parent), "<")
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith(not_theirs)]
    place = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}{place}"
