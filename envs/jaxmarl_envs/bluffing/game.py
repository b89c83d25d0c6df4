"""What the games share: a secret deal, moves made in the open, and one payment at the end."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Discrete
from jax import Array
from PIL import Image, ImageDraw

from jaxmarl_envs.core import TimeStep, freeze_finished

WAIT = 0  # the one legal action of the player whose turn it is not


class Table(NamedTuple):
    deal: Array  # all the chance of an episode, with what is only shown later
    history: Any  # the moves so far, in the game's own form
    mover: Array  # []
    is_over: Array  # [] bool


class BluffingGame(ABC):
    """One player wins what the other loses. Each sees its seat, its hand and all that is public.

    An illegal move counts as the first legal one.
    """

    version = 1
    n_agents = 2
    sides = (0, 1)
    takes_turns = True
    frame_seconds = 1.0
    max_steps: int
    n_endings: int  # of the whole tree, over all deals

    def __init__(self, n_actions: int, observation_size: int) -> None:
        self.action_space: Discrete = Discrete(n_actions)
        self.observation_space = Box(0.0, 1.0, shape=(observation_size,))

    def reset(self, key: Array) -> tuple[Table, TimeStep]:
        return self.start(self._draw(key))

    def start(self, deal: Array) -> tuple[Table, TimeStep]:
        """As `reset`, with one of `all_deals`."""
        table = Table(deal, self._no_moves(), jnp.int32(0), jnp.bool_(False))
        return table, self._observe(table, jnp.zeros(2))

    def step(self, state: Table, action: Array, key: Array) -> tuple[Table, TimeStep]:
        """`action` is [A]. Only the mover's counts."""
        chosen, legal = jnp.where(state.mover == 0, action[0], action[1]), self._legal(state)
        is_legal = (legal & (jnp.arange(len(legal)) == chosen)).any()
        after, payoff = self._play(state, jnp.where(is_legal, chosen, legal.argmax()))
        reward = jnp.where(after.is_over, jnp.array([payoff, -payoff], jnp.float32), 0)
        state, reward = freeze_finished(state.is_over, state, after, reward)
        return state, self._observe(state, reward)

    def render(self, state: Table) -> np.ndarray:
        """Both hands and the moves, in words."""
        lines = self._describe(jax.device_get(state))
        picture = Image.new("RGB", (360, 22 * (self.max_steps + 4)), "darkgreen")
        ImageDraw.Draw(picture).text((12, 10), "\n".join(lines), font_size=16, spacing=6)
        return np.asarray(picture)

    def _observe(self, table: Table, reward: Array) -> TimeStep:
        moves = (jnp.arange(2) == table.mover) & ~table.is_over
        hands, public = self._hands(table), self._public(table)
        seen = jnp.eye(2, dtype=bool), hands, jnp.stack([public, public])
        waits = np.arange(self.action_space.n) == WAIT
        return TimeStep(
            obs=jnp.concatenate(seen, axis=1).astype(jnp.float32),
            global_state=jnp.concatenate([moves, self._secrets(table), public]).astype(jnp.float32),
            action_mask=jnp.where(moves[:, None], self._legal(table), waits),
            alive=moves,
            reward=reward,
            terminated=table.is_over,
            truncated=jnp.bool_(False),
        )

    def _secrets(self, table: Table) -> Array:
        """What a central critic sees besides, [...] bool."""
        return self._hands(table).ravel()

    @abstractmethod
    def all_deals(self) -> tuple[np.ndarray, np.ndarray]:
        """Every deal, [D, ...], and its chance, [D]."""

    @abstractmethod
    def _draw(self, key: Array) -> Array:
        """A deal."""

    @abstractmethod
    def _no_moves(self) -> Any:
        """The history before the first move."""

    @abstractmethod
    def _legal(self, table: Table) -> Array:
        """The mover's actions, [actions] bool."""

    @abstractmethod
    def _play(self, table: Table, action: Array) -> tuple[Table, Array]:
        """The table after a legal move, and the first player's payoff, [], if that was the last."""

    @abstractmethod
    def _hands(self, table: Table) -> Array:
        """What each player alone sees, [A, ...] bool."""

    @abstractmethod
    def _public(self, table: Table) -> Array:
        """What both see, [...] bool."""

    @abstractmethod
    def _describe(self, table: Table) -> list[str]:
        """Lines for a replay, from NumPy's arrays."""


def one_hot(index: Array, size: int) -> Array:
    """[..., size] bool. An index out of range gives no true entry."""
    return index[..., None] == jnp.arange(size)
