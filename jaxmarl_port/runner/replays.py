"""`--replay-every`: an episode of the first seed, written at evaluations."""

import tempfile
from collections.abc import Container
from pathlib import Path
from typing import Any

import jax

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import Config, count_trials, list_seeds, list_settings
from jaxmarl_port.core.learner import Split
from jaxmarl_port.runner.cluster.processes import ProcessGroup
from jaxmarl_port.runner.trainer import Trainer
from jaxmarl_port.xla.eager import rehearsing

_FORMATS = ("gif", "png", "txt")  # in order of preference


class Replays:
    """Every process takes part, and the first decides and writes."""

    def __init__(self, config: Config, processes: ProcessGroup) -> None:
        """Tries one out, so that a game without frames is refused before the run has a folder."""
        self._config, self._writes = config, processes.is_first
        self._every = processes.all_gather(config.replay_every)[0]
        self._learners: dict[int, Any] = {}  # by setting
        self._format = self._try_formats() if self._every and self._writes else None

    def write_if_due(
        self, folder: Path, trainer: Trainer, update: int, failed: Container[int]
    ) -> None:
        """At an evaluation. If the first seed has failed, the next stands in."""
        config = self._config
        index = next((n for n in range(count_trials(config)) if n not in failed), None)
        if not self._every or index is None:
            return
        if update % (self._every * config.eval_every) == 0 or update == config.total_updates:
            params = trainer.params_of(index)
            if self._writes:
                folder.mkdir(exist_ok=True)
                policy = self._learner(index // len(list_seeds(config))).policy(params)
                policy.replay(jax.random.key(0), folder / f"update_{update:010d}.{self._format}")

    def _learner(self, setting: int) -> Any:
        if setting not in self._learners:
            self._learners[setting] = list_settings(self._config)[setting].make_learner(Split())
        return self._learners[setting]

    @rehearsing()
    def _try_formats(self) -> str:
        """The first that the method's policy writes."""
        learner, key, refusals = self._learner(0), jax.random.key(0), []
        policy = learner.policy(jax.jit(lambda: learner.init(key).params)())
        if not hasattr(policy, "replay"):
            raise InputError(
                "--replay-every needs a policy with a method replay(key, path), which this "
                "method's lacks. Add that, or leave the flag out."
            )
        with tempfile.TemporaryDirectory() as folder:
            for file_format in _FORMATS:
                try:
                    policy.replay(key, Path(folder, f"replay.{file_format}"))
                    return file_format
                except InputError as refusal:
                    refusals.append(refusal)
        raise InputError(f"--replay-every cannot be used. {refusals[0]}")
