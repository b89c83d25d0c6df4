"""The game on which other-play trains (Hu et al. 2020): partners share no arbitrary names."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Discrete
from jax import Array

from jaxmarl_envs.core import Env, OptionalMembers, Symmetry, TimeStep
from jaxmarl_envs.errors import InputError, describe_failure

_CHECKED_DRAWS = 16


class OtherPlayState(NamedTuple):
    game: Any
    symmetries: Symmetry  # [A, ...]


class OtherPlay:
    """Each agent draws one of `env`'s symmetries for a whole episode. The global state has none."""

    def __init__(self, env: Env) -> None:
        self.env, self.n_agents, self.max_steps = env, env.n_agents, env.max_steps
        self.observation_space, self.action_space = env.observation_space, env.action_space
        optional = OptionalMembers.of(env)
        assert optional.draw_symmetry
        self._draw_symmetry = optional.draw_symmetry
        for name in ("hears", "last_shaping", "step_metrics"):  # what training reads from a state
            if callable(read := getattr(optional, name)):
                setattr(self, name, _of_the_game(read))

    def reset(self, key: Array) -> tuple[OtherPlayState, TimeStep]:
        keys = jax.random.split(key, self.n_agents + 1)
        game, step = self.env.reset(keys[0])
        symmetries = jax.vmap(self._draw_symmetry)(keys[1:])
        return OtherPlayState(game, symmetries), _seen_through(symmetries, step)

    def step(
        self, state: OtherPlayState, action: Array, key: Array
    ) -> tuple[OtherPlayState, TimeStep]:
        """`action`, [A], is in each agent's own names."""
        played = _look_up(state.symmetries.actions, action).astype(jnp.int32)
        game, step = self.env.step(state.game, played, key)
        return state._replace(game=game), _seen_through(state.symmetries, step)


def _of_the_game(read: Callable[[Any], Array]) -> Callable[[OtherPlayState], Array]:
    return lambda state: read(state.game)


@jax.vmap
def _look_up(entries: Array, index: Array) -> Array:
    """Each agent's own, from [A, ...] and [A, ...]."""
    return entries.ravel()[index]


def _seen_through(symmetries: Symmetry, step: TimeStep) -> TimeStep:
    return step._replace(
        obs=jax.tree.map(_look_up, step.obs, symmetries.obs),
        action_mask=_look_up(step.action_mask, symmetries.actions),
    )


def check_symmetries(env: Env) -> None:
    """That they are reorderings. Whether they leave the rules as they are is the game's promise."""
    if (draw := OptionalMembers.of(env).draw_symmetry) is None:
        return
    if not isinstance(env.action_space, Discrete):
        raise InputError("The game's draw_symmetry needs Discrete actions. Remove it.")
    keys = jax.random.split(jax.random.key(0), _CHECKED_DRAWS)
    try:
        drawn = jax.device_get(jax.jit(jax.vmap(draw))(keys))
    except Exception as error:
        raise InputError(
            f"The game's draw_symmetry failed under jax.jit with {describe_failure(error)}"
        ) from error
    if not isinstance(drawn, Symmetry):
        raise InputError("The game's draw_symmetry must return a jaxmarl_envs.Symmetry.")
    step = jax.eval_shape(env.reset, keys[0])[1]
    for field, orders, seen in zip(drawn._fields, drawn, (step.obs, step.action_mask), strict=True):
        shapes = jax.tree.map(lambda x: x.shape[1:], seen)
        fits = jax.tree.map(lambda x: x.shape[1:], orders) == shapes
        if not (fits and all(map(_are_orders, jax.tree.leaves(orders)))):
            raise InputError(
                f"The game's draw_symmetry must give as {field} the integers from 0 up, each "
                f"once, in the shape {shapes}."
            )


def _are_orders(indices: np.ndarray) -> bool:
    """Of each row of [draws, ...]."""
    rows = np.sort(indices.reshape(len(indices), -1))
    return np.issubdtype(rows.dtype, np.integer) and bool((rows == np.arange(rows.shape[1])).all())
