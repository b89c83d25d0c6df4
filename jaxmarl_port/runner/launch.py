"""From a config to a locked folder and a layout of devices. All refusals come before compiling."""

import logging
import math
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import Config, count_trials, default_seeds, given_sweep, list_settings
from jaxmarl_port.core.learner import Split
from jaxmarl_port.options.option import flag
from jaxmarl_port.options.options import as_json, changed, describe
from jaxmarl_port.runner.backend import require_one_program
from jaxmarl_port.runner.cluster.processes import ProcessGroup
from jaxmarl_port.runner.compilation import enable_compilation_cache
from jaxmarl_port.runner.cuda import check_cuda
from jaxmarl_port.runner.debugging.mode import WHAT_IT_DOES, debugging, require_debuggable
from jaxmarl_port.runner.devices import (
    Layout,
    describe_devices,
    find_devices,
    pool_devices,
    reserve_cpu_devices,
)
from jaxmarl_port.runner.loop import OnRow, TrainingLoop
from jaxmarl_port.runner.memory import require_memory, worth_splitting
from jaxmarl_port.runner.origin import origin_of
from jaxmarl_port.runner.progress import Progress
from jaxmarl_port.runner.replays import Replays
from jaxmarl_port.runner.resume import reconcile, require_free_or_resumed
from jaxmarl_port.runner.tensorboard import require_tensorboard
from jaxmarl_port.runner.wandb import require_wandb
from jaxmarl_port.storage.folder import RunFolder, package_versions
from jaxmarl_port.storage.identify import Identifier
from jaxmarl_port.storage.identity import INIT_WEIGHTS
from jaxmarl_port.storage.migrations import restore
from jaxmarl_port.storage.trust import given_code, remember_trust
from jaxmarl_port.xla.eager import is_eager
from jaxmarl_port.xla.out_of_memory import advising_on_memory

logger = logging.getLogger(__name__)


def run_training(
    config: Config, progress: Progress, on_row: OnRow | None = None
) -> tuple[RunFolder, dict[str, Any]]:
    """Trains every seed. Returns the folder, which only process 0 opens, and its summary."""
    given = config.given_options  # as reading an option would build the game, and start JAX
    require_debuggable(given)
    with ProcessGroup.join(config) as processes, ExitStack() as held:
        held.enter_context(debugging(given.get("debug", False)))
        check_cuda()
        config = _agreed(config, processes)
        require_debuggable(config.resolved.values)
        if processes.is_first and config.tensorboard:
            require_tensorboard()
        remarks = config.resolved.remarks
        chose_devices = config.n_devices is not None or processes.count > 1
        config, devices, n_asked_for = _settle(config, processes)
        enable_compilation_cache()
        footprint = config.footprint()
        layout = widest = Layout.spread(devices, count_trials(config), config.can_split, processes)
        if not chose_devices:
            layout = Layout.spread(devices, widest.n_seeds, worth_splitting(config, footprint))
        require_memory(footprint, layout)
        held.enter_context(advising_on_memory(footprint.advice))
        learner = config.make_learner(layout.split)
        config.require_ready()
        _require_learning(config)
        with jax.disable_jit(False):  # it only traces
            require_one_program(learner, config)
        if processes.is_first and config.wandb:
            require_wandb(config)
        origin = origin_of(config, learner) if processes.is_first else None
        replays = Replays(config, processes)
        identity = Identifier().of(config, with_start=False)
        code = {
            f"the fingerprint of {x.name}": x.fingerprint for x in (identity.code or {}).values()
        }
        _require_same(code | dict(identity.inputs), processes)
        if origin is not None:
            identity = replace(identity, inputs={**identity.inputs, INIT_WEIGHTS: origin.digest})
        remember_trust(config)

        processes.wait()  # none has refused, so the folder may be made
        path = _take_folder(config, held).path if processes.is_first else None
        folder = RunFolder(Path(processes.all_gather(str(path))[0]))
        progress = progress if processes.is_first else Progress(quiet=True)
        loop = TrainingLoop(config, folder, identity, progress, processes, replays, on_row)
        for remark in remarks:
            progress.say(remark)
        where = describe_devices(layout, len(devices), n_asked_for, layout != widest)
        progress.say(WHAT_IT_DOES if is_eager() else where)
        return folder, loop.run(learner, layout, len(devices), origin)


