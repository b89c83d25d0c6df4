"""Frozen options, with presets for those that are left out."""

import contextlib
import dataclasses
import types
import typing
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar

from jaxmarl_envs.errors import InputError, suggest
from jaxmarl_port.options.option import MAX_COUNT as MAX_COUNT
from jaxmarl_port.options.option import Option
from jaxmarl_port.options.option import flag as flag
from jaxmarl_port.user_code.names import name_of

ENVIRONMENT = "Environment"  # the group of flags that --help shows first

Built = TypeVar("Built", bound=Hashable)
SomeOptions = TypeVar("SomeOptions", bound="Options")


class _LeftOut:
    """An option's value until it is settled. Reading it settles all."""

    def __init__(self, spec: Option) -> None:
        self.spec = spec

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, options: "Options | None", owner: type) -> Any:
        if options is None:
            return self
        options._settle()
        return vars(options)[self._name]


def option(default: Any, help: str, **limits: Any) -> Any:
    """A field of an `Options` class, of type bool, int, float, str or Path, or that or None.

    `limits` are `choices`, `minimum`, `maximum`, `above`, `below` and `may_change_on_resume`.
    """
    return dataclasses.field(default=_LeftOut(Option(default, help, **limits)))


def fixed(value: Any) -> Any:
    """In a subclass: an inherited option has this value, and is an option no more."""
    return dataclasses.field(default=value, init=False)


def describe(cls: type) -> Mapping[str, Option]:
    """The options of an `Options` class, by name."""
    return _describe(cls)


def symbols_of(cls: type) -> dict[str, str]:
    """The names of its options, by their papers' symbols."""
    return {spec.symbol: name for name, spec in describe(cls).items() if spec.symbol}


@cache  # a sweep makes a config for each setting
def _describe(cls: type) -> Mapping[str, Option]:
    annotations = typing.get_type_hints(cls)
    described = {}
    for field in (field for field in dataclasses.fields(cls) if field.init):
        declared = list(_declarations(cls, field.name).values())
        specs = [each.spec for each in declared if isinstance(each, _LeftOut)]
        spec = specs[0] if specs else Option(field.default, "")
        if declared and not isinstance(declared[0], _LeftOut):  # a subclass's plain default
            spec = dataclasses.replace(spec, default=declared[0])
        kinds = set(typing.get_args(annotations[field.name]) or [annotations[field.name]])
        (kind,) = {str} if spec.names_code else kinds - {types.NoneType}
        described[field.name] = dataclasses.replace(
            spec,
            name=field.name,
            kind=kind,
            optional=types.NoneType in kinds,
            group=next((each.group for each in specs if each.group), ""),
        )
    return described


def _declarations(cls: type, name: str) -> dict[type, Any]:
    """The default of `name` in each class that declares one, the most derived first."""
    found = {owner: vars(owner)[name] for owner in cls.__mro__ if name in vars(owner)}
    return {k: v.default if isinstance(v, dataclasses.Field) else v for k, v in found.items()}


class _NotYetError(Exception):
    """Settling needs something that a constructor must not build."""


class _Builds(dict[Any, Any]):
    """What has been built from options. Copies of them share it."""

    are_allowed = True


