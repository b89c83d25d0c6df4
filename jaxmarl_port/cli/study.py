"""`jaxmarl-port study FILE --out DIR`."""

from dataclasses import dataclass
from pathlib import Path

from jaxmarl_envs.errors import located
from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.options.option import option
from jaxmarl_port.report.files import write_report
from jaxmarl_port.storage.listing import REPORT
from jaxmarl_port.study.file import read_study_file
from jaxmarl_port.study.job import Job, JobOptions
from jaxmarl_port.study.plan import PlannedRun, list_runs, plan_layout, plan_runs
from jaxmarl_port.study.training import require_metric
from jaxmarl_port.study.tuning import plan_tuning


@dataclass(frozen=True, kw_only=True)
class StudyOptions(JobOptions):
    """Trains every method of a TOML file on every game, and reports. Repeat it to resume."""

    wandb: bool = option(False, "log every run to Weights & Biases, but those with wandb = false")


def main(arguments: list[str]) -> int:
    parser = Parser("jaxmarl-port study", StudyOptions.__doc__)
    parser.add_argument("file", type=Path, metavar="FILE", help="the study")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for its runs")
    parser.add_argument(
        "--trust", action="append", metavar="module:name", help="allow importing this code of yours"
    )
    given, options = parser.read_with(StudyOptions, arguments)
    path, out = given["file"].expanduser(), given["out"].expanduser()
    study = read_study_file(path)
    with located(f"In {path}"):
        runs = plan_runs(list_runs(study, given.get("trust", []), options.wandb), out)
        require_metric([run.config for run in runs], study.report.metric)
        runs, tuned = plan_tuning(runs, study)
        layout = plan_layout(runs, study.report)
        job = Job(runs, out, options, tuned)

    def report(finished: list[PlannedRun], problems: list[str]) -> None:
        folders = [run.folder.path for run in finished]
        print(write_report(folders, out / REPORT, study.report, problems, layout))

    return job.run(report, with_listing=True)
