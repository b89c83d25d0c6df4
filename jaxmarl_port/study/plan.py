"""From a study to a checked config and a folder for each of its runs."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from jaxmarl_envs.errors import InputError, located
from jaxmarl_envs.registry import canonical_name
from jaxmarl_port.core.config import Config
from jaxmarl_port.core.methods import METHODS, find_built_in, load_own_config
from jaxmarl_port.files.disk import safe_name
from jaxmarl_port.files.figures import printable
from jaxmarl_port.options.keep import Keep
from jaxmarl_port.options.options import describe, make
from jaxmarl_port.options.toml import read_options
from jaxmarl_port.report.layout import Layout, read_layout
from jaxmarl_port.report.options import ReportOptions
from jaxmarl_port.runner.devices import MAX_CPU_DEVICES, find_devices
from jaxmarl_port.runner.machine import count_cores
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.listing import FAILURES, LISTING, REPORT, SET_ASIDE, TUNING, Listed
from jaxmarl_port.storage.trust import code_named_in, require_consent, require_typed
from jaxmarl_port.storage.tuning import CHOICES
from jaxmarl_port.study.file import Entry, StudyFile, Table
from jaxmarl_port.user_code.fingerprint import digest

_LONGEST_NAME = 200  # bytes
_SET_BY_THE_STUDY = ["out", "resume", "accept_changes"]
_SET_BY_THE_STUDY += ["coordinator", "n_processes", "process_id", "join_seconds"]


class RunSpec(NamedTuple):
    """A run as a study's file or a figure gives it."""

    listed: Listed
    config_class: type[Config]
    given: Table


@dataclass(frozen=True, eq=False)
class PlannedRun:
    listed: Listed
    config: Config
    study: Path

    @cached_property
    def folder(self) -> RunFolder:
        assert self.config.out is not None
        return RunFolder(self.config.out)

    @property
    def failure(self) -> Path:
        """Why it failed, on the disk, so that the last job of an array can report them all.

        It is not in the run's folder, which may be what it could not make.
        """
        return self.study / FAILURES / f"{digest(self.listed.folder.encode())}.txt"

    def read_failure(self) -> str | None:
        try:
            return self.failure.read_text(errors="replace").strip()
        except FileNotFoundError:
            return None

    @property
    def is_tuning(self) -> bool:
        return self.listed.folder.startswith(f"{TUNING}/")

    def __str__(self) -> str:
        return f"{self.listed.label} on {self.listed.game}" + " (tuning)" * self.is_tuning


def plan_runs(specs: Sequence[RunSpec], out: Path) -> list[PlannedRun]:
    _require_own_folders([spec.listed for spec in specs])
    # A game that is built starts JAX, which then keeps its number of CPU devices.
    most = max(spec.given.get("n_devices") or 1 for spec in specs)
    find_devices(most if most > count_cores() else None, MAX_CPU_DEVICES)
    runs: list[PlannedRun] = []
    for listed, cls, given in specs:
        with located(f"For {listed.label} on {listed.game}"):
            here = {"out": out / listed.folder, "resume": True}
            config = make(cls, given | here, sharing=runs[0].config if runs else None)
            _ = config.resolved
        runs.append(PlannedRun(listed, config, out))
    return runs


def plan_layout(runs: Sequence[PlannedRun], options: ReportOptions) -> Layout:
    """So that a misspelt label is refused before anything trains."""
    families = {
        printable(f"{run.listed.label} {setting}".removesuffix(" ")): printable(run.listed.family)
        for run in runs
        for setting in (run.config.sweep.labels if run.config.sweep else [""])
    }
    games = dict.fromkeys(printable(run.listed.game) for run in runs)
    with located("under report"):
        return read_layout(options, families, games)


