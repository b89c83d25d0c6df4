"""Whether what a study's folder holds is what its file asks for today."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum
from functools import cache
from pathlib import Path
from typing import NamedTuple

from jaxmarl_envs.errors import InputError, located
from jaxmarl_port.core.config import Config, default_seeds
from jaxmarl_port.files.disk import make_first_free
from jaxmarl_port.files.figures import printable
from jaxmarl_port.options.keep import Keep
from jaxmarl_port.options.options import describe, make
from jaxmarl_port.report.finding import open_alone
from jaxmarl_port.report.results import read_finished
from jaxmarl_port.runner.devices import find_devices
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.identify import Identifier
from jaxmarl_port.storage.identity import SCHEDULE, Identity
from jaxmarl_port.storage.listing import SET_ASIDE
from jaxmarl_port.storage.migrations import completed
from jaxmarl_port.study.plan import PlannedRun
from jaxmarl_port.study.tuning import TunedMethod
from jaxmarl_port.tasks.options import TaskOptions

logger = logging.getLogger(__name__)

_NAMED = 20  # stale runs in a refusal


class State(Enum):
    TO_TRAIN = "to train"
    FINISHED = "finished"
    OUTGROWN = "to train anew"  # unasked, as it has no results or only a smaller budget
    STALE = "stale"
    UNCHOSEN = "to train after tuning"


class Standing(NamedTuple):
    state: State
    reasons: Sequence[str] = ()

    @property
    def is_finished(self) -> bool:
        return self.state == State.FINISHED


def assess(runs: Sequence[PlannedRun]) -> dict[PlannedRun, Standing]:
    assessor = _Assessor()
    return {run: assessor.assess(run) for run in runs}


def assess_tuned(method: TunedMethod, chosen: str | None) -> dict[PlannedRun, Standing]:
    """The runs that it reports. Until a setting is `chosen`, those of its first stand for them.

    A run of another of its settings is not stale, as it is the study that has chosen anew.
    """
    assessor, standings = _Assessor(), {}
    for game, run in enumerate(method.runs_of(chosen or next(iter(method.settings)))):
        standing = assessor.assess(run)
        others = (assessor.assess(method.runs_of(setting)[game]) for setting in method.settings)
        if standing.state == State.STALE and any(x.state != State.STALE for x in others):
            standing = Standing(State.OUTGROWN, standing.reasons)
        if not chosen and standing.state != State.STALE:
            standing = Standing(State.UNCHOSEN, ["its tuning has not finished"])
        standings[run] = standing
    return standings


def with_sources(standings: dict[PlannedRun, Standing]) -> dict[PlannedRun, Standing]:
    """Weights that this study is about to replace are as good as changed."""
    sources = {run: (run.config.init_from, *run.config.pool_folders) for run in standings}
    stale = {}
    if any(map(any, sources.values())):
        unfinished = {x.folder.path.resolve() for x in standings if not standings[x].is_finished}
        for run, folders in sources.items():
            changing = [x for x in folders if x and x.resolve() in unfinished]
            if changing and run.folder.has_begun() and standings[run].state != State.OUTGROWN:
                stale[run] = Standing(State.STALE, [f"{changing[0]} is yet to be trained"])
    return standings | stale


def refuse_stale(standings: dict[PlannedRun, Standing], fix: str) -> None:
    stale = [
        f"  {run}: {'; '.join(standing.reasons)}"
        for run, standing in standings.items()
        if standing.state == State.STALE
    ]
    if stale:
        more = [f"  and {len(stale) - _NAMED:,} more"] * (len(stale) > _NAMED)
        lines = [f"{len(stale):,} run(s) are stale:", *stale[:_NAMED], *more, fix]
        raise InputError("\n".join(lines))


def set_aside(standings: dict[PlannedRun, Standing], runs: Sequence[PlannedRun], out: Path) -> None:
    """Moves those that are to be trained anew to a new folder, laid out as the study's is."""
    replaced = [run for run, x in standings.items() if x.state in (State.STALE, State.OUTGROWN)]
    if not replaced:
        return
    for run in replaced:
        with run.folder.locked():  # which refuses one that another job is training
            pass
    (out / SET_ASIDE).mkdir(exist_ok=True)
    aside = make_first_free(out / SET_ASIDE / str(number) for number in itertools.count(1))
    # A game called a/b has its folder within that of a game called a.
    names = {run.listed.folder for run in runs}
    nested = [(x, str(above)) for x in names for above in Path(x).parents if str(above) in names]
    for run in replaced:
        _move(out, aside, run.listed.folder)
        for name, above in nested:
            if above == run.listed.folder and (aside / name).exists():
                _move(aside, out, name)
    logger.warning(
        "%d run(s) start anew. The old are kept in %s.", len(replaced), printable(str(aside))
    )


