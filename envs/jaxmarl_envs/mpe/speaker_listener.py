"""A speaker who cannot move tells a listener who cannot speak which landmark to go to."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_envs.mpe.picture import draw
from jaxmarl_envs.mpe.world import N_MOVES, ParticleGame, World, offsets, squared_length, unbounded

SPEAKER, LISTENER = 0, 1
N_WORDS = 3
_RADIUS = 0.075
_COLOURS = np.where(np.eye(3), 0.65, 0.15).astype(np.float32)  # of the landmarks


class SimpleSpeakerListener(ParticleGame):
    """The speaker sees the goal's colour, padded, and only its first three actions are in use.

    The listener sees its velocity, the landmarks' offsets and the speaker's word.
    """

    scenario = "simple_speaker_listener"
    n_agents = 2

    def __init__(
        self, *, max_steps: int = 25, continuous_actions: bool = False, variant: str = "mpe2"
    ) -> None:
        super().__init__(max_steps, continuous_actions, variant)
        self.observation_space = unbounded(8 + N_WORDS)
        self.action_space = self._choice_space(N_MOVES)

    def render(self, state: World) -> np.ndarray:
        return draw(state, _RADIUS, _COLOURS[np.asarray(state.goals)], _COLOURS)

    def _start(self, key: Array) -> World:
        # Where the speaker stands affects nothing, so it has no position.
        return self._scatter(key, movers=1, landmarks=3, speakers=1, words=N_WORDS, shrink=False)

    def _act(self, world: World, action: Array) -> World:
        world = self._move(world, self._weights(action[LISTENER], N_MOVES)[None])
        return world._replace(said=self._weights(action[SPEAKER], N_WORDS)[None])

    def _reward(self, world: World) -> Array:
        cost = squared_length(world.landmarks[world.goals[0]] - world.position[0])
        return jnp.full(2, -2 * cost if self.variant == "paper" else -cost)

    def _observe(self, world: World) -> tuple[Array, Array]:
        speaker = jnp.asarray(_COLOURS)[world.goals[0]]
        to_landmarks = offsets(world.position, world.landmarks).ravel()
        listener = jnp.concatenate([world.velocity[0], to_landmarks, world.said[0]])
        padded = jnp.pad(speaker, (0, len(listener) - len(speaker)))
        return jnp.stack([padded, listener]), jnp.concatenate([speaker, listener])

    def _action_mask(self) -> Array:
        return jnp.asarray(np.arange(N_MOVES) < [[N_WORDS], [N_MOVES]])
