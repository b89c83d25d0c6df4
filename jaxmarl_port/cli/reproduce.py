"""`jaxmarl-port reproduce NAME`."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from jaxmarl_envs.errors import InputError, require_choice, suggest
from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.core.config import MAX_TRIALS
from jaxmarl_port.options.option import option
from jaxmarl_port.report.table import format_table
from jaxmarl_port.study.figure import PRESETS, require_own
from jaxmarl_port.study.figure_files import write_figure
from jaxmarl_port.study.job import Job, JobOptions
from jaxmarl_port.study.papers import FIGURES
from jaxmarl_port.study.plan import PlannedRun, plan_runs


@dataclass(frozen=True, kw_only=True)
class ReproduceOptions(JobOptions):
    """Trains the runs of a paper's figure and draws it. Repeat the command to resume."""

    preset: str | None = option(
        None, "the paper's settings, or tuned ones; by default the paper's", choices=PRESETS
    )
    budget: float = option(1.0, "a share of the paper's, such as 0.1", above=0, maximum=1)
    seeds: int | None = option(
        None, "of each run; by default the figure's", minimum=1, maximum=MAX_TRIALS
    )
    only: str | None = option(None, "train just these runs, such as dial-shared,nocomm")
    n_devices: int | None = option(None, "as for train", minimum=1)
    out: Path | None = option(None, "the folder; by default in runs/, named after these options")


def main(arguments: list[str]) -> int:
    parser = Parser("jaxmarl-port reproduce", ReproduceOptions.__doc__)
    parser.add_argument("name", metavar="NAME", help=", ".join(FIGURES), nargs="?")
    given, options = parser.read_with(ReproduceOptions, arguments)
    name = given.get("name", "").lower()
    if not name:
        raise InputError(f"Name a figure. {suggest(name, FIGURES)}")
    require_choice("figure", name, FIGURES)
    # The table and the figure's data both show these scores.
    figure = FIGURES[name]._replace(extra_scores=cache(FIGURES[name].extra_scores))
    preset = options.preset or figure.presets[0]
    if preset not in figure.presets:
        raise InputError(f"The figure {name} has tuned settings only. Leave --preset out.")
    of_seeds = f"-{options.seeds}-seeds" if options.seeds else ""
    out = options.out or Path("runs", f"{name}-{preset}-{options.budget:g}{of_seeds}")

    runs = figure.runs_named(options.only) if options.only else figure.distinct_runs(preset)
    scale = preset, options.budget, options.seeds or figure.seeds
    specs = [run.spec(run.at_scale(*scale) | {"n_devices": options.n_devices}, out) for run in runs]
    job = Job(plan_runs(specs, out), out, options)
    for run in figure.runs:
        if run not in runs:
            require_own(run, out)

    def draw(finished: list[PlannedRun], problems: list[str]) -> None:
        for run in finished:
            print(f"{run}\n{format_table(run.folder.read_summary())}", flush=True)
            for metric, values in figure.extra_scores(run.folder.path).items():
                print(f"{metric}: {', '.join('lost' if x is None else f'{x:.3f}' for x in values)}")
            print()
        if compared := figure.compare(out):
            print(compared.format(), end="\n\n")
        print(f"Wrote {', '.join(map(str, write_figure(name, figure, out, compared)))}")

    return job.run(draw)
