"""What the runner holds of a seed, and so what a checkpoint holds."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import jax.numpy as jnp

from jaxmarl_port.core.learner import HAD_NO_DATA, join_state, part_state
from jaxmarl_port.runner.seeds import PER_GAME, PER_SEED


class SeedRun(NamedTuple):
    """A seed between updates. Outside the programs, each leaf has a leading axis of slots."""

    state: Any  # the learner's, without the next two
    games: Any  # [B, ...] or None
    divided: Any  # by field, [B, ...], such as a replay buffer
    update: Any  # [] updates done
    failed: Any  # [] bool: the last update gave NaN
    totals: Any  # by metric, [2]: its sum and its count since the last evaluation

    @property
    def whole_state(self) -> Any:
        """The learner's, with all its fields."""
        return join_state(self.state, self.games, self.divided)


RUN_SPECS = SeedRun(PER_SEED, PER_GAME, PER_GAME, PER_SEED, PER_SEED, PER_SEED)


def starting_run(state: Any, metric_names: Iterable[str]) -> SeedRun:
    """A seed before its first update."""
    totals = {name: jnp.zeros(2) for name in metric_names if name != HAD_NO_DATA}
    return SeedRun(*part_state(state), jnp.int32(0), jnp.bool_(False), totals)
