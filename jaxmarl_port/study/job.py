"""One command's work on a study or a figure: all of its runs, or a shard of them."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import filelock

from jaxmarl_envs.errors import InputError
from jaxmarl_port.api.runs import write_curve
from jaxmarl_port.files.figures import printable
from jaxmarl_port.options.option import option
from jaxmarl_port.options.options import Options
from jaxmarl_port.report.table import align
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.listing import TUNING, write_listing
from jaxmarl_port.storage.tuning import Tuning, read_tunings, write_tunings
from jaxmarl_port.study.plan import PlannedRun
from jaxmarl_port.study.standing import (
    Standing,
    State,
    assess,
    assess_tuned,
    refuse_stale,
    set_aside,
    with_sources,
)
from jaxmarl_port.study.training import require_trainable, train_all
from jaxmarl_port.study.tuning import FIRST_SEED, TunedMethod, list_tuning_runs

_CLAIMS = ".claims"
_LEASE_SECONDS = 20.0

# Takes the runs that have finished, and a line for each that failed or lost a seed.
WriteResults = Callable[[list[PlannedRun], list[str]], None]


@dataclass(frozen=True, kw_only=True)
class JobOptions(Options):
    dry_run: bool = option(False, "check and list the runs, but train and write nothing")
    retrain: bool = option(False, "set stale runs aside, and train them anew")
    shard: str | None = option(
        None, "train only part I of N, from 0, as one job of an array", metavar="I/N"
    )

    def check(self) -> None:
        _read_shard(self.shard)


class Job:
    """Making it gives every refusal, as the first run may take hours. It writes nothing.

    `runs` are those to report. A `tuned` method has those of its first setting among them.
    """

    def __init__(
        self,
        runs: Sequence[PlannedRun],
        out: Path,
        options: JobOptions,
        tuned: Sequence[TunedMethod] = (),
    ) -> None:
        self._runs, self._out, self._options = runs, out, options
        self._tuned = {method.label: method for method in tuned}
        self._choices: dict[str, Tuning] = {}
        # The runs that wait for no choice, which are those that shards divide.
        self._fixed = [run for method in tuned for run in method.tuning_runs]
        self._fixed += [run for run in runs if run.listed.family not in self._tuned]
        self._standings = self._assess({})
        if not (options.retrain or options.dry_run):
            refuse_stale(
                self._standings,
                "Undo those changes, choose another --out, or add --retrain to set these runs "
                "aside and train them anew.",
            )
        require_trainable(_unfinished(self._standings))

    def run(self, write_results: WriteResults, with_listing: bool = False) -> int:
        """Returns the exit status. Of an array's jobs, the one that ends last writes results."""
        out, shard = self._out, self._options.shard
        own = {run: self._standings[run] for run in self._fixed[_read_shard(shard)]}
        chosen = {x: y for x, y in self._standings.items() if self._is_chosen(x)}
        if self._options.dry_run:
            print(_describe(own | chosen), *map(self._describe_tuning, self._tuned), sep="\n")
            return 0

        set_aside(own, list(self._standings), out)
        if with_listing:
            self._write_listings()
        waiting = _unfinished(own | chosen)
        for run in waiting:
            run.failure.unlink(missing_ok=True)
        n_runs = len(own) + len(chosen)
        train_all(self._in_turn(_unfinished(own)), n_runs - len(waiting), n_runs)
        for run, standing in (own | chosen).items():
            # A curve is drawn last, so a kill may have prevented it.
            if standing.is_finished and not run.folder.curve.exists():
                write_curve(run.folder)

        # Other jobs of an array have trained meanwhile.
        standings = self._assess({x: y for x, y in self._standings.items() if y.is_finished})
        left = [run for run in _unfinished(standings) if not run.read_failure()]
        if shard and any(standings[run].state != State.UNCHOSEN for run in left):
            print(f"{len(left)} of {len(standings)} runs are left. The job that ends last reports.")
            failed = (x for x in _unfinished(standings) if self._is_chosen(x) and x not in left)
            problems = _problems({run: standings[run] for run in (*own, *failed)})
        else:
            problems = _problems(standings)
            if finished := [x for x, y in standings.items() if y.is_finished and not x.is_tuning]:
                write_results(finished, problems)
        if problems:
            advice = "To try a failed run again, repeat the command."
            print(*problems, advice, sep="\n", file=sys.stderr)
        return int(bool(problems))

    def _is_chosen(self, run: PlannedRun) -> bool:
        """Whether tuning decides its setting."""
        return run.listed.family in self._tuned and not run.is_tuning

    def _assess(self, known: dict[PlannedRun, Standing]) -> dict[PlannedRun, Standing]:
        known = known | assess([run for run in self._fixed if run not in known])
        standings = {run: known[run] for run in self._fixed}
        for method in self._tuned.values():
            standings |= assess_tuned(method, self._choose(method, with_sources(standings)))
        return with_sources(standings)

    def _choose(self, method: TunedMethod, standings: dict[PlannedRun, Standing]) -> str | None:
        """None until every setting has had its try."""
        if not all(standings[run].is_finished for run in method.tuning_runs):
            self._choices.pop(method.label, None)
            return None
        if method.label not in self._choices:
            self._choices[method.label] = method.choose()
        return self._choices[method.label].chosen

    def _write_listings(self) -> None:
        write_listing(self._out, [run.listed for run in self._runs])
        if self._tuned:
            write_listing(self._out / TUNING, list_tuning_runs(list(self._tuned.values())))
        if (stored := read_tunings(self._out)).keys() - self._tuned.keys():
            write_tunings(self._out, {k: x for k, x in stored.items() if k in self._tuned})

    def _in_turn(self, waiting: list[PlannedRun]) -> Iterator[PlannedRun]:
        """With tuning, method by method, so that a later one may play an earlier one's runs."""
        if not self._tuned:
            yield from waiting
            return
        for label in dict.fromkeys(run.listed.family for run in self._runs):
            yield from (run for run in waiting if run.listed.family == label)
            if label in self._tuned:
                yield from self._chosen_runs(self._tuned[label])

    def _chosen_runs(self, method: TunedMethod) -> Iterator[PlannedRun]:
        """No job of an array waits for another, so these go to any that finds the tuning done."""
        if (setting := self._choose(method, assess(method.tuning_runs))) is None:
            return
        tuning, claims = self._choices[method.label], self._out / TUNING / _CLAIMS
        claims.mkdir(exist_ok=True)
        with filelock.SoftFileLease(claims / "choices.lease", lease_duration=_LEASE_SECONDS):
            standings = assess_tuned(method, setting)
            set_aside(standings, list(self._standings), self._out)
            stored = read_tunings(self._out) | {method.label: tuning}
            write_tunings(self._out, {x: stored[x] for x in self._tuned if x in stored})
        for run in _unfinished(standings):
            with ExitStack() as claim:
                try:
                    claim.enter_context(RunFolder(claims / run.failure.stem).locked())
                except InputError:  # another job is training it
                    continue
                if not assess([run])[run].is_finished:
                    yield run

    def _describe_tuning(self, label: str) -> str:
        method = self._tuned[label]
        tried = f"{len(method.settings):,} settings on tuning seeds from {FIRST_SEED}"
        if label in self._choices:
            return printable(f"{label} takes {self._choices[label].chosen}, the best of {tried}.")
        return printable(f"{label} will take the best by {method.report.metric} of {tried}.")


