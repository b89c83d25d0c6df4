"""What the runner needs from a method. A learner trains one seed and knows no file or device."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.sides import Sides
from jaxmarl_port.core.host import Collector, Scorer, SeedPlacement

Tree = TypeVar("Tree")
Metrics = dict[str, Array]

BATCH_AXIS = "batch"
# Among an update's metrics, and not logged: true if `loss` is NaN for lack of data, and no failure.
HAD_NO_DATA = "had_no_data"
WINNER = "winning_side"  # among a pairing's metrics: a side, or -1 for a draw


class Policy(Protocol):
    """A trained seed, to be used outside training."""

    def replay(self, key: Array, path: Path) -> None:
        """Plays one episode and writes it to `path`, for a person to look at."""


class Learner(Protocol):
    """Pure functions over a state, which is a NamedTuple of all that a resume needs.

    The state's field `params` is all that `evaluate` and `policy` need. Its field `games`, if it
    has one, holds arrays [B, ...] that are divided among the devices that share a seed. So do
    the fields that it lists in a class attribute `divided`. The rest stay equal on those devices.
    """

    def init(self, key: Array) -> Any: ...

    def update(self, state: Any) -> tuple[Any, Metrics]:
        """One update, and scalar metrics of the whole batch, `loss` among them.

        A metric other than the loss may be NaN, for "not measured in this update".
        """

    def evaluate(self, params: Any, key: Array, episodes: Array) -> Metrics:
        """Plays the episodes numbered `episodes`, [E]. Each metric is [E], `eval_return` too.

        An episode depends on the key and on its own number only; see `episode_keys`.
        """

    def policy(self, params: Any) -> Policy: ...


class HostLearner(Protocol):
    """As `Learner`, with the playing taken out of the update.

    The state's `games` are not saved, as a resume starts fresh episodes.
    """

    overlaps: bool  # whether the next rollout is played while this one is learned from

    def behaviour_params(self, state: Any) -> Any:
        """The weights that play the next rollout. `state` has a leading axis of slots."""

    def latest_params(self, state: Any) -> Any:
        """Likewise for the rollout after that, if it `overlaps`."""

    def init(self, key: Array) -> Any: ...

    def rollout_shapes(self) -> Any:
        """The shape and type of each of a rollout's arrays, [T, B, ...]."""

    def learn(self, state: Any, rollout: Any) -> tuple[Any, Metrics]:
        """As `Learner.update`. Devices that share a seed each get their own games' part."""

    def open_collector(self, key: Array, placement: SeedPlacement) -> Collector:
        """`key` is the one that `init` got."""

    def staged_evaluation(self) -> "Evaluation":
        """It has `open_scorer`."""

    def act_once(self, params: Any) -> Any:
        """Actions on a blank step. It is only traced, to see which weights play."""

    def policy(self, params: Any) -> Policy: ...


class Evaluation(NamedTuple):
    """A way to score a seed's parameters: functions to compile, or games to open on the host."""

    evaluate: Any = None  # as `Learner.evaluate`
    max_episodes: int | None = None  # where a file fixes the episodes: how many, and the default
    # Traced work that all batches of episodes share. Its result takes the parameters' place.
    prepare: Callable[..., Any] | None = None
    score_exactly: Callable[[Any], dict[str, float]] | None = None  # on the host, for the summary
    open_scorer: Callable[[SeedPlacement], Scorer] | None = None  # in the place of all those

    @classmethod
    def of(cls, learner: Learner | HostLearner) -> "Evaluation":
        """A learner that has a use for the other fields gives them from `staged_evaluation()`."""
        if hasattr(learner, "staged_evaluation"):
            return learner.staged_evaluation()
        return cls(learner.evaluate)


class Pairing(NamedTuple):
    """What `match` needs from a method: one game in which two runs' weights play.

    `seat` takes the match's sides and the agents that the first weights hold, [A] bool. Its result
    takes a pair of weights, and gives every agent's return, and `WINNER` if the game names one.
    """

    sides: Sides  # as the first run has them
    seat: Callable[[Sides, np.ndarray], Evaluation]
    is_for_wins: bool = False  # whether the custom is to count wins alike, whatever their margins


def part_state(state: Any) -> tuple[Any, Any, dict[str, Any]]:
    """What is equal on a seed's devices, its `games` or None, and its `divided` fields."""
    listed = () if "divided" in state._fields else getattr(state, "divided", ())
    fields = {name: getattr(state, name) for name in listed}
    games = getattr(state, "games", None)
    blank = dict.fromkeys([*fields, *["games"] * (games is not None)])
    return state._replace(**blank), games, fields


def join_state(state: Any, games: Any, divided: dict[str, Any]) -> Any:
    return state._replace(**divided, **({} if games is None else {"games": games}))


def episode_keys(key: Array, numbers: Array) -> Array:
    """A key for each of the games `numbers`, [B], whichever batch or device it is in."""
    return jax.vmap(jax.random.fold_in, in_axes=(None, 0))(key, numbers)


@dataclass(frozen=True)
class Split:
    """How many devices share one seed's batch. With one, nothing is exchanged."""

    count: int = 1

    @property
    def axis(self) -> str | None:
        """The name of the devices' axis, for collectives."""
        return BATCH_AXIS if self.count > 1 else None

    def indices(self, n_games: int) -> Array:
        """Which of the batch's `n_games` are on this device, [n_games / count]."""
        share = n_games // self.count
        return jnp.arange(share) + (jax.lax.axis_index(self.axis) * share if self.axis else 0)

    def keys(self, key: Array, n_games: int) -> Array:
        """Keys for this device's games, [n_games / count]."""
        return episode_keys(key, self.indices(n_games))

    def mean(self, tree: Tree) -> Tree:
        """The mean over devices. It makes the gradients of local mean losses the batch's."""
        return jax.lax.pmean(tree, self.axis) if self.axis else tree

    def sum(self, tree: Tree) -> Tree:
        """The sum over devices."""
        return jax.lax.psum(tree, self.axis) if self.axis else tree

    def max(self, tree: Tree) -> Tree:
        return jax.lax.pmax(tree, self.axis) if self.axis else tree