def _move(source: Path, target: Path, name: str) -> None:
    (target / name).parent.mkdir(parents=True, exist_ok=True)
    (source / name).rename(target / name)


class _Assessor:
    def __init__(self) -> None:
        self._identifier = Identifier()
        self._count_devices = cache(lambda n_settings: len(find_devices(None, n_settings)))

    def assess(self, run: PlannedRun) -> Standing:
        with located(f"For {run}"):
            return self.standing_of(run.config, run.folder)

    def standing_of(self, config: Config, folder: RunFolder) -> Standing:
        """A folder that is damaged fails in its turn."""
        try:
            stored = folder.read_identity()
        except InputError:
            return Standing(State.TO_TRAIN)
        if reasons := self._reasons(config, stored):
            has_results = folder.has_begun() or folder.summary.exists()
            is_stale = has_results and not self._is_outgrown(config, stored)
            return Standing(State.STALE if is_stale else State.OUTGROWN, reasons)
        try:
            result, summary = read_finished(open_alone(folder.path, stored)), folder.read_summary()
            done = summary["updates"]
        except (InputError, OSError):
            result, done = None, folder.latest_update()
        if done > config.total_updates:
            return Standing(State.STALE, [f"it has done {done} updates, more than its budget"])
        if result is None:
            return Standing(State.TO_TRAIN)
        if Keep.read(config.keep).best and ("best" not in summary or "since" in summary["best"]):
            return Standing(State.STALE, ["its best weights were not kept throughout"])
        has_seeds = len(summary["failed"]) < len(summary["final"]["eval_return"])
        is_trained = done == config.total_updates or not has_seeds
        is_finished = is_trained and result.episodes == config.final_episodes
        return Standing(State.FINISHED if is_finished else State.TO_TRAIN)

    def _reasons(self, config: Config, stored: Identity) -> list[str]:
        """Why a fresh run of `config` would be another. It leaves nothing open, unlike a resume."""
        n_devices = config.n_devices or self._count_devices(config.n_settings)
        settled = {
            "seeds": config.seeds or default_seeds(config, n_devices),
            SCHEDULE: config.horizon,
        }
        now, was = self._identifier.of(config), completed(type(config), stored.options)
        now = replace(now, options={**now.options, **settled})
        # An option that came later is no change, unless the study gives it.
        was = {k: x for k, x in was.items() if k in stored.options or k in config.given_options}
        former = isinstance(config, TaskOptions) and config.task.former_engine
        if former and stored.options.get("engine") is None:  # nor is a choice of engines
            was["engine"] = former if "engine" in config.given_options else now.options["engine"]
        return list(map(str, [*now.differences(replace(stored, options=was)), *stored.changes]))

    def _is_outgrown(self, config: Config, stored: Identity) -> bool:
        """Whether only its budget has risen, and with that the length of its schedules."""
        known = describe(type(config))
        own = known.keys() & stored.options.keys() - describe(Config).keys()
        budget = {name: stored.options[name] for name in own if known[name].may_change_on_resume}
        try:
            before = make(type(config), {**config.given_options, **budget}, sharing=config)
            return before.total_updates < config.total_updates and not self._reasons(before, stored)
        except InputError:
            return False
