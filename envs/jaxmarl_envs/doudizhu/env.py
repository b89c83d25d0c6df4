"""DouDizhu behind the common Env interface, with a dense action mask."""

import jax
import jax.numpy as jnp
from gymnasium.spaces import Box, Discrete
from jax import Array

from jaxmarl_envs.core import TimeStep
from jaxmarl_envs.doudizhu import features, game
from jaxmarl_envs.doudizhu.game import Objective, State
from jaxmarl_envs.doudizhu.legal import legal_moves
from jaxmarl_envs.doudizhu.moves import N_MOVES, PASS
from jaxmarl_envs.errors import require_choice

_WIDEST = max(features.STATE_FEATURES)
_OBSERVATION_SIZE = _WIDEST + game.HISTORY_TURNS * features.MOVE_FEATURES + 3


class DouDizhu:
    """Three agents in the order of SEATS, of whom one moves at each step.

    The mover sees its state features (padded with zeros to 430), the history (810) and its seat
    (one-hot, 3). The other two see zeros; their mask allows PASS alone and their action is ignored.
    """

    family, version = "doudizhu", 1
    n_agents = 3
    sides = (0, 1, 1)  # the landlord against the peasants
    max_steps = game.MAX_TURNS

    def __init__(self, objective: Objective = "adp") -> None:
        require_choice("objective", objective, game.OBJECTIVES)
        self.objective = objective
        self.observation_space = Box(0.0, 1.0, shape=(_OBSERVATION_SIZE,))
        self.action_space: Discrete = Discrete(N_MOVES)

    def reset(self, key: Array) -> tuple[State, TimeStep]:
        state = game.start(game.deal(key))
        return state, _observe(state, jnp.zeros(3, jnp.float32))

    def step(self, state: State, action: Array, key: Array) -> tuple[State, TimeStep]:
        """`action` is [3]. An illegal move counts as the mover's first legal one."""
        after = game.step(state, jnp.asarray(action)[state.seat])
        reward = jnp.where(state.finished, 0.0, game.score(after, self.objective))
        return after, _observe(after, reward)


def _observe(state: State, reward: Array) -> TimeStep:
    position = state.position
    is_mover = jnp.arange(3) == state.seat
    by_seat = [features.state_features(position, seat) for seat in range(3)]
    own = jnp.stack([jnp.pad(x, (0, _WIDEST - len(x))) for x in by_seat])[state.seat]
    view = jnp.concatenate([own, features.history_features(position).ravel(), is_mover])
    everything = [
        features.card_features(state.hands).ravel(),
        features.move_features(state.history[-2:]).ravel(),
        jax.nn.one_hot(state.bombs, features.BOMB_COUNTS),
        is_mover,
    ]
    only_pass = jnp.arange(N_MOVES) == PASS
    return TimeStep(
        obs=(is_mover[:, None] * view).astype(jnp.float32),
        global_state=jnp.concatenate(everything, dtype=jnp.float32),
        action_mask=jnp.where(is_mover[:, None], legal_moves(position).mask(), only_pass),
        alive=jnp.ones(3, bool),
        reward=reward,
        terminated=state.finished,
        truncated=jnp.bool_(False),
    )
