"""Stops a method that does not say its learning rate, if it learns nothing past its schedules."""

import numpy as np

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import Config
from jaxmarl_port.runner.keeper import FetchWeights
from jaxmarl_port.storage.kept import checksums

_FEWEST_UPDATES = 10  # to wait for a change, as a method may not step in every update


class StallWatch:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._is_needed = config.horizon < config.total_updates and config.learning_rate(0) is None
        self._first: tuple[int, np.ndarray] | None = None  # an update, and its weights' checksums

    def look(self, update: int, weights: FetchWeights) -> None:
        """Every process looks at the same updates."""
        horizon, total = self._config.horizon, self._config.total_updates
        if not self._is_needed or update < horizon:
            return
        if self._first is None:
            self._first = update, checksums(weights())
        elif update >= min(self._first[0] + _FEWEST_UPDATES, total):
            self._is_needed, now = False, weights()
            if not now["failed"].all() and np.array_equal(checksums(now), self._first[1]):
                raise InputError(
                    f"No weight has changed since update {self._first[0]}, and schedules ended at "
                    f"update {horizon}. To stretch them to this budget, resume with "
                    f"--schedule-updates {total}."
                )
