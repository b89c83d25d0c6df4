"""Trains a study's runs one after another, and goes on past those that fail."""

import errno
import gc
import sys
import time
import traceback
from collections.abc import Hashable, Iterable, Sequence

import jax
from tqdm import tqdm

from jaxmarl_envs.errors import EngineError, InputError, describe_failure, located, suggest
from jaxmarl_port.acting.exploitability import EXPLOITABILITY, has_listed_tree
from jaxmarl_port.acting.options import ActingOptions
from jaxmarl_port.api.runs import train_and_draw
from jaxmarl_port.core.config import Config
from jaxmarl_port.core.learner import Split
from jaxmarl_port.files.disk import write_output
from jaxmarl_port.files.figures import printable
from jaxmarl_port.options.options import describe, make
from jaxmarl_port.runner.backend import require_one_program
from jaxmarl_port.runner.origin import origin_of
from jaxmarl_port.runner.progress import Progress
from jaxmarl_port.runner.signals import Interrupted
from jaxmarl_port.runner.tensorboard import require_tensorboard
from jaxmarl_port.runner.wandb import require_wandb
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.study.plan import PlannedRun
from jaxmarl_port.tasks.agents import side_metric

_BAR = "{percentage:3.0f}%|{bar}| {remaining} left, {desc}"
_SECONDS_BETWEEN_LINES = 30.0


class _RunProgress(Progress):
    """A run's part of the study's one bar. In a pipe or a file it writes plain lines."""

    def __init__(self, whole: tqdm, n_before: int, run: PlannedRun) -> None:
        super().__init__(quiet=False)
        self._whole, self._n_before, self._next_line_at = whole, n_before, 0.0
        self._name = f"run {n_before + 1}/{whole.total}: {printable(str(run))}"
        self._show(0.0, "compiling")

    def warn(self, line: str) -> None:
        super().say(line)

    def say(self, line: str) -> None:
        """A run's remarks on its devices would be the same for all."""

    def start(self, update: int, total: int) -> None:
        self._total = total

    def show(self, update: int, eval_return: float | None) -> None:
        score = "" if eval_return is None else f", return {eval_return:.3f}"
        self._show(update / self._total, f"{update / self._total:.0%}{score}")

    def _show(self, share: float, state: str) -> None:
        if not self._whole.disable:
            self._whole.set_description_str(f"{self._name}, {state}", refresh=not share)
            self._whole.update(self._n_before + share - self._whole.n)
        elif share == 1 or time.monotonic() >= self._next_line_at:
            self.warn(f"{self._name}, {state}")
            self._next_line_at = time.monotonic() + _SECONDS_BETWEEN_LINES


def require_trainable(runs: Sequence[PlannedRun]) -> None:
    """The refusals that `train` would give, before the first run takes its hours."""
    tried, waiting = set(), {run.folder.path.resolve() for run in runs}
    for run in runs:
        config = run.config
        with located(f"For {run}"):
            learner = config.make_learner(Split())
            config.require_learning()
            if config.tensorboard:
                require_tensorboard()
            if config.wandb:
                require_wandb(config)
            if any(folder.resolve() in waiting for folder in config.pool_folders):
                continue  # the rest reads its pool, and would keep the weights that it has now
            require_one_program(learner, config)
            origin_of(config, learner)
            if (requirements := _requirements_of(config)) not in tried:
                config.require_ready()  # which may play the game for seconds
                if config.pools:
                    config.footprint()  # which seats their players
                tried.add(requirements)


def train_all(waiting: Iterable[PlannedRun], n_done: int, n_runs: int) -> None:
    """In the bar, every run counts as much as any other."""
    is_plain = not sys.stderr.isatty()
    with tqdm(total=n_runs, initial=n_done, bar_format=_BAR, smoothing=0, disable=is_plain) as bar:
        for n_before, run in enumerate(waiting, start=n_done):
            progress = _RunProgress(bar, n_before, run)
            if reason := _unfinished_pool(run) or _train(run.config, progress):
                line = printable(f"{run} failed: {reason}")
                write_output(run.failure, f"{line}\n".encode())
                progress.warn(line)
            jax.clear_caches()  # or thousands of runs' programs would fill the memory
            gc.collect()
        bar.update(n_runs - bar.n)


def _unfinished_pool(run: PlannedRun) -> str | None:
    """Another of the study's runs may have failed, or be another job's to train."""
    for folder in run.config.pool_folders:
        if folder.is_relative_to(run.study.resolve()) and not RunFolder(folder).summary.is_file():
            return f"Its pool, {folder}, has not finished. Train that first."
    return None


def _train(config: Config, progress: _RunProgress) -> str | None:
    """Why it failed, if it did."""
    # A study wants today's budget and final episodes, also where a resume would keep the run's.
    known = describe(type(config))
    free = {name: getattr(config, name) for name in known if known[name].may_change_on_resume}
    try:
        train_and_draw(make(type(config), {**config.given_options, **free}, config), progress)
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
    pay = config.team_reward, config.needs_team_reward, config.shaping
    seats = config.sides, config.side, config.pool_checkpoint, *config.pools.items()
    return type(config), config.task, pay, seats


def require_metric(configs: Sequence[Config], metric: str) -> None:
    """The scores of a method with a loop of its own are known only once it has played."""
    known = {"eval_return", "episode_length"}
    for config in configs:
        if not isinstance(config, ActingOptions):
            return
        spec = config.spec
        known |= {*spec.score_names}
        if spec.takes_opponent:  # whose weights this study may be yet to train
            continue
        known |= {EXPLOITABILITY} if has_listed_tree(config.task.env) else set()
        if spec.has_rivals:
            held = spec.sides if config.side is None else [config.side]
            known |= {"win_rate", "draw_rate", *map(side_metric, held)}
    if metric not in known:
        raise InputError(
            f"This study has no score {metric} to report. {suggest(metric, sorted(known))}"
        )