def list_runs(study: StudyFile, trusted: Collection[str], wandb: bool = False) -> list[RunSpec]:
    """Game by game, so that the methods can be compared before the study ends."""
    methods = []
    for method in study.methods:
        with located(f"For methods.{method.label}"):
            methods.append((method, _config_class(method.name, trusted)))
    games: list[tuple[Entry | None, str, Table]] = [
        (game, *point) for game in study.games for point in game.points()
    ]
    specs = []
    for game, game_label, of_game in games or [(None, "", {})]:
        for method, cls in methods:
            for label, of_method in method.points():
                with located(f"For {label} on {game_label}" if game else f"For {label}"):
                    _require_whole_grids(method, game)
                    of_both = method.by_game.get(game.label, {}) if game else {}
                    given: Table = {"wandb": wandb, **_game_option(cls, game)}
                    given |= _layered(cls, [study.options, of_game, of_method, of_both])
                    _require_trusted(code_named_in(given, cls), trusted)
                    require_typed(given, ["wandb"] * wandb)
                    listed = listed_as(label, method.label, game_label or default_game(cls))
                    specs.append(RunSpec(listed, cls, given))
    return specs


def _config_class(name: str, trusted: Collection[str]) -> type[Config]:
    if ":" not in name:
        try:
            return find_built_in(name, 'method = "{}" and {} = "{}"')
        except InputError as error:
            raise InputError(f'{error} A label of your own needs a line method = "NAME".') from None
    _require_trusted({"method": name}, trusted)
    return load_own_config(name)


def _require_trusted(names: Mapping[str, str], trusted: Collection[str]) -> None:
    require_consent(names, "Its", trusted, flag_of=lambda _: "--trust")


def _require_whole_grids(method: Entry, game: Entry | None) -> None:
    """A label names its grid's values, so no later table may replace them."""
    if game is None:
        return
    of_both = method.by_game.get(game.label, {})
    for name in (game.axes.keys() & {*method.options, *of_both}) | (method.axes.keys() & of_both):
        raise InputError(f"{name} has a list of values, which another table sets again. Keep one.")


def _layered(cls: type[Config], layers: Sequence[Table]) -> Table:
    """Later layers win. The best weights are always kept, as the report scores them."""
    given: dict[str, Any] = {}
    for layer in layers:
        for name in layer.keys() & {"env", *_SET_BY_THE_STUDY}:
            raise InputError(f"The study itself sets {name}. Leave it out.")
        if "tune_seeds" in layer:
            raise InputError("tune-seeds holds for all methods. Put it above the first table.")
        given |= read_options(layer, cls)
    return given | {"keep": str(Keep.read(given.get("keep"))._replace(best=True))}


def _game_option(cls: type[Config], game: Entry | None) -> dict[str, str]:
    if game is None:
        return {}
    if "env" in describe(cls):
        return {"env": canonical_name(game.name)}
    if game.name.lower() != default_game(cls):
        raise InputError(
            f"{cls.method} plays only {default_game(cls)}. Give it a study of its own."
        )
    return {}


def default_game(cls: type[Config]) -> str:
    if "env" in describe(cls):
        return describe(cls)["env"].default
    return (METHODS[cls.method].game if cls.method in METHODS else None) or "its own game"


def listed_as(label: str, family: str, game: str) -> Listed:
    """A game's slashes make folders. All else that is unsafe in a name is spelt out."""
    parts = [safe_name(part) for part in (label, *game.split("/"))]
    if not all(0 < len(part.encode()) <= _LONGEST_NAME for part in parts):
        raise InputError(
            f"A label must have 1 to {_LONGEST_NAME} bytes, to name a folder. Change it."
        )
    if label.lower() in (LISTING, REPORT, SET_ASIDE, TUNING, CHOICES):
        raise InputError(f"The study needs the name {label} for itself. Choose another label.")
    return Listed("/".join(parts), label, family, game)


def _require_own_folders(runs: Sequence[Listed]) -> None:
    """Also where the file system ignores letter case."""
    seen = set()
    for run in runs:
        folder = unicodedata.normalize("NFC", run.folder).casefold()
        if folder in seen:
            raise InputError(
                f"It has {run.label} on {run.game} twice. Give each name and value once."
            )
        seen.add(folder)
