"""The finished runs' numbers, pooled by label and game. A run that cannot be read is left out."""

import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxmarl_envs.errors import InputError
from jaxmarl_envs.scales import Scales, read_scales
from jaxmarl_port.core.methods import find_variant, is_greedy
from jaxmarl_port.files.figures import printable
from jaxmarl_port.options.sweep import Trial
from jaxmarl_port.report.curves import LARGEST, read_columns
from jaxmarl_port.report.finding import FoundRun, RunFinder, find_folders, without_tried
from jaxmarl_port.report.marks import some
from jaxmarl_port.report.naming import grouped, name_games, name_methods, variant_of
from jaxmarl_port.report.table import trained_best
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.listing import Listed
from jaxmarl_port.storage.tuning import Tuning
from jaxmarl_port.tasks.agents import part_agents

_USUAL_CONVENTION = "the mean over agents"
_WRITE_AGAIN = "Resume the run to write it again."


class Seed(NamedTuple):
    steps: np.ndarray  # [evaluations], rising
    curves: dict[str, np.ndarray]  # by metric, [evaluations]. Some are measured only at the end
    last: dict[str, float]  # by metric, on fresh episodes
    best: dict[str, float] | None  # the same for the best weights, if they were kept
    number: int | None = None

    def final(self, checkpoint: str) -> dict[str, float]:
        return self.best if self.best and checkpoint == "best" else self.last


class Finished(NamedTuple):
    """One run's."""

    seeds: dict[str, list[Seed]]  # by setting, which is "" without a sweep, if it has any left
    lost: dict[str, list[str]]  # for every setting, a phrase for each seed that it has lost
    steps: int  # short of the budget if every seed was lost
    steps_per_update: int
    episodes: int
    convention: str
    metrics: list[str]
    scales: Scales
    is_greedy: bool | None
    known_as: str | None  # such as matd3, if an option makes its method another


class Cell(NamedTuple):
    """One label on one game."""

    label: str
    family: str  # the label without a sweep's or a grid's values
    game: str
    env: str
    variant: str
    folders: list[Path]  # of finished runs
    seeds: list[Seed]  # without the lost ones
    n_lost: int
    run: Finished  # the first that has a seed left. If no run has finished, another label's
    tuning: Tuning | None = None
    place: int = 0  # of its family, among all that its study has, whichever are reported

    def __str__(self) -> str:
        return f"{self.label} on {self.game}"

    @property
    def n_seeds(self) -> int:
        return len(self.seeds) + self.n_lost


def read_cells(roots: Sequence[Path], notes: list[str]) -> list[Cell]:
    finder, runs, results = RunFinder(), [], {}
    for path in find_folders(roots, notes):
        try:
            run = finder.open(path)
            results[path] = read_finished(run)
            runs.append(run)
        except (InputError, OSError) as error:
            notes.append(f"Left out: {error}")
    runs = without_tried(runs, notes)
    games = name_games(runs)
    labels = name_methods(runs, games)

    # A study's labels and games keep its order, whichever of its runs are missing.
    studies = dict.fromkeys(run.study for run in runs if run.study)
    listed = [entry for study in studies for entry in finder.listing_in(study).values()]
    label_places = _places([*(entry.label for entry in listed), *labels])
    game_places = _places([*(entry.game for entry in listed), *games])
    order = sorted(range(len(runs)), key=lambda i: (label_places[labels[i]], game_places[games[i]]))

    parts: list[tuple[FoundRun, Cell]] = []
    for run, label, game in ((runs[i], labels[i], games[i]) for i in order):
        result = results[run.path]
        notes += [f"In {label} on {game}, {change}." for change in run.identity.changes]
        is_as_listed = run.listed and run.listed.label == label
        family = printable(run.listed.family if run.listed and is_as_listed else label)
        for setting, lost in result.lost.items():
            notes += [f"Lost: in {run.path}, {phrase}." for phrase in lost]
            name = printable(f"{label} {setting}" if setting else label)
            own = [run.path], result.seeds.get(setting, []), len(lost), result, run.tuning
            parts.append((run, Cell(name, family, printable(game), run.env, variant_of(run), *own)))
    cells = _pooled([*(cell for _, cell in parts), *_unfinished(parts, finder, notes)])
    game_order = {printable(game): place for game, place in game_places.items()}
    label_order = _places([cell.label for cell in cells])
    places = _places([*(printable(entry.family) for entry in listed), *(x.family for x in cells)])
    cells = [cell._replace(place=places[cell.family]) for cell in cells]
    return sorted(cells, key=lambda cell: (label_order[cell.label], game_order[cell.game]))


def _pooled(parts: Sequence[Cell]) -> list[Cell]:
    return [
        next((part for part in group if part.seeds), group[0])._replace(
            folders=[folder for part in group for folder in part.folders],
            seeds=[seed for part in group for seed in part.seeds],
            n_lost=sum(part.n_lost for part in group),
        )
        for group in grouped(parts, lambda part: (part.label, part.game)).values()
    ]


