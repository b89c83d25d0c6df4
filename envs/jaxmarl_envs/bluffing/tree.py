"""A game's whole tree, as each player can tell its positions apart.

A view is all that one player has seen and done by some step, so a mover's view is an information
set. A waiting player has a view too, with one legal action. A choice is a view and an action, and
is numbered view * actions + action. Axes are T steps, V views of both players, and E endings.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmarl_envs.bluffing.game import WAIT, BluffingGame
from jaxmarl_envs.core import TimeStep

MOST_ENDINGS = 250_000  # liar's dice has 147,420 with one die of 6 faces, or with two of 3
_AT_ONCE = 1024


class Views(NamedTuple):
    """Each step's are padded with zeros to the number of the widest."""

    is_own: Any  # [T, V, A] bool: whose view it is
    obs: Any  # [T, V, ...] that player's
    action_mask: Any  # [T, V, A, actions] bool
    alive: Any  # [T, V, A] bool
    parent: Any  # [T, V] the player's choice one step before, or 0 at the first


class Endings(NamedTuple):
    time: Any  # [E] of the last step
    choice: Any  # [E, A] each player's at that step
    worth: Any  # [E, A] the chance of the deal times each player's payoff


class Tree(NamedTuple):
    views: Views
    endings: Endings


@lru_cache(maxsize=4)
def list_tree(game: BluffingGame) -> Tree:
    """Plays every legal move after every deal, a step at a time."""
    n_actions, key = int(game.action_space.n), jax.random.key(0)
    advance = _over_rows(lambda state, action: game.step(state, action, key))
    deals, chance = game.all_deals()
    state, step = _over_rows(game.start)(deals)
    choice = np.zeros((len(deals), 2), np.int32)
    views: list[Views] = []
    endings: list[Endings] = []
    while len(chance):
        distinct, view = _tell_apart(step, choice)
        row, move = np.nonzero(step.action_mask[step.alive])
        action = np.where(step.alive[row], move[:, None], WAIT).astype(np.int32)
        state, step = advance(_rows(state, row), action)
        choice, chance = view[row] * n_actions + action, chance[row]
        time = np.full(len(row), len(views))
        endings.append(_rows(Endings(time, choice, chance[:, None] * step.reward), step.done))
        views.append(distinct)
        state, step, choice, chance = _rows((state, step, choice, chance), ~step.done)
    width = max(len(each.parent) for each in views)
    return Tree(
        jax.tree.map(lambda *steps: np.stack([_pad(x, width) for x in steps]), *views),
        jax.tree.map(lambda *steps: np.concatenate(steps), *endings),
    )


def _tell_apart(step: TimeStep, choice: np.ndarray) -> tuple[Views, np.ndarray]:
    """The distinct views of N positions, and which of them each player has, [N, A]."""
    seats = np.broadcast_to(np.arange(2), choice.shape)
    known = np.dstack([seats, choice, step.obs]).reshape(choice.size, -1)
    as_bytes = known.view(f"V{known[0].nbytes}").ravel()  # far quicker to sort than rows
    _, first, view = np.unique(as_bytes, return_index=True, return_inverse=True)
    row, seat = np.divmod(first, 2)
    own = np.eye(2, dtype=bool)[seat], step.obs[row, seat]
    views = Views(*own, step.action_mask[row], step.alive[row], choice[row, seat])
    return views, view.reshape(choice.shape)


def _over_rows(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` of each row of NumPy's arrays. It compiles once, however many there are."""
    of_batch = jax.jit(jax.vmap(function))

    def of_all(*arguments: Any) -> Any:
        count = len(jax.tree.leaves(arguments)[0])
        batches = np.resize(np.arange(count), (-(-count // _AT_ONCE), _AT_ONCE))
        results = [of_batch(*_rows(arguments, batch)) for batch in batches]
        return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results)

    return of_all


def _rows(arrays: Any, index: np.ndarray) -> Any:
    return jax.tree.map(lambda x: x[index], arrays)


def _pad(x: np.ndarray, width: int) -> np.ndarray:
    return np.pad(x, [(0, width - len(x))] + [(0, 0)] * (x.ndim - 1))