def as_it_would_run(config: Config) -> Config:
    """With nothing left open, in one process. It writes nothing."""
    alone = ProcessGroup()
    config = _agreed(config, alone)
    require_debuggable(config.resolved.values)
    for remark in config.resolved.remarks:
        logger.warning("%s", remark)
    config = _settle(config, alone)[0]
    config.make_learner(Split())
    if config.pools:  # whose players these read
        config.footprint()
        config.require_ready()
    _require_learning(config)
    return config


def _agreed(config: Config, processes: ProcessGroup) -> Config:
    """With the options of the run that it resumes, whose folder only the first process reads.

    It starts the devices before it resolves any option, as building the game may start JAX.
    """
    known = describe(type(config))
    folder = RunFolder(config.out) if processes.is_first and config.out else None
    own = {"out", "n_devices", *(name for name, spec in known.items() if not spec.stored)}
    if processes.count > 1:
        written = {**config.given_options, "sweep": given_sweep(config)}
        given = {flag(name): as_json(written.get(name)) for name in known if name not in own}
        versions = {name: v for name, v in package_versions().items() if name.startswith("jax")}
        _require_same({"the method": config.method} | versions | given, processes)
    if folder is not None:
        require_free_or_resumed(config, folder)
    reserve_cpu_devices(config.n_devices)
    processes.start_jax(config)
    if folder is not None:
        config = reconcile(config, folder)
    first = processes.all_gather(processes.is_first and config.as_json())[0]
    if processes.is_first:
        return config
    kept = given_code(config) | {name: getattr(config, name) for name in own}
    return restore(type(config), first | kept)


def _require_same(values: dict[str, Any], processes: ProcessGroup) -> None:
    first, *others = processes.all_gather(values)
    for index, theirs in enumerate(others, start=1):
        for name, value in first.items():
            if theirs.get(name) != value:
                raise InputError(
                    f"Processes differ: {name} is {value} on process 0, but {theirs.get(name)} on "
                    f"process {index}. Make it the same on all."
                )


def _settle(config: Config, processes: ProcessGroup) -> tuple[Config, list[Any], int]:
    """`config` with nothing left open, all processes' devices, and how many they asked for."""
    seeds = config.seeds
    own = find_devices(
        config.n_devices, math.ceil((seeds or 1) * config.n_settings / processes.count)
    )
    n_asked_for = sum(processes.all_gather(config.n_devices or len(own)))
    seeds = seeds or default_seeds(config, n_asked_for)
    config = changed(config, "the devices", n_devices=len(own), seeds=seeds)
    config = changed(config, "the budget", schedule_updates=config.horizon)
    if config.init_from is not None:  # so that the record holds in any folder
        config = changed(config, init_from=config.init_from.resolve())
    return config, pool_devices(own, processes), n_asked_for


def _require_learning(config: Config) -> None:
    """A finished run may be scored again, whatever it did. A rate of 0 may be a control."""
    if not (config.out and RunFolder(config.out).finished_at() == config.total_updates):
        config.require_learning()
    if any(x.learning_rate(0) == x.learning_rate(x.horizon) == 0 for x in list_settings(config)):
        logger.warning("With --lr 0 a policy stays as it starts.")


def _take_folder(config: Config, held: ExitStack) -> RunFolder:
    if config.out is None:
        folder = RunFolder.create_new(Path("runs"), config.method)
    else:
        folder = RunFolder(config.out)
    held.enter_context(folder.locked())
    reconcile(config, folder)  # another process may have finished a run here since the first look
    return folder
