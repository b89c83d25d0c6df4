"""A run opened for its policies."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import jax

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core import methods
from jaxmarl_port.core.config import Config, count_trials, list_seeds, list_trials
from jaxmarl_port.core.learner import Split
from jaxmarl_port.options.keep import Choice
from jaxmarl_port.options.options import changed
from jaxmarl_port.storage.acting_weights import read_for_acting
from jaxmarl_port.storage.checkpoint import Checkpoint, failures_in
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.kept import load_chosen
from jaxmarl_port.storage.migrations import former_array_names
from jaxmarl_port.storage.reopening import Reopening
from jaxmarl_port.user_code.names import Code

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class StoredRun:
    folder: RunFolder
    config: Config
    checkpoint: Checkpoint
    reopening: Reopening

    @classmethod
    def open(
        cls,
        path: Path,
        config_class: Callable[[str], type[Config]] = methods.config_class,
        *,
        checkpoint: Choice = "last",
        **typed: Code | None,
    ) -> Self:
        """`typed` repeats, by role, the names of the user's own code that the run has."""
        folder = RunFolder(path)
        reopening = Reopening(folder.read_identity().at(checkpoint), typed)
        config = reopening.open_config(folder, config_class)
        chosen = load_chosen(folder, checkpoint)
        return cls(folder, config, chosen.renamed(former_array_names(config)), reopening)

    @property
    def seeds(self) -> list[int]:
        return list_seeds(self.config)

    @property
    def failed(self) -> dict[int, int]:
        """The update at which each lost trial turned NaN, by the trial's index."""
        return failures_in(self.checkpoint.arrays)

    def of_setting(self, wanted: str | Mapping[str, float]) -> Self:
        """One setting of a sweep, as a run of its own."""
        return self.setting_at(self.find_setting(wanted))

    def find_setting(self, wanted: str | Mapping[str, float]) -> int:
        if self.config.sweep is None:
            raise InputError(f"{self.folder.path} holds no sweep. Leave the setting out.")
        return self.config.sweep.find(wanted)

    def by_setting(self) -> list[Self]:
        """Each setting as a run of its own."""
        return [self.setting_at(index) for index in range(self.config.n_settings)]

    def setting_at(self, index: int) -> Self:
        if self.config.sweep is None:
            return self
        own = slice(index * len(self.seeds), (index + 1) * len(self.seeds))
        arrays = {name: array[own] for name, array in self.checkpoint.arrays.items()}
        config = changed(self.config, sweep=None, **self.config.sweep.settings[index])
        return replace(self, config=config, checkpoint=replace(self.checkpoint, arrays=arrays))

    def at(self, choice: Choice) -> Self:
        """With other weights of the same code."""
        identity = self.folder.read_identity()
        if differences := identity.differences(identity.at(choice)):
            raise InputError(
                f"In {self.folder.path}, {differences[0]} since update {choice}. "
                "Name only later checkpoints."
            )
        chosen = load_chosen(self.folder, choice).renamed(former_array_names(self.config))
        return replace(self, checkpoint=chosen)

    @cached_property
    def learner(self) -> Any:
        """It only gives the stored weights their shapes and their policy, so it needs no pool."""
        config = self.config.without_pools() if self.config.pools else self.config
        return config.make_learner(Split())

    def policy(self, seed: int | None = None) -> Any:
        """Its replays have the run's frozen players."""
        gone = [x for x in self.config.pool_folders if not RunFolder(x).holds_run()]
        for folder in gone:
            logger.warning("This run's player %s has gone. Replays use the default.", folder)
        has_company = self.config.pools and not gone
        learner = self.config.make_learner(Split()) if has_company else self.learner
        return learner.policy(self.params(seed))

    def all_params(self) -> Any:
        """Every trial's parameters, each leaf [trials, ...]. Only those that act must fit."""
        return read_for_acting(self.checkpoint.arrays, self.learner, count_trials(self.config))

    def params(self, seed: int | None = None) -> Any:
        """The parameters of `seed`, or of the first seed, in the first setting."""
        first, last = self.seeds[0], self.seeds[-1]
        seed = first if seed is None else seed
        if seed not in self.seeds:
            held = f"seed {first}" if first == last else f"seeds {first} to {last}"
            raise InputError(f"{self.folder.path} holds {held}, not seed {seed!r}.")
        index = self.seeds.index(seed)
        if index in self.failed:
            raise InputError(
                f"Seed {list_trials(self.config)[index]} turned NaN at update "
                f"{self.failed[index]}. Name another seed."
            )
        return jax.tree.map(lambda leaf: jax.device_put(leaf[index]), self.all_params())
