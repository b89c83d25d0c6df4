"""Options as a user writes them, and the one function that resolves them."""

import dataclasses
import inspect
import types
import typing
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

from jaxmarl_envs.errors import InputError, suggest
from jaxmarl_port.options.option import BY_PRESET, Option, flag
from jaxmarl_port.options.presets import Row, Table
from jaxmarl_port.user_code.names import name_of

GIVEN = "given"

Built = TypeVar("Built", bound=Hashable)
SomeOptions = TypeVar("SomeOptions", bound="Options")


@dataclass(frozen=True)
class Resolution:
    """The values that run. They never change."""

    given: Mapping[str, Any]
    values: Mapping[str, Any]
    sources: Mapping[str, str]  # in words, where each value came from
    remarks: Sequence[str] = ()  # what a run says, as its user might expect otherwise


def resolve(options: "Options") -> Resolution:
    """A value is the one given, or else the declared default, or else the presets' last.

    Rules then fit the presets' values to the others, and refuse what cannot go together.
    """
    resolver = Resolver(options)
    draft = with_values(options, resolver.values)
    for row in () if resolver.is_settled else options.presets:
        if row.applies_to(draft):
            resolver.lay(row, draft)
    draft.apply_rules(resolver)
    draft.check()
    vars(options).update(resolver.values | vars(options))  # from now on, plain attributes
    return Resolution(options.given, resolver.values, resolver.sources, resolver.remarks)


class Resolver:
    """The values while they are resolved. Only those that are left to the presets can change."""

    def __init__(self, options: "Options") -> None:
        self._known, given = describe(type(options)), options.first_values()
        defaults = {k: x.default for k, x in self._known.items() if x.default is not BY_PRESET}
        self._open = self._known.keys() - defaults.keys() - given.keys()
        self.values = defaults | given
        self.sources = dict.fromkeys(defaults, "its default") | dict.fromkeys(given, GIVEN)
        self.sources |= options.settled_by or {}
        self.is_settled = options.settled_by is not None  # so that nothing may be added
        self.of_presets: dict[str, Any] = {}  # also where another value was given
        self.game_options: dict[str, Any] = {}  # that the presets add
        self.remarks: list[str] = []

    def is_open(self, name: str) -> bool:
        return name in self._open

    def lay(self, row: Row, draft: "Options") -> None:
        values, of_game = (
            {name: value(draft) if callable(value) else value for name, value in each.items()}
            for each in (row.values, row.game_options)
        )
        self.of_presets |= values
        self.game_options |= of_game
        self.prefer(str(row), **values)

    def prefer(self, cause: str, **values: Any) -> None:
        """For those options that are left to the presets."""
        for name in values.keys() & self._open:
            value = self._known[name].read(values[name])
            if self.values.get(name, BY_PRESET) != value:
                self.complete(cause, **{name: value})

    def fit(self, name: str, value: int | None, reason: str) -> None:
        """As `prefer`, and the run says so."""
        if self.is_open(name) and (was := self.values[name]) != value:
            self.prefer(f"the preset's {was} {reason}", **{name: value})
            self.remarks.append(f"{flag(name)} is {value}, as {self.sources[name]}.")

    def require(self, cause: str, **values: Any) -> None:
        """With `cause`, the presets give way to these values, and any other is refused."""
        self.prefer(cause, **values)
        for name, value in values.items():
            if self.values.get(name, value) != value:
                typed = flag(f"no_{name}" if self.values[name] is False else name)
                raise InputError(f"{typed} has no use with {cause}. Leave it out.")

    def complete(self, cause: str, **values: Any) -> None:
        """For an option whose None leaves the choice to us, or to which we only add."""
        self.sources |= {k: cause for k, x in values.items() if self.values.get(k, BY_PRESET) != x}
        self.values |= values


