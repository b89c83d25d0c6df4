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

GIVEN, _DEFAULT = "given", "its default"

Built = TypeVar("Built", bound=Hashable)
SomeOptions = TypeVar("SomeOptions", bound="Options")


@dataclass(frozen=True)
class Resolved:
    """The values that run. They never change."""

    values: Mapping[str, Any]
    sources: Mapping[str, str]  # in words, where each value came from
    remarks: Sequence[str]  # what a run says, as its user might expect otherwise


def resolve(options: "Options") -> Resolved:
    """A value is the one given, or else the declared default, or else the presets' last.

    Rules then fit the presets' values to the others, and refuse what cannot go together.
    """
    resolver = Resolver(options)
    for row in () if options.is_settled else options.preset_rows:
        if row.applies_to(resolver.draft):
            resolver.lay(row)
    resolver.draft.apply_rules(resolver)
    resolver.draft.check()
    values = {name: getattr(resolver.draft, name) for name in describe(type(options))}
    return Resolved(values, resolver.sources, resolver.remarks)


class Resolver:
    """It writes to `draft`, a copy of the options. Only values that are left to presets change."""

    def __init__(self, options: "Options") -> None:
        self._known, given = describe(type(options)), options.first_values()
        defaults = {name: spec.default for name, spec in self._known.items()}
        self._open = {name for name, x in defaults.items() if x is BY_PRESET} - given.keys()
        self.draft = unchecked(type(options), vars(options) | defaults | given)
        self.sources = dict.fromkeys(defaults, _DEFAULT) | (
            vars(options)["_settled_by"] or dict.fromkeys(options._given.typed, GIVEN)
        )
        self.of_presets: dict[str, Any] = {}  # also where another value was given
        self.game_options: dict[str, Any] = {}  # that the presets add
        self.remarks: list[str] = []

    def is_open(self, name: str) -> bool:
        return name in self._open

    def lay(self, row: Row) -> None:
        values, of_game = (
            {name: value(self.draft) if callable(value) else value for name, value in each.items()}
            for each in (row.values, row.game_options)
        )
        self.of_presets |= values
        self.game_options |= of_game
        self.prefer(str(row), **values)

    def prefer(self, cause: str, **values: Any) -> None:
        """For those options that are left to the presets."""
        for name in values.keys() & self._open:
            if (value := self._known[name].read(values[name])) != getattr(self.draft, name):
                self.complete(cause, **{name: value})

    def fit(self, name: str, value: int | None, reason: str) -> None:
        """As `prefer`, and the run says so."""
        if self.is_open(name) and (was := getattr(self.draft, name)) != value:
            self.complete(f"the preset's {was} {reason}", **{name: value})
            self.remarks.append(f"{flag(name)} is {value}, as {self.sources[name]}.")

    def require(self, cause: str, **values: Any) -> None:
        """With `cause`, the presets give way to these values, and any other is refused."""
        self.prefer(cause, **values)
        for name in (name for name in values if name in self._known):
            if (value := getattr(self.draft, name)) != values[name]:
                typed = flag(f"no_{name}" if value is False else name)
                fix = "Leave it out" if self.sources[name] == GIVEN else "Change its default"
                raise InputError(f"{typed} has no use with {cause}. {fix}.")

    def complete(self, cause: str | None, **values: Any) -> None:
        """For an option whose None leaves the choice to us, or to which we only add.

        Without a cause, a value is only spelt anew.
        """
        self.sources |= dict.fromkeys(values, cause) if cause else {}
        vars(self.draft).update(values)


class _Given(dict[str, Any]):
    """The options that were not left out, and whose they are."""

    owner: "Options | None" = None
    typed: Sequence[str] = ()  # unlike the defaults that a user declares


