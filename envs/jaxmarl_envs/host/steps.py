"""The shapes of a host game's steps, and the global state of a game that has none of its own."""

from typing import Any

import jax
import numpy as np
from gymnasium.spaces import Dict, Space

from jaxmarl_envs.core import TimeStep
from jaxmarl_envs.host.game import HostGame
from jaxmarl_envs.spaces import array_dtype, mask_size


def array_shapes(space: Space, *axes: int) -> Any:
    """The shapes and types of values of `space`, under leading `axes`."""
    if isinstance(space, Dict):
        return {name: array_shapes(part, *axes) for name, part in space.items()}
    return jax.ShapeDtypeStruct((*axes, *(space.shape or ())), array_dtype(space))


def reported_shapes(game: HostGame, n_games: int) -> TimeStep:
    """What engines report of `n_games`. The global state is None unless it is the game's own."""
    agents: tuple[int, ...] = (n_games, game.n_agents)
    shaped: Any = jax.ShapeDtypeStruct
    return TimeStep(
        obs=array_shapes(game.observation_space, *agents),
        global_state=None if game.state_space is None else array_shapes(game.state_space, n_games),
        action_mask=shaped((*agents, mask_size(game.action_space)), bool),
        alive=shaped(agents, bool),
        reward=shaped(agents, np.float32),
        terminated=shaped((n_games,), bool),
        truncated=shaped((n_games,), bool),
    )


def with_global_state(game: HostGame, step: TimeStep) -> TimeStep:
    """`step`, [B, ...] in NumPy or JAX, whose global state is all observations if it had none."""
    if step.global_state is not None:
        return step

    def join(obs: Any) -> Any:
        """[B, A, ...] to [B, ...]: more numbers, more entities or more channels."""
        if game.marks_the_mover:
            obs = _with_mark(obs, step.alive)
        if obs.ndim == 5 and not game.channels_first:
            return obs.transpose(0, 2, 3, 1, 4).reshape(len(obs), *obs.shape[2:4], -1)
        return obs.reshape(len(obs), -1, *obs.shape[3:])

    return step._replace(global_state=jax.tree.map(join, step.obs))


def _with_mark(obs: Any, alive: Any) -> Any:
    """`obs`, [B, A, ...], with one more number on its last axis, which is `alive`, [B, A]."""
    xp = obs.__array_namespace__()
    obs = obs[..., None] if obs.ndim == 2 else obs
    brightest = 255 if obs.dtype == np.uint8 else 1
    mark = brightest * alive.reshape(*alive.shape, *[1] * (obs.ndim - 2))
    return xp.concat([obs, xp.broadcast_to(mark.astype(obs.dtype), (*obs.shape[:-1], 1))], axis=-1)


def step_shapes(game: HostGame) -> TimeStep:
    """The shapes and types of one game's whole step."""
    return jax.eval_shape(
        lambda step: jax.tree.map(lambda x: x[0], with_global_state(game, step)),
        reported_shapes(game, 1),
    )
