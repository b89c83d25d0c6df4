"""One game on the host, in words, for replays and for play in the terminal."""

from collections.abc import Iterable

import jax
import numpy as np
from jax.typing import ArrayLike

from jaxmarl_envs import doudizhu
from jaxmarl_envs.doudizhu import SEATS

_step = jax.jit(doudizhu.step)


class Game:
    def __init__(self, deal: ArrayLike) -> None:
        """`deal` is [3, 15]."""
        self._state = jax.device_get(doudizhu.start(deal))
        self.history: list[str] = []

    @property
    def hands(self) -> dict[str, str]:
        return dict(zip(SEATS, map(doudizhu.format_cards, self._state.hands), strict=True))

    @property
    def mover(self) -> str:
        return SEATS[len(self.history) % len(SEATS)]

    @property
    def hand(self) -> str:
        """The mover's."""
        return self.hands[self.mover]

    @property
    def to_beat(self) -> str:
        """The move on the table, or "" if the mover leads."""
        return next(filter(None, reversed(self.history[-2:])), "")

    @property
    def finished(self) -> bool:
        return not all(self.hands.values())

    def has_won(self, seat: str) -> bool:
        return self.finished and (seat == SEATS[0]) == (not self.hands[SEATS[0]])

    def play(self, text: str) -> str:
        """Plays a move as typed and returns it in standard form, or raises InputError."""
        move = doudizhu.parse_legal_move(self._state.position, text)
        self._state = jax.device_get(_step(self._state, np.int32(move)))
        self.history.append(doudizhu.format_move(move))
        return self.history[-1]

    def describe_hands(self) -> list[str]:
        return [f"{seat:<15}{hand}" for seat, hand in self.hands.items() if hand]

    def describe_result(self) -> str:
        winner = "The landlord wins" if self.has_won(SEATS[0]) else "The peasants win"
        bombs = int(self._state.bombs)
        return (
            f"{winner} after {len(self.history)} turns and {bombs} "
            f"{'bomb' if bombs == 1 else 'bombs'}, for {2 * 2**bombs} points."
        )


def format_advice(advice: Iterable[tuple[str, float]]) -> str:
    return ", ".join(f"{move or 'pass'} ({value:+.2f})" for move, value in advice)
