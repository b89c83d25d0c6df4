"""One option, and its value as read alike from Python, a TOML file and the command line."""

import difflib
import math
import operator
import os
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from enum import Enum
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from jaxmarl_envs.errors import InputError

# Compiled programs count in 32 bits.
MAX_COUNT = 2**31 - 1
_MAX_FLOAT = float(np.finfo(np.float32).max)
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}

ENVIRONMENT = "Environment"  # the group of flags that --help shows first
POOLS = "Frozen players"


class Default(Enum):
    BY_PRESET = "by preset"


# In the place of a default: the value is in the method's table of presets, and nowhere else.
BY_PRESET = Default.BY_PRESET


def option(default: Any, help: str, **limits: Any) -> Any:
    """A field of an `Options` class, of type bool, int, float, str or Path, or that or None.

    `limits` are `choices`, `minimum`, `maximum`, `above`, `below` and `may_change_on_resume`.
    """
    return Option(default, help, **limits)


@dataclass(frozen=True)
class Option:
    """What one option accepts. `kind` and `optional` come from the field's annotation."""

    default: Any
    help: str
    choices: tuple[str, ...] = ()
    minimum: float | None = None
    maximum: float | None = None
    above: float | None = None
    below: float | None = None
    may_change_on_resume: bool = False
    auto: bool = False  # whether None leaves the choice to us, and so agrees with any stored run
    stored: bool = True  # whether a run's config.json holds it
    reader: Callable[[Any], Any] | None = None  # for a type of its own, whose flag may be repeated
    is_list: bool = False  # whether its flag takes several words, which `reader` gets as one list
    metavar: str = ""  # stands for its value in --help
    spelling: Callable[[str], str | None] | None = None  # so that a resume compares meanings
    names_code: bool = False  # whether it may be `module:name`, or in Python the object itself
    symbol: str = ""  # its paper's name for it, which a sweep also takes
    group: str = ""  # in --help
    name: str = ""
    kind: type = str
    optional: bool = False
    is_users: bool = False  # whether a user's class declares its default

    def __set_name__(self, owner: type, name: str) -> None:
        vars(self)["name"] = name

    def __get__(self, options: Any, owner: type) -> Any:
        """The value that runs. To a dataclass, the option is the default, which means left out."""
        if options is None:
            return self
        # Nothing changes such a one, and a launch needs some before a game may start JAX.
        if self.may_change_on_resume and self.default is not BY_PRESET:
            return options.given_options.get(self.name, self.default)
        return options.resolved.values.get(self.name, self.default)

    def read(self, value: Any) -> Any:
        """`value`, or the text that stands for it, as this option's type."""
        if value is None and self.optional:
            return None
        if self.reader is not None:
            return self.reader(value)
        if self.kind is bool:
            return self._read_truth(value)
        if self.kind in (int, float):
            return self._read_number(value)
        if self.kind is Path and isinstance(value, str | os.PathLike) and os.fspath(value):
            return Path(os.path.expanduser(value))  # noqa: PTH111 - Path's raises on "~unknown"
        if self.kind is str and isinstance(value, str):
            return self._read_choice(value) if self.choices else (self.spelling or str)(value)
        if self.names_code and self.spelling is None and callable(value):
            return value
        raise self.refusal("a path" if self.kind is Path else "text", value)

    def _read_truth(self, value: Any) -> bool:
        word = str(value).strip().lower()
        if word not in _TRUTH:
            raise self.refusal("true or false", value)
        return _TRUTH[word]

    def _read_choice(self, value: str) -> str:
        for choice in self.choices:
            if choice.lower() == value.strip().lower():
                return choice
        near = difflib.get_close_matches(value.lower(), self.choices, n=1, cutoff=0.5)
        hint = f" Did you mean {near[0]}?" if near else ""
        raise InputError(f"{self.refusal('one of ' + ', '.join(self.choices), value)}{hint}")

    def _read_number(self, value: Any) -> int | float:
        wanted = "a whole number, such as 1000 or 1e3" if self.kind is int else "a finite number"
        if isinstance(value, bool) or not isinstance(value, str | Real):
            raise self.refusal(wanted, value)
        try:
            exact = Decimal(str(value))
        except InvalidOperation:
            raise self.refusal(wanted, value) from None
        if not exact.is_finite() or not math.isfinite(exact):
            raise self.refusal(wanted, value)
        if self.kind is int and exact != exact.to_integral_value():
            raise self.refusal(wanted, value)
        number = self.kind(exact)
        largest = MAX_COUNT if self.kind is int else _MAX_FLOAT
        for holds, words, limit in (
            (operator.ge, "at least", self.minimum),
            (operator.gt, "above", self.above),
            (operator.lt, "below", self.below),
            (operator.le, "at most", largest if self.maximum is None else self.maximum),
        ):
            if limit is not None and not holds(number, limit):
                raise self.refusal(f"{words} {limit:_}", value)
        return number

    def refusal(self, wanted: str, value: Any) -> InputError:
        return InputError(f"{flag(self.name)} must be {wanted}, not {value!r}.")


def flag(name: str) -> str:
    """The command-line spelling of the option `name`."""
    return "--" + name.replace("_", "-")