@dataclass(frozen=True, kw_only=True)
class Options:
    """Checked, frozen options. One that is left out takes its preset value, or else its default.

    Making them builds no game. If a preset must see the game, they settle when one is first read.
    """

    def __new__(cls, **given: Any) -> Self:
        known = describe(cls)
        for name in given:
            if name not in known:
                raise InputError(f"There is no option {name}. {suggest(name, known)}")
        return super().__new__(cls)

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """An option that came after `stored` was written takes its default, never a preset's."""
        return cls(**cls.gaps_in(stored) | dict(stored))

    @classmethod
    def gaps_in(cls, stored: Mapping[str, Any]) -> dict[str, Any]:
        """The declared default of each option that `stored` lacks."""
        gaps = {name: spec for name, spec in describe(cls).items() if name not in stored}
        for name, spec in gaps.items():
            if spec.default is None and not spec.optional:
                raise InputError(f"It lacks {name}, which has no default. Restore it.")
        return {name: spec.default for name, spec in gaps.items()}

    def __post_init__(self) -> None:
        state, options = vars(self), describe(type(self))
        given = {name: state[name] for name in options if not isinstance(state[name], _LeftOut)}
        state["as_given"] = {name: options[name].read(value) for name, value in given.items()}
        state["_builds"] = builds = _Builds()
        builds.are_allowed = False
        with contextlib.suppress(_NotYetError):
            self._settle()
        builds.are_allowed = True

    def _settle(self) -> None:
        state, options = vars(self), describe(type(self))
        try:
            given = self._values_given()
            state.update({name: spec.default for name, spec in options.items()} | given)
            are_fixed = {field.name for field in dataclasses.fields(self) if not field.init}
            preset = {k: v for k, v in self.preset_values().items() if k not in are_fixed}
            taken = [
                name for name in preset if name not in given and not self._overrides(name, preset)
            ]
            state.update({name: options[name].read(preset[name]) for name in taken})
            state.update(self.derived_values())
            self.check()
        except BaseException:
            for name in options:  # so that the next reading tries again
                if isinstance(getattr(type(self), name, None), _LeftOut):
                    state.pop(name, None)
            raise

    def _values_given(self) -> dict[str, Any]:
        return vars(self)["as_given"]

    def _overrides(self, name: str, preset: Mapping[str, Any]) -> bool:
        """A default that a subclass declares again beats the presets that it inherits."""
        owner, *earlier = _declarations(type(self), name)
        if not earlier:
            return False
        inherited = super(owner, self).preset_values()  # type: ignore[arg-type]
        return name in inherited and inherited[name] == preset[name]

    def is_given(self, name: str) -> bool:
        """Whether a preset must give way to it."""
        return name in vars(self)["as_given"] or len(_declarations(type(self), name)) > 1

    @property
    def is_complete(self) -> bool:
        """Whether every option was given, as in a stored run, which no preset may change."""
        return vars(self)["as_given"].keys() == describe(type(self)).keys()

    def built(self, recipe: Built) -> Built:
        """The first equal `recipe` that these options or a copy had, with all it has cached."""
        builds = vars(self)["_builds"]
        if not builds.are_allowed:
            raise _NotYetError
        return builds.setdefault(recipe, recipe)

    def preset_values(self) -> Mapping[str, Any]:
        """Values for the options that were left out. They may depend on the others."""
        return {}

    def derived_values(self) -> dict[str, Any]:
        """Values that follow from the rest, and that replace even those given."""
        return {}

    @classmethod
    def defaults_by_game(cls) -> set[str]:
        """The options whose defaults depend on the game, for --help."""
        return set()

    def check(self) -> None:
        """Raises InputError for options that cannot go together."""

    def as_json(self) -> dict[str, Any]:
        """Every stored option, in types that JSON can hold."""
        stored = (name for name, spec in describe(type(self)).items() if spec.stored)
        return {name: _as_json(getattr(self, name)) for name in stored}


def relative_of(original: SomeOptions, given: Mapping[str, Any]) -> SomeOptions:
    """Other options of the same class, which share what `original` has built."""
    return sharing_builds(type(original)(**given), original)


def with_given(original: SomeOptions, **more: Any) -> SomeOptions:
    """As if `more` had been given too, so that presets follow them."""
    return relative_of(original, vars(original)["as_given"] | more)


def sharing_builds(options: SomeOptions, other: Options) -> SomeOptions:
    """`options`, which have built nothing yet, and from now on share what `other` builds."""
    vars(options)["_builds"] = vars(other)["_builds"]
    return options


def changed(original: SomeOptions, **changes: Any) -> SomeOptions:
    """As `dataclasses.replace`, without building the game again."""
    kept = {name: getattr(original, name) for name in describe(type(original))}
    return relative_of(original, kept | changes)


def _as_json(value: Any) -> Any:
    if callable(value):
        return name_of(value)
    if hasattr(value, "as_json"):
        return value.as_json()
    return str(value) if isinstance(value, Path) else value
