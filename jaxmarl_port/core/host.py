"""Games that run on the host, outside the compiled state, as the runner drives them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from jax import Array


class SeedPlacement(NamedTuple):
    """Where one seed's games are played."""

    device: Any  # for the policy
    cores: int  # its share of this machine's
    while_waiting: Callable[[], None]  # call it often; it raises when the run is stopping
    folder: Path | None = None  # for recordings
    may_show: bool = False  # whether it may open a window
    share: tuple[int, int, int] = (0, 1, 1)  # of the games: from, to, and of how many equal parts

    def games(self, count: int) -> range:
        """Which of a seed's `count` games this process plays."""
        first, last, parts = self.share
        return range(count * first // parts, count * last // parts)


class Collector(Protocol):
    """This process's share of one seed's training games."""

    games: range

    def collect(self, params: Any, update: int) -> Any:
        """The rollout that `update` learns from. The first call starts fresh episodes.

        The call after the next may overwrite it.
        """

    def close(self) -> None: ...


class Scorer(Protocol):
    """Games for evaluation. Nothing carries over between calls, so seeds can share them."""

    @property
    def names(self) -> list[str]:
        """Of the metrics, `eval_return` among them."""

    def evaluate(self, params: Any, key: Array, episodes: range) -> dict[str, np.ndarray]:
        """Each metric of the `episodes` with these numbers, [E]."""

    def close(self) -> None: ...
