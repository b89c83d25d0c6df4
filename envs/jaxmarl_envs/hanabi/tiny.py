"""Tiny Hanabi: the matrix game of Foerster et al. 2019, with OpenSpiel's observations."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Discrete
from jax import Array

from jaxmarl_envs.core import TimeStep, freeze_finished
from jaxmarl_envs.hanabi.game import WAIT
from jaxmarl_envs.hanabi.picture import draw_lines

# By the first player's card, the second's, the first's action and the second's.
_LEFT, _RIGHT, _SAFE = [10, 0, 0], [0, 0, 10], [4, 8, 4]
PAYOFFS = np.array(
    [
        [[_LEFT, _SAFE, _LEFT], [_RIGHT, _SAFE, _RIGHT]],
        [[_RIGHT, _SAFE, [0, 0, 0]], [_LEFT, _SAFE, _LEFT]],
    ],
    np.float32,
)


class Round(NamedTuple):
    cards: Array  # [A] 0 or 1
    actions: Array  # [A], with -1 for one that is yet to come


class TinyHanabi:
    """Each player sees its own card, and acts once. The second also sees the first's action.

    Playing safe earns 8. The best is 10, for which the first's action must tell its card.
    """

    family, scenario, version = "hanabi", "tiny", 1
    n_agents = max_steps = 2
    cooperative = takes_turns = True
    return_convention = "the score"
    score_scales: ClassVar[dict[str, dict[str, Any]]] = {"eval_return": {"low": 0, "high": 10}}
    frame_seconds = 1.0

    def __init__(self) -> None:
        self.observation_space = Box(0, 1, (8,), np.uint8)
        self.action_space: Discrete = Discrete(3)

    def reset(self, key: Array) -> tuple[Round, TimeStep]:
        state = Round(jax.random.randint(key, (2,), 0, 2, jnp.int32), jnp.full(2, -1, jnp.int32))
        return state, self._show(state, jnp.zeros(2, jnp.float32))

    def step(self, state: Round, action: Array, key: Array) -> tuple[Round, TimeStep]:
        """`action` is [A]. Only the mover's counts."""
        after = state._replace(actions=jnp.where(_moves(state), action.clip(0, 2), state.actions))
        pay = jnp.where(_is_over(after), jnp.asarray(PAYOFFS)[*after.cards, *after.actions], 0)
        state, reward = freeze_finished(_is_over(state), state, after, jnp.full(2, pay))
        return state, self._show(state, reward)

    def hears(self, state: Round) -> Array:
        """Nobody hears anybody. A team that pooled its views would know both cards."""
        return jnp.zeros((self.n_agents, self.n_agents), bool)

    def render(self, state: Round) -> np.ndarray:
        lines = [
            f"Player {seat} holds {card}" + (f" and plays {action}" if action >= 0 else "")
            for seat, (card, action) in enumerate(zip(*jax.device_get(state), strict=True))
        ]
        return draw_lines(lines)

    def _show(self, state: Round, reward: Array) -> TimeStep:
        held = jax.nn.one_hot(state.cards, 2, dtype=jnp.uint8)
        done = jax.nn.one_hot(state.actions, 3, dtype=jnp.uint8).ravel()
        return TimeStep(
            obs=jnp.concatenate([held, jnp.stack([done, done])], axis=1),
            global_state=jnp.concatenate([held.ravel(), done]),
            action_mask=_moves(state)[:, None] | (np.arange(3) == WAIT),
            alive=_moves(state),
            reward=reward,
            terminated=_is_over(state),
            truncated=jnp.bool_(False),
        )


def _moves(state: Round) -> Array:
    """[A] bool"""
    return np.arange(2) == (state.actions >= 0).sum()


def _is_over(state: Round) -> Array:
    return state.actions[1] >= 0
