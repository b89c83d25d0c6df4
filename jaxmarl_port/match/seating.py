"""Which of a game's A agents each of two players holds."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from jaxmarl_envs.errors import InputError
from jaxmarl_envs.sides import Sides
from jaxmarl_port.files.figures import printable
from jaxmarl_port.match.players import MatchOptions, Player
from jaxmarl_port.tasks.agents import MAX_AGENTS
from jaxmarl_port.tasks.sides import read_sides, write_sides


class Seating(NamedTuple):
    sides: Sides
    held: np.ndarray  # [K, A] bool: the row's agents in each of K games. The column has the rest
    swaps: bool  # whether the column then takes the row's place in each

    @classmethod
    def plan(cls, rows: Sequence[Player], columns: Sequence[Player], options: MatchOptions) -> Self:
        """Every pairing gets the same games, so that the table's cells can be compared."""
        sides = _sides_of(rows, columns, options.sides)
        parts = _parts_of(np.array(sides), options.seats)
        specialists = [x for x in (*rows, *columns) if x.side is not None]
        if not specialists:  # of two parts, the row holds the second once they have swapped
            return cls(sides, parts[:1] if len(parts) == 2 else parts, swaps=True)
        possible = [own for own in parts if _have_learnt(rows, own) and _have_learnt(columns, ~own)]
        if not possible:
            learnt = sorted({f"{x.run} has learnt only side {x.side}" for x in specialists})
            raise InputError(
                f"{printable(', and '.join(learnt))}, so these runs cannot fill the seats. Name "
                "one side's runs before --against, and after it runs that can play all the rest."
            )
        return cls(sides, np.array(possible), swaps=False)

    @property
    def has_rivals(self) -> bool:
        return any(self.sides)

    @property
    def of_row(self) -> np.ndarray:
        """[G, A] bool, in each of a pairing's G games."""
        return np.concatenate([self.held, ~self.held]) if self.swaps else self.held


def _sides_of(rows: Sequence[Player], columns: Sequence[Player], given: str | None) -> Sides:
    """It first refuses runs that cannot meet at all."""
    unlike = ({x.program: x for x in players}.values() for players in (rows, columns))
    pairs = [each for pair in itertools.product(*unlike) for each in (pair, pair[::-1])]
    found = {x.config.make_pairing(y.config).sides: printable(x.run) for x, y in pairs}
    sides = read_sides(given) if given else next(iter(found))
    if len(sides) != (n_agents := len(next(iter(found)))):
        raise InputError(
            f"--sides {given} is for {len(sides)} agent(s), but this game has {n_agents}. Give a "
            "number for each, with commas between them."
        )
    if len(found) > 1 and not given:
        each = ", but ".join(f"{write_sides(own)} in {run}" for own, run in found.items())
        raise InputError(
            f"The agents' sides are {each}. Name runs with the same sides, or choose the match's "
            "with --sides."
        )
    return sides


def _parts_of(sides: np.ndarray, seats: int | None) -> np.ndarray:
    """[parts, A] bool: each side of rivals, or else the first `seats` agents and the rest."""
    n_agents = len(sides)
    if not 2 <= n_agents <= MAX_AGENTS:
        raise InputError(
            f"A match needs a game of 2 to {MAX_AGENTS} agents, and this one has {n_agents}. "
            "Compare these runs with report."
        )
    if seats is None and sides.any():
        return np.equal.outer(np.unique(sides), sides)
    if seats is not None and seats >= n_agents:
        raise InputError(f"--seats must be at most {n_agents - 1} in this game, not {seats}.")
    first = np.arange(n_agents) < (seats or n_agents // 2)
    if sides.any() and (split := set(sides[first]) & set(sides[~first])):
        raise InputError(
            f"--seats {seats} would split side {min(split)} between two players, as the agents' "
            f"sides are {write_sides(tuple(sides))}. Leave it out, or correct them with --sides."
        )
    return np.array([first, ~first])


def _have_learnt(players: Sequence[Player], agents: np.ndarray) -> bool:
    return all(player.has_learnt(agents) for player in players)
