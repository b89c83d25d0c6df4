"""What the runner needs from a method whose games run on the host, outside the compiled state."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from jax import Array

from jaxmarl_port.core.learner import Metrics, Policy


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


class GameEvaluator(Protocol):
    """Games for evaluation. Nothing carries over between calls, so seeds can share them."""

    @property
    def names(self) -> list[str]:
        """Of the metrics, `eval_return` among them."""

    def evaluate(self, params: Any, key: Array, episodes: range) -> dict[str, np.ndarray]:
        """Each metric of the `episodes` with these numbers, [E]."""

    def close(self) -> None: ...


class HostEvaluation(NamedTuple):
    """A way to score stored parameters."""

    open_evaluator: Callable[[SeedPlacement], GameEvaluator]


@runtime_checkable
class HostLearner(Protocol):
    """As `Learner`, with the playing taken out of the update.

    The state's `games` are not saved, as a resume starts fresh episodes.
    """

    overlaps: bool  # whether the next rollout is played by `params` while this one is learned from

    def behaviour_params(self, state: Any) -> Any:
        """The weights that play the next rollout. `state` has a leading axis of slots."""

    def init(self, key: Array) -> Any: ...

    def rollout_shapes(self) -> Any:
        """The shape and type of each of a rollout's arrays, [T, B, ...]."""

    def learn(self, state: Any, rollout: Any) -> tuple[Any, Metrics]:
        """As `Learner.update`. Devices that share a seed each get their own games' part."""

    def open_collector(self, key: Array, placement: SeedPlacement) -> Collector:
        """`key` is the one that `init` got."""

    def open_evaluator(self, placement: SeedPlacement) -> GameEvaluator: ...

    def policy(self, params: Any) -> Policy: ...
