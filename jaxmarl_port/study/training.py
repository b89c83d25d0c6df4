"""Trains a study's runs one after another, and goes on past those that fail."""

import errno
import gc
import traceback
from collections.abc import Hashable, Sequence
from pathlib import Path

import jax

from jaxmarl_envs.errors import EngineError, InputError, describe_failure, suggest
from jaxmarl_port.acting.options import ActingOptions
from jaxmarl_port.api.runs import train_and_draw
from jaxmarl_port.core.config import Config
from jaxmarl_port.core.learner import Split
from jaxmarl_port.files.disk import write_output
from jaxmarl_port.files.figures import printable
from jaxmarl_port.runner.backend import require_one_program
from jaxmarl_port.runner.origin import origin_of
from jaxmarl_port.runner.signals import Interrupted
from jaxmarl_port.runner.tensorboard import require_tensorboard
from jaxmarl_port.runner.wandb import require_wandb
from jaxmarl_port.storage.listing import FAILURES
from jaxmarl_port.study.plan import PlannedRun, naming
from jaxmarl_port.study.progress import StudyProgress
from jaxmarl_port.user_code.fingerprint import digest


class Failures:
    """Why runs failed, on the disk, so that the last job of an array can report them all."""

    def __init__(self, study: Path) -> None:
        self._folder = study / FAILURES

    def note(self, run: PlannedRun, line: str) -> None:
        write_output(self._path_of(run), f"{line}\n".encode())

    def forget(self, run: PlannedRun) -> None:
        self._path_of(run).unlink(missing_ok=True)

    def read(self, run: PlannedRun) -> str | None:
        try:
            return self._path_of(run).read_text(errors="replace").strip()
        except FileNotFoundError:
            return None

    def _path_of(self, run: PlannedRun) -> Path:
        """Not in the run's folder, which may be what it could not make."""
        return self._folder / f"{digest(run.listed.folder.encode())}.txt"


def require_trainable(runs: Sequence[PlannedRun]) -> None:
    """The refusals that `train` would give, before the first run takes its hours."""
    tried = set()
    for run in runs:
        config = run.config
        with naming(run):
            learner = config.make_learner(Split())
            require_one_program(learner, config)
            config.require_learning()
            origin_of(config, learner)
            if (requirements := _requirements_of(config)) not in tried:
                config.require_ready()  # which may play the game for seconds
                tried.add(requirements)
            if config.tensorboard:
                require_tensorboard()
            if config.wandb:
                require_wandb(config)


def train_all(waiting: Sequence[PlannedRun], n_runs: int, failures: Failures) -> None:
    for run in waiting:
        failures.forget(run)
    progress = StudyProgress(n_runs - len(waiting), n_runs)
    try:
        for run in waiting:
            progress.begin(str(run))
            if reason := _train(run.config, progress):
                failures.note(run, line := printable(f"{run} failed: {reason}"))
                progress.warn(line)
            jax.clear_caches()  # or thousands of runs' programs would fill the memory
            gc.collect()
        progress.finish()
    finally:
        progress.end()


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


def _requirements_of(config: Config) -> Hashable:
    """What decides whether its game suits it. The points of a grid mostly agree in that."""
    if not isinstance(config, ActingOptions):
        return type(config), getattr(config, "task", id(config))
    return type(config), config.task, config.team_reward, config.needs_team_reward, config.shaping


def require_metric(configs: Sequence[Config], metric: str) -> None:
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
