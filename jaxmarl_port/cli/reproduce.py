"""`jaxmarl-port reproduce NAME`."""

import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from jaxmarl_envs.errors import InputError, require_choice, suggest
from jaxmarl_port.api.runs import draw_curve, train
from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.core.config import MAX_TRIALS, Config
from jaxmarl_port.learners import config_class
from jaxmarl_port.options.option import option
from jaxmarl_port.options.options import Options, changed
from jaxmarl_port.report.table import format_table
from jaxmarl_port.reproduce.figures import FIGURES
from jaxmarl_port.reproduce.output import write_figure
from jaxmarl_port.reproduce.plan import Figure, Run
from jaxmarl_port.runner.resume import reconcile
from jaxmarl_port.runner.signals import Interrupted
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.listing import Listed
from jaxmarl_port.study.plan import PlannedRun
from jaxmarl_port.study.standing import assess, refuse_stale, set_aside


@dataclass(frozen=True, kw_only=True)
class ReproduceOptions(Options):
    """Trains the runs of a paper's figure and draws it. Repeat the command to resume."""

    preset: str = option("paper", "the paper's settings, or tuned ones", choices=("paper", "fast"))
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
    parser.add_options(ReproduceOptions)
    flags = parser.read(arguments)
    name, options = flags.pop("name", "").lower(), ReproduceOptions(**flags)
    if not name:
        raise InputError(f"Name a figure. {suggest(name, FIGURES)}")
    require_choice("figure", name, FIGURES)
    # The table and the figure's data both show these scores.
    figure = FIGURES[name]._replace(score_further=cache(FIGURES[name].score_further))
    if all(run.options.get("preset") == "fast" for run in figure.runs):
        if options.given.get("preset") == "paper":
            raise InputError(f"The figure {name} has tuned settings only. Leave --preset out.")
        options = changed(options, preset="fast")
    seeds = f"-{options.seeds}-seeds" if options.seeds else ""
    out = options.out or Path("runs", f"{name}-{options.preset}-{options.budget:g}{seeds}")

    # Every refusal comes before the first run, which may take hours.
    runs = _chosen(figure, options.only) if options.only else _distinct(figure, options.preset)
    seed_count = options.seeds or figure.seeds
    planned = [_planned(run, name, _config(run, options, seed_count, out)) for run in runs]
    standings = assess(planned)
    refuse_stale(standings, "Give their own options, or choose another --out.")
    for run in figure.runs:
        if run not in runs:
            _require_own(run, RunFolder(out / run.name))
    set_aside(standings, planned, out)
    has_lost_seeds = False
    for number, (run, each) in enumerate(zip(runs, planned, strict=True), start=1):
        print(f"[{number}/{len(runs)}] {run.label}", file=sys.stderr, flush=True)
        folder = each.folder
        if not standings[each].is_finished:
            _train(each.config)
        elif not folder.curve.exists():
            draw_curve(folder)
        summary = folder.read_summary()
        print(f"{run.label}\n{format_table(summary)}", flush=True)
        for metric, values in figure.score_further(folder.path).items():
            print(f"{metric}: {', '.join('lost' if x is None else f'{x:.3f}' for x in values)}")
        print()
        has_lost_seeds |= bool(summary["failed"])
    print(f"Wrote {', '.join(map(str, write_figure(name, figure, out)))}")
    return int(has_lost_seeds)


def _distinct(figure: Figure, preset: str) -> list[Run]:
    """A run that always has the paper's settings may repeat another."""
    recipes = [(run.method, run.budget, run.options_under(preset)) for run in figure.runs]
    return [run for index, run in enumerate(figure.runs) if recipes.index(recipes[index]) == index]


def _chosen(figure: Figure, only: str) -> list[Run]:
    by_name = {run.name: run for run in figure.runs}
    names = only.lower().replace(",", " ").split() or list(by_name)
    for name in names:
        if name not in by_name:
            raise InputError(f"This figure has no run {name!r}. {suggest(name, by_name)}")
    return [by_name[name] for name in dict.fromkeys(names)]


def _config(run: Run, options: ReproduceOptions, seeds: int, out: Path) -> Config:
    budget, papers = run.budget
    folder = RunFolder(out / run.name)
    given = run.options_under(options.preset)
    given[budget] = max(1, round(options.budget * papers))
    config = config_class(run.method)(
        **given,
        seeds=seeds,
        n_devices=options.n_devices,
        out=folder.path,
        resume=True,
    )
    config.require_ready()
    return config


def _planned(run: Run, figure: str, config: Config) -> PlannedRun:
    return PlannedRun(Listed(run.name, run.label, run.label, figure), config)


def _require_own(run: Run, folder: RunFolder) -> None:
    """The figure would show whatever has finished in `folder` under the name of `run`."""
    if not folder.summary.is_file():
        return
    _, stored = folder.read_config()
    own = run.options_under(stored.get("preset") or "paper")
    own["seeds"] = stored.get("seeds")
    try:
        reconcile(config_class(run.method)(**own, out=folder.path, resume=True), folder)
    except InputError as error:
        raise InputError(
            f"{folder.path} holds a run with other options than this figure's. "
            "Move it, or choose another --out."
        ) from error


def _train(config: Config) -> None:
    try:
        train(config)
    except Interrupted as stop:
        raise stop.advising_to_repeat() from None
