"""One command's work on a study or a figure: all of its runs, or a shard of them."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxmarl_envs.errors import InputError
from jaxmarl_port.api.runs import write_curve
from jaxmarl_port.files.figures import printable
from jaxmarl_port.options.option import option
from jaxmarl_port.options.options import Options
from jaxmarl_port.report.table import align
from jaxmarl_port.storage.listing import write_listing
from jaxmarl_port.study.plan import PlannedRun
from jaxmarl_port.study.standing import Standing, State, assess, refuse_stale, set_aside
from jaxmarl_port.study.training import require_trainable, train_all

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
    """Making it gives every refusal, as the first run may take hours. It writes nothing."""

    def __init__(self, runs: Sequence[PlannedRun], out: Path, options: JobOptions) -> None:
        self._runs, self._out, self._options = runs, out, options
        self._standings = assess(runs)
        if not (options.retrain or options.dry_run):
            refuse_stale(
                self._standings,
                "Undo those changes, choose another --out, or add --retrain to set these runs "
                "aside and train them anew.",
            )
        require_trainable(_unfinished(self._standings))

    def run(self, write_results: WriteResults, with_listing: bool = False) -> int:
        """Returns the exit status. Of an array's jobs, the one that ends last writes results."""
        runs, out, shard = self._runs, self._out, self._options.shard
        own = {run: self._standings[run] for run in runs[_read_shard(shard)]}
        if self._options.dry_run:
            print(_describe(own))
            return 0

        set_aside(own, runs, out)
        if with_listing:
            write_listing(out, [run.listed for run in runs])
        train_all(_unfinished(own), len(own))
        for run in own:  # a curve is drawn last, so a kill may have prevented it
            if own[run].is_finished and not run.folder.curve.exists():
                write_curve(run.folder)

        # Other jobs of an array have trained meanwhile.
        standings = self._standings | assess(_unfinished(self._standings))
        n_left = sum(not run.read_failure() for run in _unfinished(standings))
        if shard and n_left:
            print(f"{n_left} of {len(runs)} runs are left. The job that ends last reports.")
            problems = _problems({run: standings[run] for run in own})
        else:
            problems = _problems(standings)
            if finished := [run for run in runs if standings[run].is_finished]:
                write_results(finished, problems)
        if problems:
            advice = "To try a failed run again, repeat the command."
            print(*problems, advice, sep="\n", file=sys.stderr)
        return int(bool(problems))


def _unfinished(standings: dict[PlannedRun, Standing]) -> list[PlannedRun]:
    return [run for run, standing in standings.items() if not standing.is_finished]


def _problems(standings: dict[PlannedRun, Standing]) -> list[str]:
    """A line for each run that failed or lost a seed."""
    lines = []
    for run, standing in standings.items():
        if not standing.is_finished:  # what it starts from may have changed while it trained
            why = "; ".join(standing.reasons) or "it has no results"
            lines.append(run.read_failure() or f"{run} failed: {why}.")
        elif lost := run.folder.read_summary()["failed"]:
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
        names = map(printable, (run.listed.label, run.listed.game, shown))
        rows.append((*names, str(config.seeds or "default"), f"{steps:,}"))
    return "\n".join(align(rows, n_texts=3))
