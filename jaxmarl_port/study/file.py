"""A study's file, as its parts. It imports nothing that the file names."""

import itertools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from jaxmarl_envs.errors import InputError, located, suggest
from jaxmarl_port.core.config import MAX_TRIALS
from jaxmarl_port.options.option import Option
from jaxmarl_port.options.toml import name_of_key, read_options, read_toml, refuse_list_of_seeds
from jaxmarl_port.report.options import ReportOptions
from jaxmarl_port.tasks.env_options import write_env_options

MAX_RUNS = 10_000
Table = dict[str, Any]

_PARTS = ("methods", "games", "report")
_TAKE_LISTS = ("sweep", "keep", "sides")  # as one value, and so as no grid
_TUNE_SEEDS = Option(
    None, "", name="tune_seeds", kind=int, optional=True, minimum=1, maximum=MAX_TRIALS
)
_EXAMPLE = 'games = ["mpe/simple_spread"], and then a table such as [methods.mappo]'


class Entry(NamedTuple):
    """A method or a game."""

    label: str
    name: str
    options: Table  # a list among them is an axis of a grid
    by_game: Mapping[str, Table]  # a method's options for single games, by the game's label

    @property
    def axes(self) -> dict[str, list[Any]]:
        return _axes(self.options)

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def points(self) -> Iterator[tuple[str, Table]]:
        """The label and the options of each point of its grid. The first axis varies slowest."""
        axes = self.axes
        for values in itertools.product(*axes.values()):
            own = dict(zip(axes, values, strict=True))
            label = " ".join([self.label, *itertools.starmap(_shown, own.items())])
            yield label, self.options | own


class StudyFile(NamedTuple):
    options: Table  # for every run
    methods: list[Entry]
    games: list[Entry]  # empty if each method plays its default
    report: ReportOptions
    tune_seeds: int | None


def read_study_file(path: Path) -> StudyFile:
    table = read_toml(path, 'Put texts in quotes, also in a heading such as [games."smax/3m"].')
    with located(f"In {path}"):
        return _read(_options(table, _PARTS))


def _read(table: Table) -> StudyFile:
    parts = {name: table.pop(name, None) for name in _PARTS}
    tune_seeds = _TUNE_SEEDS.read(table.pop("tune_seeds", None))
    for key in table.keys() & {"method", "env", "game"}:
        raise InputError(f"There is no top-level {key}. Write {_EXAMPLE}.")
    methods = _entries(parts["methods"], "methods", "method")
    if not methods:
        raise InputError(f"It names no method. Write {_EXAMPLE}.")
    games = _entries(parts["games"], "games", "env")
    for method in methods:
        for label in method.by_game.keys() - {game.label for game in games}:
            hint = suggest(label, [game.label for game in games])
            raise InputError(
                f"{method.label} has options for {label}, which is not in games. {hint}"
            )

    # A list at the top is a grid for each method that has no value of its own.
    grid = _axes(table)
    methods = [method._replace(options=grid | method.options) for method in methods]
    count = sum(method.size for method in methods) * (sum(game.size for game in games) or 1)
    if count > MAX_RUNS:
        raise InputError(
            f"This study has {count:,} runs, and the most is {MAX_RUNS:,}. Divide it, or give "
            "numbers such as learning rates as a sweep, which is one run."
        )
    if not isinstance(parts["report"] or {}, dict):
        raise InputError('report must be a table, such as [report] and then metric = "win_rate".')
    report = ReportOptions(**read_options(parts["report"] or {}, ReportOptions))
    options = {name: value for name, value in table.items() if name not in grid}
    return StudyFile(options, methods, games, report, tune_seeds)


def _entries(written: Any, part: str, naming_key: str) -> list[Entry]:
    """From a list of names, or from a table for each label."""
    if written is None:
        return []
    written = [written] if isinstance(written, str) else written
    pairs: list[tuple[str, Table]] = []
    if isinstance(written, list) and all(isinstance(name, str) for name in written):
        pairs = [(name.strip(), {}) for name in written]
    elif isinstance(written, dict) and all(isinstance(own, dict) for own in written.values()):
        pairs = list(written.items())
    if not pairs:
        raise InputError(
            f"{part} must be a list of names, or a table [{part}.LABEL] for each. Options for all "
            "go above the first table."
        )
    entries = []
    for label, own in pairs:
        with located(f"under {part}.{label}"):
            options = _options(own, ("games",) if part == "methods" else ())
            name, by_game = options.pop(naming_key, label), options.pop("games", {})
            if not isinstance(name, str):
                raise InputError(f"{naming_key} must be one name. Give each a table of its own.")
            entries.append(Entry(label, name.strip(), options, _by_game(by_game)))
    return entries


def _by_game(written: Any) -> dict[str, Table]:
    if not (isinstance(written, dict) and all(isinstance(x, dict) for x in written.values())):
        raise InputError(
            "Every method plays every game, so games = [...] goes above the first table. "
            'Options for one game go in a table such as [methods.mappo.games."smax/3m"].'
        )
    tables = {label: _options(own, ()) for label, own in written.items()}
    for label, table in tables.items():
        for name in _axes(table):
            raise InputError(f"{name} has a list for {label} alone. Put a grid under its method.")
    return tables


def _options(table: Mapping[str, Any], parts: tuple[str, ...]) -> Table:
    """With one spelling of each key. Only `parts`, a sweep and a game's options may be tables."""
    options: Table = {}
    for key, value in table.items():
        name = name_of_key(key)
        if name in options:
            raise InputError(f"{key} sets an option for the second time. Keep one line.")
        if name == "env_options":
            value = list(map(_as_text, value)) if isinstance(value, list) else _as_text(value)
        if isinstance(value, dict) and name not in (*parts, "sweep"):
            hint = suggest(key, parts) if parts == _PARTS else "A label with a dot needs quotes."
            raise InputError(f"There is no table {key}. {hint} A grid is a list: width = [32, 64].")
        if value == [] and name not in parts:
            raise InputError(f"{key} is an empty list. Give it values, or leave it out.")
        if name == "tune_seeds" and isinstance(value, list):
            raise InputError(f"{key} is how many seeds to tune on. Write {key} = {len(value)}.")
        refuse_list_of_seeds(name, value)
        options[name] = value
    return options


def _as_text(env_options: Any) -> Any:
    if not isinstance(env_options, dict):
        return env_options
    return write_env_options(env_options) or ""


def _axes(options: Table) -> dict[str, list[Any]]:
    return {k: x for k, x in options.items() if isinstance(x, list) and k not in _TAKE_LISTS}


def _shown(name: str, value: Any) -> str:
    if name == "env_options" and value:
        return str(value)
    text = f"{value:.12g}" if isinstance(value, float) else str(value)
    return f"{name}={text.lower() if isinstance(value, bool) else text}"
