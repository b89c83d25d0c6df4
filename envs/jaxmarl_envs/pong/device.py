"""What of Pong needs JAX: the game as an Env, and a custom opponent's moves on either engine."""

import copy
from functools import partial
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.core import TimeStep, episode_seed, freeze_finished
from jaxmarl_envs.pong.episodes import Pong, PongState, Setup
from jaxmarl_envs.pong.opponents import OPPONENTS, CustomOpponent, Opponents, built_in_move
from jaxmarl_envs.pong.pictures import draw_rgb
from jaxmarl_envs.pong.rules import N_ACTIONS
from jaxmarl_envs.scope import in_game_scope

_SLOTS = 32  # games in one call of a `HostedOpponent`


@jax.tree_util.register_pytree_node_class
class DevicePong(Pong):
    """A pytree whose one leaf selects the opponents, so a compiled function can be given others."""

    engines = ("device",)

    def against(self, opponent: Opponents) -> Self:
        """The same game, whose new episodes meet `opponent`. Those in flight keep their own."""
        game = copy.copy(self)
        game.selected = self.setup.select(opponent)
        return game

    @in_game_scope
    def reset(self, key: Array) -> tuple[PongState, TimeStep]:
        state = self.setup.start(jnp, episode_seed(key), self.selected)
        return state, self._show(state, jnp.zeros(self.n_agents, jnp.float32))

    @in_game_scope
    def step(self, state: PongState, action: Array, key: Array) -> tuple[PongState, TimeStep]:
        action = jnp.asarray(action, jnp.int32)
        is_self_play = self.setup.is_self_play
        memory, right = (state.memory, action[1]) if is_self_play else self._opponent(state)
        after, reward = self.setup.advance(jnp, state._replace(memory=memory), action[0], right)
        state, reward = freeze_finished(state.is_over, state, after, reward)
        return state, self._show(state, reward)

    def scores(self, state: PongState) -> dict[str, Array]:
        return state.scores

    def render(self, state: PongState) -> np.ndarray:
        return draw_rgb(jax.device_get(state).scene)

    def tree_flatten(self) -> tuple[tuple[Any], Setup]:
        return (self.selected,), self.setup

    @classmethod
    def tree_unflatten(cls, setup: Setup, leaves: tuple[Any]) -> "DevicePong":
        return cls(setup, *leaves)

    def _opponent(self, state: PongState) -> tuple[Array, Array]:
        """Its next memory and its action. Under `vmap` any branch would run, so all simply do."""
        scenes, draw = state.mirrored_scenes(jnp), state.move_draw
        moves = [(state.memory, built_in_move(jnp, name, scenes[-1], draw)) for name in OPPONENTS]
        moves += [
            custom_move(custom, state.memory, scenes, draw)
            for custom in self.setup.custom_opponents
        ]
        return jax.tree.map(lambda *each: jax.lax.select_n(state.opponent, *each), *moves)

    def _show(self, state: PongState, reward: Array) -> TimeStep:
        obs = self.setup.observe(jnp, state)
        return TimeStep(
            obs=obs,
            global_state=obs.reshape(-1, *obs.shape[2:]),
            action_mask=jnp.ones((self.n_agents, N_ACTIONS), bool),
            alive=jnp.asarray(self.setup.alive),
            reward=reward,
            terminated=state.is_over,
            truncated=jnp.bool_(False),
        )


def custom_move(
    custom: CustomOpponent, memory: Array, scenes: Array, draw: Array
) -> tuple[Array, Array]:
    """In one game: the next memory, [size], and the action as the left player of `scenes`."""
    own, action = custom.act(memory[: custom.memory_size], custom.view.observe(jnp, scenes), draw)
    return memory.at[: custom.memory_size].set(own), action.astype(jnp.int32)


class HostedOpponent:
    """A custom opponent in a worker.

    Floats round by the shape of their batch, so one program takes the games one at a time. A game's
    moves then do not depend on how many others share its worker.
    """

    def __init__(self, custom: CustomOpponent, example: PongState) -> None:
        self._slots = [
            np.zeros((_SLOTS, *field.shape[1:]), field.dtype)
            for field in (example.memory, example.scenes, example.seed)
        ]
        # Now, as a worker has longer to start than to take a step.
        self._move = jax.jit(partial(_move_each, custom)).lower(0, *self._slots).compile()

    def __call__(
        self, memory: np.ndarray, scenes: np.ndarray, draw: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """`custom_move` for N games."""
        moves = []
        for first in range(0, len(draw), _SLOTS):
            count = min(_SLOTS, len(draw) - first)
            for slots, field in zip(self._slots, (memory, scenes, draw), strict=True):
                slots[:count] = field[first : first + count]
            moves.append([np.array(part)[:count] for part in self._move(count, *self._slots)])
        memory, action = map(np.concatenate, zip(*moves, strict=True))
        return memory, action


def _move_each(
    custom: CustomOpponent, count: Array, memory: Array, scenes: Array, draw: Array
) -> tuple[Array, Array]:
    def move(game: Array, moves: tuple[Array, Array]) -> tuple[Array, Array]:
        own, action = custom_move(custom, memory[game], scenes[game], draw[game])
        return moves[0].at[game].set(own), moves[1].at[game].set(action)

    return jax.lax.fori_loop(0, count, move, (memory, jnp.zeros(_SLOTS, jnp.int32)))
