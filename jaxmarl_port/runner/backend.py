"""The runner's parts for games on the device, and for games on the host.

`backend_of` chooses between them, and nothing else asks where a game runs.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_port.core.config import Config
from jaxmarl_port.core.host import SeedPlacement
from jaxmarl_port.core.learner import Evaluation, HostLearner, Learner
from jaxmarl_port.runner.devices import Layout
from jaxmarl_port.runner.evaluator import DeviceEvaluator, Evaluator
from jaxmarl_port.runner.host.evaluator import HostEvaluator
from jaxmarl_port.runner.host.threads import SeedThreads
from jaxmarl_port.runner.host.trainer import HostTrainer
from jaxmarl_port.runner.machine import count_cores
from jaxmarl_port.runner.programs import DevicePrograms, HostPrograms
from jaxmarl_port.runner.swept import Settings, SweptLearner, require_traceable
from jaxmarl_port.runner.trainer import DeviceTrainer, Trainer

# Plays episodes 0 to E with one set of weights and a key, and gives each metric, [E].
Play = Callable[[Any, Array], dict[str, np.ndarray]]
_EPISODES_AT_ONCE = 1024


class DeviceBackend:
    """Games are a part of the compiled programs."""

    programs = DevicePrograms

    def __init__(self, layout: Layout, stop_if_asked: Callable[[], None] = lambda: None) -> None:
        self._layout, self._stop_if_asked = layout, stop_if_asked

    def open_trainer(self, learner: Any, config: Config, recordings: Path) -> Trainer:
        return DeviceTrainer(learner, config, self._layout)

    def open_evaluator(self, evaluation: Evaluation, config: Config, params: Any) -> Evaluator:
        return DeviceEvaluator(evaluation, config, self._layout, params, self._stop_if_asked)

    def close(self) -> None:
        """It holds nothing open."""

    @staticmethod
    @contextmanager
    def playing(evaluation: Evaluation, n_episodes: int) -> Iterator[Play]:
        """On one device, for a caller that needs each episode's scores."""
        evaluate, size = jax.jit(evaluation.evaluate), min(n_episodes, _EPISODES_AT_ONCE)

        def play(params: Any, key: Array) -> dict[str, np.ndarray]:
            parts = [evaluate(params, key, n + np.arange(size)) for n in range(0, n_episodes, size)]
            return jax.tree.map(lambda *batches: np.concatenate(batches)[:n_episodes], *parts)

        yield play

    @staticmethod
    def trace(learner: Any, swept: SweptLearner, setting: Settings) -> Any:
        """Calls all that a run compiles."""
        key = jax.random.key(0)
        state = swept.init(key, **setting)
        prepared = swept.prepare(state.params, **setting)
        scores = swept.evaluate(prepared, key, jnp.arange(2), **setting)
        return swept.update(state, **setting), scores


class HostBackend:
    """As `DeviceBackend`, but threads play the games, and only learning is one program."""

    programs = HostPrograms

    def __init__(self, layout: Layout, stop_if_asked: Callable[[], None] = lambda: None) -> None:
        self._layout = layout
        # Several processes can stop only where they all agree to, between updates.
        poll = stop_if_asked if layout.processes.count == 1 else lambda: None
        self._threads = SeedThreads(layout, poll)

    def open_trainer(self, learner: Any, config: Config, recordings: Path) -> Trainer:
        return HostTrainer(learner, config, self._layout, self._threads, recordings)

    def open_evaluator(self, evaluation: Any, config: Config, params: Any) -> Evaluator:
        return HostEvaluator(evaluation.open_scorer, config, self._threads)

    def close(self) -> None:
        self._threads.close()

    @staticmethod
    @contextmanager
    def playing(evaluation: Any, n_episodes: int) -> Iterator[Play]:
        placement = SeedPlacement(jax.local_devices()[0], count_cores(), lambda: None)
        with closing(evaluation.open_scorer(placement)) as scorer:
            yield partial(scorer.evaluate, episodes=range(n_episodes))

    @staticmethod
    def trace(learner: Any, swept: SweptLearner, setting: Settings) -> Any:
        rollout = jax.tree.map(jnp.zeros_like, learner.rollout_shapes())
        return swept.learn(swept.init(jax.random.key(0), **setting), rollout, **setting)


Backend = DeviceBackend | HostBackend


def backend_of(evaluation: Evaluation) -> type[Backend]:
    """The one that plays `evaluation`, and trains the learner that it is from."""
    return DeviceBackend if evaluation.open_scorer is None else HostBackend


def require_one_program(learner: Learner | HostLearner, config: Config) -> None:
    """Refuses a sweep over an option that the learner needs as a Python number."""
    require_traceable(config, partial(backend_of(Evaluation.of(learner)).trace, learner))
