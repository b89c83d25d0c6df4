"""Whether a game's option such as 1.10 is a number or text. The game's factory says which."""

import inspect
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import PurePath
from typing import Any

from jaxmarl_envs.errors import is_number
from jaxmarl_envs.registry import find_factory, is_built_in
from jaxmarl_port.tasks.env_options import read_value, split_env_options

logger = logging.getLogger(__name__)

# Annotations are read as words, since they may be strings that cannot be evaluated.
_TEXT = {"str", "Path", "PurePath", "PathLike"}
_NEUTRAL = {"None", "NoneType", "Optional", "Union"}
_UNDECLARED = inspect.Parameter("any", inspect.Parameter.KEYWORD_ONLY)
_NUMERAL = re.compile(r"[\w.]+(?:(?<=e)[+-]\w+)?", re.IGNORECASE)
# As people write numbers: no leading zeros, underscores between thousands, a modest exponent.
_USUAL_NUMERAL = re.compile(
    r"(0|[1-9]\d*|[1-9]\d{0,2}(_\d{3})+)?(\.(\d{3}_)*\d*)?(e[+-]?\d\d?)?|0[xob]\w+", re.IGNORECASE
)
_ENDS_IN_ZERO = re.compile(r"\d+\.\d+0")


@dataclass(frozen=True)
class GameParameters:
    game: str  # as `canonical_name` spells it

    def read(self, text: str | None) -> dict[str, Any]:
        """The options that a user has typed, as the game is to get them."""
        return {name: self._read(name, typed) for name, typed in split_env_options(text).items()}

    @property
    def are_ours(self) -> bool:
        """Whether they mean what a built-in game's do, as in a subclass with no `__init__`."""
        factory: Any = find_factory(self.game)
        function = factory.__init__ if inspect.isclass(factory) else factory
        return is_built_in(self.game) or str(function.__module__).startswith("jaxmarl_envs.")

    @cached_property
    def declared(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(find_factory(self.game)).parameters

    def _read(self, name: str, typed: str) -> Any:
        value = read_value(typed)
        if value is None or isinstance(value, str):
            return value
        parameter = self.declared.get(name, _UNDECLARED)
        hint = _hint_of(parameter)
        types = set(re.findall(r"\b\w+\b(?!\.)", hint)) - _NEUTRAL
        if (types and types <= _TEXT) or repr(typed) in hint:  # the latter is one of a Literal
            return typed
        if isinstance(value, bool) or typed == repr(value):
            return value
        if types & {"int", "float", "bool"} and not types & _TEXT:
            return value
        if not types and is_number(parameter.default):
            return value
        if not types and is_number(value) and isinstance(parameter.default, str | PurePath):
            return typed
        return _guess(name, typed, value)


def _hint_of(parameter: inspect.Parameter) -> str:
    hint = parameter.annotation
    if hint is parameter.empty:
        return ""
    return hint if isinstance(hint, str) else inspect.formatannotation(hint)


def _guess(name: str, typed: str, value: Any) -> Any:
    """By the spelling alone: 1_000 and 1e3 are numbers, and 2024_01 and 12e345 are names."""
    numerals = [word for word in _NUMERAL.findall(typed) if word[0].isdigit()]
    is_bare = not re.search(r"""[\[({'"]""", typed)
    if is_bare and not all(map(_USUAL_NUMERAL.fullmatch, numerals)):
        return typed
    if _ENDS_IN_ZERO.fullmatch(typed):
        _say_it_is_a_number(name, typed, value)
    return value


@cache  # a run's options are settled several times
def _say_it_is_a_number(name: str, typed: str, value: float) -> None:
    fix = f'For text, write "{name}={typed!r}".'
    logger.warning(
        "The game declares no type for %s, so %s is the number %r. %s", name, typed, value, fix
    )
