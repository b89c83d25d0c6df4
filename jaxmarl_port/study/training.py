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
from jaxmarl_port.core.learner import Split
from jaxmarl_port.files.figures import printable
from jaxmarl_port.runner.backend import require_one_program
from jaxmarl_port.runner.origin import origin_of
from jaxmarl_port.runner.signals import Interrupted
from jaxmarl_port.runner.tensorboard import require_tensorboard
from jaxmarl_port.runner.wandb import require_wandb
from jaxmarl_port.study.failures import Failures
from jaxmarl_port.study.plan import PlannedRun, naming
from jaxmarl_port.study.progress import StudyProgress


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
            if (demands := _demands_of(config)) not in tried:
                config.require_ready()  # which may play the game for seconds
                tried.add(demands)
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


def _demands_of(config: Config) -> Hashable:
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
