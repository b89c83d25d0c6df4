"""`tune-seeds`: every setting of a method trains on seeds of its own, and the best on the study's.

The tuning runs are a study within the study, which its report never reads.
"""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from jaxmarl_envs.errors import InputError, located
from jaxmarl_port.core.config import given_sweep, list_seeds
from jaxmarl_port.options.options import make
from jaxmarl_port.report.aggregates import iqm_and_mean
from jaxmarl_port.report.checks import score
from jaxmarl_port.report.comparison import Comparison, share_lost
from jaxmarl_port.report.finding import open_alone
from jaxmarl_port.report.naming import grouped, variant_of
from jaxmarl_port.report.options import ReportOptions
from jaxmarl_port.report.results import Cell, read_finished
from jaxmarl_port.report.scales import scale_of
from jaxmarl_port.runner.summary import score_facts
from jaxmarl_port.storage.identity import TASK_OPTIONS
from jaxmarl_port.storage.listing import TUNING, Listed
from jaxmarl_port.storage.tuning import Tried, Tuning
from jaxmarl_port.study.file import StudyFile, Table
from jaxmarl_port.study.plan import PlannedRun, listed_as

logger = logging.getLogger(__name__)

FIRST_SEED = 1_000_000  # fixed, so that a study may change its own seeds without tuning again


@dataclass(frozen=True, eq=False)
class TunedMethod:
    label: str
    tuning_runs: list[PlannedRun]
    # By name, for each game: the run that the file gives, and the values of its sweep.
    settings: dict[str, list[tuple[PlannedRun, Table]]]
    report: ReportOptions
    _planned: dict[str, list[PlannedRun]] = field(default_factory=dict)

    def runs_of(self, setting: str) -> list[PlannedRun]:
        """Those that are reported if it is chosen. All settings have the same folders."""
        if setting not in self._planned:
            self._planned[setting] = list(itertools.starmap(_reported, self.settings[setting]))
        return self._planned[setting]

    def choose(self) -> Tuning:
        """From the finished tuning runs alone, so no other method or seed has a say."""
        with located(f"For the tuning of {self.label}"):
            cells = [cell for run in self.tuning_runs for cell in _read_cells(run)]
            asked = self.report
            comparison = score(cells, asked.metric, asked.checkpoint, [], asked.better)
            if not comparison.has_direction:
                raise _no_direction(asked.metric)

        def standing(setting: str) -> tuple[float, ...]:
            lost = share_lost(comparison.by_label[setting])
            return -lost, tried[setting].iqm or 0, tried[setting].mean or 0

        tried = {setting: _tried(comparison, setting) for setting in comparison.labels}
        seeds = list_seeds(self.tuning_runs[0].config)
        return Tuning(max(tried, key=standing), seeds, asked.metric, comparison.checkpoint, tried)


def plan_tuning(
    runs: Sequence[PlannedRun], study: StudyFile
) -> tuple[list[PlannedRun], list[TunedMethod]]:
    """The runs to report, where a tuned method has its first setting's, and the tuned methods."""
    if study.tune_seeds is None:
        return list(runs), []
    for entry in study.methods:
        for name in (x for x in entry.axes if x in TASK_OPTIONS):
            raise InputError(
                f"{entry.label} has a list for {name}, so tuning would choose the easiest game. "
                "Put that list under a game."
            )
    reported, tuned = [], []
    for label, own in grouped(runs, lambda run: run.listed.family).items():
        with located(f"For {label}"):
            settings = _list_settings(own)
            method = TunedMethod(label, [], settings, study.report)
            if len(settings) > 1:
                method.tuning_runs.extend(_for_tuning(x, study.tune_seeds) for x in own)
                _require_direction(own, study.report)
                tuned.append(method)
            reported += method.runs_of(next(iter(settings)))
    if not tuned:
        logger.warning("tune-seeds has nothing to choose, as no method has a list or a sweep.")
    games = list(dict.fromkeys(run.listed.game for run in runs))
    return sorted(reported, key=lambda run: games.index(run.listed.game)), tuned


