"""Trains a study's runs one after another, and goes on past those that fail."""

import errno
import gc
import traceback
from collections.abc import Hashable, Sequence

import jax

from jaxmarl_envs.errors import EngineError, InputError, describe_failure, suggest
from jaxmarl_port.acting.options import ActingOptions
from jaxmarl_port.api.runs import train_and_draw
from jaxmarl_port.core.config import Config
from jaxmarl_port.core.figures import printable
from jaxmarl_port.core.learner import Split
from jaxmarl_port.report.finding import RunFinder
from jaxmarl_port.report.results import read_finished
from jaxmarl_port.runner.origin import origin_of
from jaxmarl_port.runner.resume import reconcile, require_within_budget
from jaxmarl_port.runner.signals import Interrupted
from jaxmarl_port.runner.swept import require_one_program
from jaxmarl_port.runner.tensorboard import require_tensorboard
from jaxmarl_port.runner.wandb import require_wandb
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.study.plan import PlannedRun, naming
from jaxmarl_port.study.progress import StudyProgress


def require_trainable(runs: Sequence[PlannedRun], metric: str) -> None:
    """The refusals that `train` would give, before the first run takes its hours."""
    _require_metric([run.config for run in runs], metric)
    tried = set()
    for run in runs:
        config = run.config
        with naming(run):
            learner = config.make_learner(Split())
            require_one_program(learner, config)
            origin_of(config, learner)
            if (demands := _demands_of(config)) not in tried:
                config.require_ready()  # which may play the game for seconds
                tried.add(demands)
            if config.tensorboard:
                require_tensorboard()
            if config.wandb:
                require_wandb(config)
            _require_same_run(config)


def has_finished(run: PlannedRun) -> bool:
    """Or else a resume has something to train, to score or to write again."""
    config, folder = run.config, _folder_of(run.config)
    try:
        result, summary = read_finished(RunFinder().open(folder.path)), folder.read_summary()
    except (InputError, OSError):
        return False
    is_trained = summary["updates"] == config.total_updates or not result.seeds
    return is_trained and result.episodes == config.final_episodes


def train_all(runs: Sequence[PlannedRun]) -> list[str]:
    """Returns a line for each run that failed or lost a seed."""
    waiting = [run for run in runs if not has_finished(run)]
    progress, failures = StudyProgress(len(runs) - len(waiting), len(runs)), {}
    try:
        for run in waiting:
            progress.begin(str(run))
            if reason := _train(run.config, progress):
                failures[run.listed] = printable(f"{run} failed: {reason}")
                progress.warn(failures[run.listed])
            jax.clear_caches()  # or thousands of runs' programs would fill the memory
            gc.collect()
        progress.finish()
    finally:
        progress.end()
    for run in runs:
        if run.listed not in failures and (lost := _folder_of(run.config).read_summary()["failed"]):
            failures[run.listed] = printable(f"{run} lost {len(lost)} seed(s) to NaN.")
    return list(failures.values())


def _train(config: Config, progress: StudyProgress) -> str | None:
    """Why it failed, if it did."""
    try:
        train_and_draw(config, progress)
    except Interrupted as stop:
        raise stop.advising_to_repeat() from None
    except (InputError, EngineError) as error:
        return str(error).partition(" To go on")[0]
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise  # which every later run would meet too
        if not isinstance(error, OSError):
            progress.warn("".join(traceback.format_exception(error)))
        return describe_failure(error)
    return None


def _demands_of(config: Config) -> Hashable:
    """What decides whether its game suits it. The points of a grid mostly agree in that."""
    if not isinstance(config, ActingOptions):
        return type(config), getattr(config, "task", id(config))
    return type(config), config.task, config.team_reward, config.needs_team_reward, config.shaping


def _require_metric(configs: Sequence[Config], metric: str) -> None:
    """The scores of a method with a loop of its own are known only once it has played."""
    known = {"eval_return", "episode_length"}
    for config in configs:
        if not isinstance(config, ActingOptions):
            return
        known |= {*config.task.spec.score_names}
    if metric not in known:
        raise InputError(
            f"This study has no score {metric} to report. {suggest(metric, sorted(known))}"
        )


def _require_same_run(config: Config) -> None:
    """A folder that is damaged fails in its turn. One with other options means an edited file."""
    folder = _folder_of(config)
    try:
        folder.read_config()
    except InputError:
        return
    reconcile(config, folder)
    try:
        done = int(folder.read_summary()["updates"])
    except (InputError, LookupError, TypeError, ValueError):
        return
    require_within_budget(config, folder, done)


def _folder_of(config: Config) -> RunFolder:
    assert config.out is not None
    return RunFolder(config.out)
