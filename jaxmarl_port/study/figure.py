"""A figure is a study, and the panels that show its runs."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from jaxmarl_envs.errors import InputError, suggest
from jaxmarl_port.core.methods import config_class
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.identity import SCHEDULE, Identity
from jaxmarl_port.storage.listing import Listed
from jaxmarl_port.study.by_seed import BySeed
from jaxmarl_port.study.plan import RunSpec, default_game, plan_runs
from jaxmarl_port.study.standing import assess

PRESETS = ("paper", "fast")
_NOTHING: Mapping[str, Any] = MappingProxyType({})


class Run(NamedTuple):
    """Its `partner` is an earlier run of the figure. Its `keep` shrinks with its budget."""

    name: str  # of its folder
    label: str
    method: str
    budget: tuple[str, int]  # the option that sets it, and the paper's value
    options: Mapping[str, Any] = _NOTHING  # under either preset
    paper: Mapping[str, Any] = _NOTHING  # beyond the method's preset of the same name
    fast: Mapping[str, Any] = _NOTHING
    least_seeds: int = 1  # where its seeds are also other runs' partners

    @property
    def _scaled(self) -> tuple[str, ...]:
        return self.budget[0], *self.options.keys() & {"keep"}

    def options_under(self, preset: str) -> dict[str, Any]:
        return {"preset": preset, **self.options, **getattr(self, preset)}

    def options_like(self, stored: Identity) -> dict[str, Any]:
        """With what a command chooses as it was stored: the preset, the budget and the seeds."""
        chosen = {name: stored.options[name] for name in (*self._scaled, "seeds")}
        return self.options_under(stored.options["preset"]) | chosen

    def spec(self, given: dict[str, Any], out: Path) -> RunSpec:
        cls = config_class(self.method)
        if "partner" in given:
            given = given | {"partner": str(out.absolute() / given["partner"])}
        game = given.get("env") or default_game(cls)
        return RunSpec(Listed(self.name, self.name, self.name, game), cls, given)

    def at_scale(self, preset: str, share: float, seeds: int) -> dict[str, Any]:
        """Its options with this share of the paper's budget."""
        given = self.options_under(preset) | dict([self.budget])
        scaled = {name: max(1, round(share * given[name])) for name in self._scaled}
        return given | scaled | {"seeds": max(seeds, self.least_seeds)}


class Panel(NamedTuple):
    title: str
    metric: str
    x: str = "env_steps"
    levels: Mapping[str, float] = _NOTHING  # to compare with, by label
    runs: tuple[str, ...] = ()  # by default all
    lowest: float | None = None  # the vertical axis then runs from here to the highest level
    is_logarithmic: bool = False  # its bands then run from the lowest seed to the highest


class Histogram(NamedTuple):
    """A panel that shows how something is spread at the end of each run."""

    title: str
    count_in: Callable[[Path], np.ndarray]  # from a run's folder, [bins]
    edges: np.ndarray  # [bins + 1]
    runs: tuple[str, ...]


class Figure(NamedTuple):
    seeds: int
    runs: list[Run]
    panels: Sequence[Panel | Histogram]
    # More results of a finished run's folder, by metric and then seed. A lost seed's is None.
    extra_scores: Callable[[Path], dict[str, list[float | None]]] = lambda folder: {}
    # From the figure's folder, for a last panel and a table. None until its runs have finished.
    compare: Callable[[Path], BySeed | None] = lambda out: None

    @property
    def presets(self) -> tuple[str, ...]:
        """The first is its default."""
        is_tuned_only = all(run.options.get("preset") == "fast" for run in self.runs)
        return ("fast",) if is_tuned_only else PRESETS

    def distinct_runs(self, preset: str) -> list[Run]:
        """A run that always has the paper's settings may repeat another."""
        recipes = [(run.method, run.budget, run.options_under(preset)) for run in self.runs]
        return [run for i, run in enumerate(self.runs) if recipes.index(recipes[i]) == i]

    def runs_named(self, text: str) -> list[Run]:
        by_name = {run.name: run for run in self.runs}
        names = text.lower().replace(",", " ").split() or list(by_name)
        for name in names:
            if name not in by_name:
                raise InputError(f"This figure has no run {name!r}. {suggest(name, by_name)}")
        return [by_name[name] for name in dict.fromkeys(names)]


def require_own(run: Run, out: Path) -> None:
    """A figure shows whatever has finished in a run's folder, also from an earlier command."""
    folder = RunFolder(out / run.name)
    if not folder.summary.is_file():
        return
    stored = folder.read_identity()
    if stored.method == run.method and stored.options["preset"] in PRESETS:
        given = run.options_like(stored) | {SCHEDULE: stored.options[SCHEDULE]}
        (standing,) = assess(plan_runs([run.spec(given, out)], out)).values()
        if set(standing.reasons) <= set(map(str, stored.changes)):  # which its results list
            return
    raise InputError(
        f"{folder.path} holds a run with other options than this figure's. "
        "Move it, or choose another --out."
    )