def _unfinished(standings: dict[PlannedRun, Standing]) -> list[PlannedRun]:
    return [run for run, standing in standings.items() if not standing.is_finished]


def _problems(standings: dict[PlannedRun, Standing]) -> list[str]:
    """A line for each run that failed or lost a seed. Tuning may well try a setting that does."""
    lines = []
    for run, standing in standings.items():
        if not standing.is_finished:  # what it starts from may have changed while it trained
            why = "; ".join(standing.reasons) or "it has no results"
            lines.append(run.read_failure() or f"{run} failed: {why}.")
        elif not run.is_tuning and (lost := run.folder.read_summary()["failed"]):
            lines.append(f"{run} lost {len(lost)} seed(s) to NaN.")
    return list(map(printable, lines))


def _read_shard(text: str | None) -> slice:
    if text is None:
        return slice(None)
    found = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
    if found is None or int(found[1]) >= int(found[2]):
        raise InputError(
            f"--shard must be I/N with I from 0 to N - 1, such as 0/8, not {text!r}. "
            "Under SLURM, start the array at 0."
        )
    return slice(int(found[1]), None, int(found[2]))


def _describe(standings: dict[PlannedRun, Standing]) -> str:
    rows: list[tuple[str, ...]] = [("method", "game", "state", "seeds", "steps")]
    for run, (state, reasons) in standings.items():
        config = run.config
        steps = config.total_updates * config.steps_per_update
        shown = f"{state.value}: {'; '.join(reasons)}" if state == State.STALE else state.value
        label = run.listed.label
        if run.is_tuning:
            label += f" (tuning {config.n_settings:,} settings)" if config.sweep else " (tuning)"
        names = map(printable, (label, run.listed.game, shown))
        rows.append((*names, str(config.seeds or "default"), f"{steps:,}"))
    return "\n".join(align(rows, n_texts=3))
