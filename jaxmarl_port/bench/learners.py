"""Training, in the runner's own program."""

import time
from typing import Any, cast

import jax
import numpy as np

from jaxmarl_port.bench.flops import count_flops
from jaxmarl_port.bench.workload import Workload, timer
from jaxmarl_port.core.config import list_seeds
from jaxmarl_port.core.learner import Learner, Split
from jaxmarl_port.core.methods import config_class
from jaxmarl_port.options.option import MAX_COUNT
from jaxmarl_port.runner.devices import Layout
from jaxmarl_port.runner.memory import planned_bytes
from jaxmarl_port.runner.trainer import DeviceTrainer
from jaxmarl_port.xla.trees import take

GAMES_OPTION = {"dial": "batch_size", "dmc": "tables", "mappo": "n_envs"}
_CALL_SECONDS = 0.2
# DouDizhu's openings have the most legal moves, so the tables must first drift apart.
_WARMING_ROUNDS = 20


class _Training(DeviceTrainer):
    """The runner's trainer, with what only a benchmark needs to see."""

    @property
    def first_state(self) -> Any:
        return take(self._runs, 0).whole_state

    def busy_share(self) -> float:
        """Of all steps so far, those that were no idle turn of DouDizhu's tables."""
        if self.failures():
            raise RuntimeError("A seed turned NaN and stood still, so the timing means nothing.")
        return 1 - float(np.mean(self.mean_metrics().get("idle_share", 0.0)))


def training(
    method: str, options: dict[str, Any], in_updates: bool = False, games_factor: int = 1
) -> Workload:
    """In game steps or in updates, of all seeds together. `options` are the config's."""
    config = config_class(method)(**options)
    games = {GAMES_OPTION[method]: games_factor * getattr(config, GAMES_OPTION[method])}
    config = config_class(method)(**options | games, eval_every=MAX_COUNT)
    seeds, per_update = list_seeds(config), 1 if in_updates else config.steps_per_update
    layout = Layout.spread(jax.devices()[: config.n_devices], len(seeds), config.can_split)
    started = time.perf_counter()
    learner = cast(Learner, config.make_learner(layout.split))
    trainer = _Training(learner, config, layout)
    trainer.start()
    compile_s = time.perf_counter() - started

    done = -(-_WARMING_ROUNDS // getattr(config, "rounds", _WARMING_ROUNDS))
    trainer.advance(done)
    at_once, useful = 1, done * trainer.busy_share()

    def work() -> float:
        nonlocal at_once, done, useful
        started, before = time.perf_counter(), useful
        done += at_once
        trainer.advance(done)
        at_once = max(1, int(at_once * _CALL_SECONDS / (time.perf_counter() - started)))
        useful = done * trainer.busy_share()
        return (useful - before) * per_update * len(seeds)

    def flop_per_unit() -> float:
        alone = cast(Learner, config.make_learner(Split()))
        return count_flops(alone.update, trainer.first_state) / (per_update * useful / done)

    return Workload(timer(work), compile_s, planned_bytes(trainer.program), flop_per_unit)