@dataclass(frozen=True, kw_only=True)
class Options:
    """What a user writes. Each value is checked at once, and reading one gives what will run."""

    preset_rows: ClassVar[Table] = ()
    # If the presets must see a game, they wait for the first reading: building it may start JAX.
    resolves_at_once: ClassVar[bool] = True

    # A field, and the first, so that `dataclasses.replace` passes it on. See `_copied`.
    _given: _Given = dataclasses.field(default_factory=_Given, repr=False, compare=False)

    def __init_subclass__(cls) -> None:
        """A plain default for an inherited option keeps that option's help and limits."""
        inherited = {
            name: value
            for base in reversed(cls.__mro__[1:])
            for name, value in vars(base).items()
            if isinstance(value, Option)
        }
        for name, option in inherited.items():
            own = inspect.getattr_static(cls, name)
            own = own.default if isinstance(own, dataclasses.Field) else own
            if isinstance(own, Option) and not own.group and name in vars(cls):
                setattr(cls, name, dataclasses.replace(own, group=option.group))
            elif not (isinstance(own, Option | property) or own is dataclasses.MISSING):
                setattr(cls, name, dataclasses.replace(option, default=own))

    def __new__(cls, **arguments: Any) -> Self:
        self, known = super().__new__(cls), describe(cls)
        for name in arguments:
            if name not in known and name != "_given":
                raise InputError(f"There is no option {name}. {suggest(name, known)}")
        vars(self).update(_copied=_copied(cls, arguments), _builds={}, _settled_by=None)
        return self

    def __post_init__(self) -> None:
        state, known = vars(self), describe(type(self))
        written = {name: state.pop(name) for name in known} | state.pop("_copied")
        typed = {name: value for name, value in written.items() if not isinstance(value, Option)}
        # A default that a user declares is as good as given.
        given = {name: spec.default for name, spec in known.items() if spec.is_users} | typed
        state["_given"] = _Given({name: known[name].read(value) for name, value in given.items()})
        self._given.owner, self._given.typed = self, list(typed)
        # Reading an `Option` resolves all. A plain field has only what stands here until then.
        plain = (x for x in given if not isinstance(getattr(type(self), x, None), Option))
        state.update({name: self._given[name] for name in plain})
        if self.resolves_at_once:
            _ = self.resolved

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_builds": {}}  # a game need not be picklable

    @cached_property
    def resolved(self) -> Resolved:
        resolved = resolve(self)
        vars(self).update({**resolved.values, **vars(self)})  # from now on, plain attributes
        return resolved

    @property
    def given_options(self) -> Mapping[str, Any]:
        return self._given

    @property
    def is_settled(self) -> bool:
        """Whether these are a stored run's or a changed copy, so that nothing may be added."""
        return vars(self)["_settled_by"] is not None

    def first_values(self) -> dict[str, Any]:
        """What resolving starts from."""
        return dict(self._given)

    def preset_fact(self, name: str) -> Any:
        """For the conditions of a preset's rows."""
        return getattr(self, name)

    def apply_rules(self, rules: Resolver) -> None:
        """States what follows from an option. It is called on the draft, so it sees each change."""

    def check(self) -> None:
        """Raises InputError for values that cannot go together."""

    def built(self, recipe: Built) -> Built:
        """The first equal `recipe` that these options or a copy had, with all it has cached."""
        return vars(self)["_builds"].setdefault(recipe, recipe)

    def as_json(self) -> dict[str, Any]:
        """Every stored option, in types that JSON can hold."""
        stored = (name for name, spec in describe(type(self)).items() if spec.stored)
        return {name: as_json(getattr(self, name)) for name in stored}


def _copied(cls: type[Options], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """`dataclasses.replace` passes its changes, and then every other field as it reads.

    This gives those others as they were written: what was given, or else the option, left out.
    """
    original, names = getattr(arguments.get("_given"), "owner", None), list(arguments)
    if original is None or type(original) is not cls:
        return {}
    return {
        name: original.given_options.get(name, describe(cls)[name])
        for name in names[names.index("_given") + 1 :]
        if arguments[name] == getattr(original, name)
    }


def describe(cls: type) -> Mapping[str, Option]:
    """The options of an `Options` class, by name."""
    return _describe(cls)


@cache  # a sweep makes a config for each setting
def _describe(cls: type) -> Mapping[str, Option]:
    annotations, described = typing.get_type_hints(cls), {}
    for field in (x for x in dataclasses.fields(cls) if x.init and x.name != "_given"):
        owner = next((base for base in cls.__mro__ if field.name in vars(base)), cls)
        spec = vars(owner).get(field.name)
        if not isinstance(spec, Option):
            spec = Option(None if field.default is dataclasses.MISSING else field.default, "")
        kinds = set(typing.get_args(annotations[field.name]) or [annotations[field.name]])
        (kind,) = {str} if spec.names_code or spec.reader else kinds - {types.NoneType}
        described[field.name] = dataclasses.replace(
            spec,
            name=field.name,
            kind=kind,
            optional=types.NoneType in kinds,
            is_users=not owner.__module__.startswith("jaxmarl_port."),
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
    was = original.resolved
    sources = {**was.sources, **{k: cause for k, x in changes.items() if was.values.get(k) != x}}
    return make(type(original), {**was.values, **changes}, original, sources)


def unchecked(cls: type[SomeOptions], attributes: Mapping[str, Any]) -> SomeOptions:
    """Options with just these attributes, which may be unfinished or traced."""
    options = object.__new__(cls)
    vars(options).update(attributes)
    return options


def as_json(value: Any) -> Any:
    if callable(value):
        return name_of(value)
    if hasattr(value, "as_json"):
        return value.as_json()
    return str(value) if isinstance(value, Path) else value