def _unfinished(
    parts: Sequence[tuple[FoundRun, Cell]], finder: RunFinder, notes: list[str]
) -> Iterator[Cell]:
    """A study's run with no result has lost every seed, if its label and its game are reported.

    Or a method would be spared the games on which it fails.
    """
    of_label: dict[tuple[Path, str], dict[str, Cell]] = defaultdict(dict)  # each of its settings
    of_game: dict[tuple[Path, str], Cell] = {}
    were_read: dict[Path, set[Listed]] = defaultdict(set)
    for run, cell in parts:
        if run.study and run.listed:
            of_label[run.study, run.listed.label].setdefault(cell.label, cell)
            of_game.setdefault((run.study, run.listed.game), cell)
            were_read[run.study].add(run.listed)
    left_out = []
    for study, read in were_read.items():
        for path, entry in finder.listing_in(study).items():
            name = f"{entry.label} on {entry.game}"
            if (study, entry.label) not in of_label or (study, entry.game) not in of_game:
                left_out += [] if os.path.lexists(RunFolder(path).summary) else [name]
                continue
            if entry in read or _has_result(path, finder):  # which the user has not asked for
                continue
            notes.append(f"The study's run of {name} has no result, so it counts as lost.")
            for own in of_label[study, entry.label].values():
                yield of_game[study, entry.game]._replace(
                    label=own.label,
                    family=own.family,
                    folders=[],
                    seeds=[],
                    n_lost=own.n_seeds,
                    tuning=own.tuning,
                )
    if left_out:
        notes.append(f"Left out, as the study has no result for it: {some(left_out)}.")


def _has_result(path: Path, finder: RunFinder) -> bool:
    try:
        read_finished(finder.open(path))
    except (InputError, OSError):
        return False
    return True


def read_finished(run: FoundRun) -> Finished:
    folder = RunFolder(run.path)
    if not folder.summary.is_file():
        raise InputError(f"{run.path} has not finished. Resume it.")
    summary, columns = folder.read_summary(), read_columns(run.path, with_times=False)
    try:
        if summary["seeds"] != list(run.identity.seeds):
            raise ValueError
        seeds, lost = _read_seeds(summary, columns)
        steps, episodes = int(summary["env_steps"]), int(summary["episodes"])
        per_update = steps // max(int(summary["updates"]), 1)
        metrics = list(part_agents(summary["final"])[0])
        scales = read_scales(summary.get("score_scales"))
    except _CutShortError:
        raise InputError(f"{folder.metrics} lacks rows. {_WRITE_AGAIN}") from None
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
        raise InputError(f"{folder.summary} is damaged. {_WRITE_AGAIN}") from None
    convention = str(summary.get("return_convention") or _USUAL_CONVENTION)
    greedy = is_greedy(run.method, summary.get("greedy", run.options.get("greedy")))
    about = convention, metrics, scales, greedy, find_variant(run.method, run.options)
    return Finished(seeds, lost, steps, per_update, episodes, *about)


class _CutShortError(Exception):
    pass


def _read_seeds(
    summary: dict[str, Any], columns: dict[str, np.ndarray]
) -> tuple[dict[str, list[Seed]], dict[str, list[str]]]:
    trials = [Trial(n, s) for s in summary.get("settings", [None]) for n in summary["seeds"]]
    failed = {Trial(each["seed"], each.get("setting")) for each in summary["failed"]}
    names = list(part_agents(summary["final"])[0])
    # The best of a part of a run cannot stand beside the best of whole ones.
    kept = None if "since" in summary.get("best", ()) else trained_best(summary)
    rows_of: dict[Trial, list[int]] = {}
    order = np.argsort(columns["update"], kind="stable")
    settings = columns["setting"][order].tolist() if "setting" in columns else [None] * len(order)
    for row, seed, setting in zip(order, columns["seed"][order].tolist(), settings, strict=True):
        rows_of.setdefault(Trial(seed, setting), []).append(row)

    def scores(part: dict[str, Any], index: int) -> dict[str, float]:
        values = {name: part["final"][name][index] for name in names}
        return {name: math.nan if x is None else float(x) for name, x in values.items()}

    seeds: dict[str, list[Seed]] = {}
    lost: dict[str, list[str]] = {trial.setting or "": [] for trial in trials}
    for index, trial in enumerate(trials):
        last, rows = scores(summary, index), rows_of.get(trial, [])
        if trial in failed:
            lost[trial.setting or ""].append(f"seed {trial} turned NaN")
            continue
        if not rows or columns["update"][rows[-1]] != summary["updates"]:
            raise _CutShortError
        curves = {name: columns[name][rows] for name in names if name in columns}
        if not (np.abs([last["eval_return"], *curves["eval_return"]]) < LARGEST).all():
            lost[trial.setting or ""].append(f"the return of seed {trial} is not finite")
            continue
        best = scores(kept, index) if kept else None
        seed = Seed(columns["env_steps"][rows], curves, last, best, trial.seed)
        seeds.setdefault(trial.setting or "", []).append(seed)
    return seeds, lost


def _places(names: Sequence[str]) -> dict[str, int]:
    return {name: place for place, name in enumerate(dict.fromkeys(names))}