@dataclass(frozen=True, kw_only=True)
class Options:
    """What a user writes. Each value is checked at once, and reading one gives what will run."""

    presets: ClassVar[Table] = ()
    # If the presets must see a game, they wait for the first reading: building it may start JAX.
    resolves_at_once: ClassVar[bool] = True

    # A field, and the first, so that `dataclasses.replace` passes it on.
    resolution: Resolution = dataclasses.field(
        default=cached_property(resolve),  # type: ignore[assignment]
        repr=False,
        compare=False,
    )

    def __init_subclass__(cls) -> None:
        """A plain default for an inherited option keeps that option's help and limits."""
        for name, value in list(vars(cls).items()):
            inherited = (inspect.getattr_static(base, name, None) for base in cls.__mro__[1:])
            option = next((each for each in inherited if isinstance(each, Option)), None)
            if option is not None and isinstance(value, Option):
                setattr(cls, name, dataclasses.replace(value, group=value.group or option.group))
            elif option is not None and not isinstance(value, property):
                default = value.default if isinstance(value, dataclasses.Field) else value
                setattr(cls, name, dataclasses.replace(option, default=default))

    def __new__(cls, **arguments: Any) -> Self:
        self, known = super().__new__(cls), describe(cls)
        given = _without_copies(arguments)
        for name in given:
            if name not in known:
                raise InputError(f"There is no option {name}. {suggest(name, known)}")
        given = {name: known[name].read(value) for name, value in given.items()}
        vars(self).update(_given=given, _builds={}, _settled_by=None)
        return self

    def __post_init__(self) -> None:
        for name in (*describe(type(self)), "resolution"):
            del vars(self)[name]  # so that the first reading resolves
        if self.resolves_at_once:
            _ = self.resolution

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_builds": {}}  # a game need not be picklable

    @property
    def given(self) -> Mapping[str, Any]:
        """The options that were not left out."""
        return vars(self)["_given"]

    @property
    def settled_by(self) -> Mapping[str, str] | None:
        """The sources, if these options are a stored run's or a changed copy. No preset applies."""
        return vars(self)["_settled_by"]

    def first_values(self) -> dict[str, Any]:
        """What resolving starts from."""
        return dict(self.given)

    def fact(self, name: str) -> Any:
        """For the conditions of a preset's rows."""
        return getattr(self, name)

    def apply_rules(self, rules: Resolver) -> None:
        """States what follows from an option. This copy of the options shows each change."""

    def check(self) -> None:
        """Raises InputError for values that cannot go together."""

    def built(self, recipe: Built) -> Built:
        """The first equal `recipe` that these options or a copy had, with all it has cached."""
        return vars(self)["_builds"].setdefault(recipe, recipe)

    def as_json(self) -> dict[str, Any]:
        """Every stored option, in types that JSON can hold."""
        stored = (name for name, spec in describe(type(self)).items() if spec.stored)
        return {name: as_json(getattr(self, name)) for name in stored}


def _without_copies(arguments: dict[str, Any]) -> dict[str, Any]:
    """`dataclasses.replace` passes its changes, and then every other field as it reads.

    Of those, only what had been given is given again.
    """
    names, original = list(arguments), arguments.get("resolution")
    if not isinstance(original, Resolution):
        return {name: value for name, value in arguments.items() if name != "resolution"}
    place = names.index("resolution")
    changes = names[:place] + [x for x in names[place + 1 :] if arguments[x] != original.values[x]]
    return {**original.given, **{name: arguments[name] for name in changes}}


def describe(cls: type) -> Mapping[str, Option]:
    """The options of an `Options` class, by name."""
    return _describe(cls)


@cache  # a sweep makes a config for each setting
def _describe(cls: type) -> Mapping[str, Option]:
    annotations, described = typing.get_type_hints(cls), {}
    for field in (x for x in dataclasses.fields(cls) if x.init and x.name != "resolution"):
        spec = inspect.getattr_static(cls, field.name, None)
        spec = spec if isinstance(spec, Option) else Option(field.default, "")
        kinds = set(typing.get_args(annotations[field.name]) or [annotations[field.name]])
        (kind,) = {str} if spec.names_code else kinds - {types.NoneType}
        described[field.name] = dataclasses.replace(
            spec, name=field.name, kind=kind, optional=types.NoneType in kinds
        )
    return described


def symbols_of(cls: type) -> dict[str, str]:
    """The names of its options, by their papers' symbols."""
    return {spec.symbol: name for name, spec in describe(cls).items() if spec.symbol}


def make(
    cls: type[SomeOptions],
    given: Mapping[str, Any],
    sharing: Options | None = None,
    settled_by: Mapping[str, str] | None = None,
) -> SomeOptions:
    """As `cls(**given)`, which builds no game that the options `sharing` have built."""
    options = cls.__new__(cls, **given)
    vars(options).update(_settled_by=settled_by, _builds=vars(sharing or options)["_builds"])
    cls.__init__(options, **given)
    return options


def changed(original: SomeOptions, cause: str = GIVEN, /, **changes: Any) -> SomeOptions:
    """Every other value stays. After `dataclasses.replace`, the presets would be laid anew."""
    was = original.resolution
    sources = {**was.sources, **{k: cause for k, x in changes.items() if was.values.get(k) != x}}
    return make(type(original), {**was.values, **changes}, original, sources)


def with_values(original: SomeOptions, values: Mapping[str, Any]) -> SomeOptions:
    """A copy that reads `values` as they are, without any check."""
    copy = object.__new__(type(original))
    kept = {k: x for k, x in vars(original).items() if k.startswith("_")}
    vars(copy).update(kept, resolution=Resolution(original.given, values, {}))
    return copy


def as_json(value: Any) -> Any:
    if callable(value):
        return name_of(value)
    if hasattr(value, "as_json"):
        return value.as_json()
    return str(value) if isinstance(value, Path) else value
