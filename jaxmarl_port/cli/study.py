"""`jaxmarl-port study FILE --out DIR`."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from jaxmarl_envs.errors import InputError
from jaxmarl_port.api.runs import draw_curve
from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.files.figures import printable
from jaxmarl_port.options.option import option
from jaxmarl_port.options.options import Options
from jaxmarl_port.report.files import write_report
from jaxmarl_port.report.table import align
from jaxmarl_port.storage.listing import REPORT, write_listing
from jaxmarl_port.study.failures import Failures
from jaxmarl_port.study.file import read_study_file
from jaxmarl_port.study.plan import PlannedRun, plan_runs
from jaxmarl_port.study.standing import Standing, State, assess, refuse_stale, set_aside
from jaxmarl_port.study.training import require_metric, require_trainable, train_all


@dataclass(frozen=True, kw_only=True)
class StudyOptions(Options):
    """Trains every method of a TOML file on every game, and reports. Repeat it to resume."""

    dry_run: bool = option(False, "check the file and list its runs, but train and write nothing")
    retrain: bool = option(False, "set stale runs aside, and train them anew")
    wandb: bool = option(False, "log every run to Weights & Biases, but those with wandb = false")
    shard: str | None = option(
        None, "train only part I of N, from 0, as one job of an array", metavar="I/N"
    )


def main(arguments: list[str]) -> int:
    parser = Parser("jaxmarl-port study", StudyOptions.__doc__)
    parser.add_argument("file", type=Path, metavar="FILE", help="the study")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for its runs")
    parser.add_argument(
        "--trust", action="append", metavar="module:name", help="allow importing this code of yours"
    )
    parser.add_options(StudyOptions)
    flags = parser.read(arguments)
    path, out = flags.pop("file").expanduser(), flags.pop("out").expanduser()
    trusted, options = flags.pop("trust", []), StudyOptions(**flags)
    shard = _read_shard(options.shard)
    study = read_study_file(path)
    try:
        runs = plan_runs(study, out, trusted, options.wandb)
        require_metric([run.config for run in runs], study.report.metric)
        standings = assess(runs)
        if not (options.retrain or options.dry_run):
            refuse_stale(
                standings,
                "Undo those changes, or add --retrain to set these runs aside and train them anew.",
            )
        require_trainable([run for run in runs if not standings[run].is_finished])
    except InputError as error:
        raise InputError(f"In {path}: {error}") from None
    own = {run: standings[run] for run in runs[shard]}
    if options.dry_run:
        print(_describe(own))
        return 0

    set_aside(own, runs, out)
    write_listing(out, [run.listed for run in runs])
    failures = Failures(out)
    train_all([run for run in own if not own[run].is_finished], len(own), failures)
    for run in own:  # a curve is drawn last, so a kill may have prevented it
        if own[run].is_finished and not run.folder.curve.exists():
            draw_curve(run.folder)

    # Other jobs of an array have trained meanwhile.
    standings |= assess([run for run in runs if not standings[run].is_finished])
    n_left = sum(not (x.is_finished or failures.read(run)) for run, x in standings.items())
    if options.shard and n_left:
        print(f"{n_left} of {len(runs)} runs are left. The job that ends last writes the report.")
        troubles = _troubles({run: standings[run] for run in own}, failures)
    else:
        troubles = _troubles(standings, failures)
        if folders := [run.folder.path for run in runs if standings[run].is_finished]:
            print(write_report(folders, out / REPORT, study.report, troubles))
    if troubles:
        advice = "To try a failed run again, repeat the command."
        print(*troubles, advice, sep="\n", file=sys.stderr)
    return int(bool(troubles))


def _troubles(standings: dict[PlannedRun, Standing], failures: Failures) -> list[str]:
    """A line for each run that failed or lost a seed."""
    lines = []
    for run, standing in standings.items():
        if not standing.is_finished:  # what it starts from may have changed while it trained
            why = "; ".join(standing.reasons) or "it has no results"
            lines.append(failures.read(run) or f"{run} failed: {why}.")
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
