"""Pong as an Env."""

import copy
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