def list_tuning_runs(tuned: Sequence[TunedMethod]) -> list[Listed]:
    """For the listing in their own folder."""
    listed = (run.listed for method in tuned for run in method.tuning_runs)
    return [x._replace(folder=Path(x.folder).relative_to(TUNING).as_posix()) for x in listed]


def _list_settings(runs: Sequence[PlannedRun]) -> dict[str, list[tuple[PlannedRun, Table]]]:
    settings: dict[str, list[tuple[PlannedRun, Table]]] = {}
    for run in runs:
        for name, values in _settings_in(run).items():
            settings.setdefault(name, []).append((run, values))
    n_games = len({run.listed.game for run in runs})
    if any(len(own) < n_games for own in settings.values()):
        raise InputError(
            "Tuning chooses one setting for all games, but its sweep differs among them. "
            "Give it one sweep, under the method."
        )
    return settings


def _settings_in(run: PlannedRun) -> dict[str, Table]:
    """The values of each setting of its sweep, by a name that has its grid's values too."""
    of_grid = run.listed.label.removeprefix(run.listed.family).strip()
    if (sweep := given_sweep(run.config)) is None:
        return {of_grid: {}}
    return {f"{of_grid} {x}".strip(): y for x, y in zip(sweep.labels, sweep.settings, strict=True)}


def _for_tuning(run: PlannedRun, n_seeds: int) -> PlannedRun:
    own = list_seeds(run.config)
    if own[0] < FIRST_SEED + n_seeds and own[-1] >= FIRST_SEED:
        raise InputError(
            f"Tuning seeds start at {FIRST_SEED}, and must not be reported. Choose another seed."
        )
    listed = run.listed._replace(folder=f"{TUNING}/{run.listed.folder}")
    return _with(run, listed, {"seed": FIRST_SEED, "seeds": n_seeds})


def _reported(run: PlannedRun, values: Table) -> PlannedRun:
    _, _, family, game = run.listed
    return _with(run, listed_as(family, family, game), values | {"sweep": None})


def _with(run: PlannedRun, listed: Listed, changes: dict[str, Any]) -> PlannedRun:
    given = {**run.config.given_options, **changes, "out": run.study / listed.folder}
    config = make(type(run.config), given, sharing=run.config)
    _ = config.resolved
    return PlannedRun(listed, config, run.study)


def _require_direction(runs: Sequence[PlannedRun], report: ReportOptions) -> None:
    """Before the tuning takes its hours. One game is enough, as others may lack the metric."""

    def is_directed(run: PlannedRun) -> bool:
        declared = score_facts(run.config)["score_scales"].get(report.metric, {})
        return bool(scale_of(report.metric, declared, np.empty(0)).better)

    if not (report.better or any(map(is_directed, runs))):
        raise _no_direction(report.metric)


def _no_direction(metric: str) -> InputError:
    return InputError(
        f"Nothing says whether a higher or a lower {metric} is better, so no setting can be "
        'chosen. Under [report], write better = "higher" or "lower".'
    )


def _read_cells(planned: PlannedRun) -> list[Cell]:
    """One for each setting, whose name is its label."""
    run = open_alone(planned.folder.path, planned.folder.read_identity())
    result, (_, _, family, game) = read_finished(run), planned.listed
    about = family, game, run.env, variant_of(run), [run.path]
    return [
        Cell(name, *about, result.seeds.get(stored, []), len(lost), result)
        for name, (stored, lost) in zip(_settings_in(planned), result.lost.items(), strict=True)
    ]


def _tried(comparison: Comparison, setting: str) -> Tried:
    cells, scores = comparison.by_label[setting], comparison.scores.get(setting)
    means = {x.game: float(comparison.raw_scores(x).mean()) if x.seeds else None for x in cells}
    iqm, mean = iqm_and_mean(scores) if scores else (None, None)
    return Tried(iqm, mean, sum(cell.n_lost for cell in cells), means)
