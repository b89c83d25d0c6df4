"""Who is on whose side, as a game declares it. Workers import this, without JAX."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from jaxmarl_envs.errors import InputError

Sides = tuple[int, ...]  # of each agent, numbered from 0 in the order of first appearance


def numbered(labels: Iterable[Hashable]) -> Sides:
    """Agents with equal labels are partners."""
    numbers: dict[Hashable, int] = {}
    return tuple(numbers.setdefault(label, len(numbers)) for label in labels)


def declared_sides(game: Any) -> Sides:
    """Empty if the game does not say."""
    sides = getattr(game, "sides", None)
    if sides is None:
        is_team = getattr(game, "cooperative", False) or game.n_agents == 1
        return (0,) * game.n_agents if is_team else ()
    array = np.asarray(sides, object)
    numbers = [np.asarray(side) for side in array] if array.shape == (game.n_agents,) else []
    if not numbers or any(x.ndim or x.dtype.kind not in "biu" for x in numbers):
        raise InputError(
            f"The game's sides must be {game.n_agents} integer(s), one for each agent and equal "
            f"for partners, not {sides!r:.200}. If it means something else, rename it."
        )
    return numbered(map(int, numbers))
