"""A trained team, as in a test: greedy, with messages of exactly 0 or 1."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs import CommunicationEnv, TimeStep
from jaxmarl_port.learners.dial.replay import draw_episode
from jaxmarl_port.learners.dial.rollout import act, play
from jaxmarl_port.learners.dial.team import Memory, Params, Team


class TeamMemory(NamedTuple):
    time: Array  # []
    agents: Memory  # of one game

    @property
    def message(self) -> Array:
        """What each agent has just sent, [A, M]: DIAL's bits, or RIAL's choice as a one-hot."""
        return self.agents.message[0]


@dataclass(frozen=True, eq=False)
class DialPolicy:
    """`start` and `act` are pure, so they work under jit, vmap and scan."""

    _team: Team
    params: Params

    @property
    def env(self) -> CommunicationEnv:
        """The game that it was trained on."""
        return self._team.config.game

    def start(self) -> TeamMemory:
        """The memory before an episode's first step."""
        return TeamMemory(jnp.int32(0), self._team.blank_memory(1))

    def act(self, memory: TeamMemory, step: TimeStep, hears: Array) -> tuple[TeamMemory, Array]:
        """The next memory and the actions, [A]. `hears` is `env.hears(state)`."""
        statistics = jax.tree.map(lambda x: x[memory.time], self.params.statistics)
        params = Params(self.params.weights, statistics)
        seen = (step.obs[None], step.action_mask[None], hears[None])
        agents, _, _ = act(self._team, params, memory.agents, *seen, exploration=None)
        return TeamMemory(memory.time + 1, agents), agents.action[0]

    def replay(self, key: Array, path: Path) -> None:
        """Draws one episode, step by step, as a PNG, SVG or PDF."""
        episodes, _ = jax.jit(play, static_argnums=0)(self._team, self.params, key[None])
        episode = jax.tree.map(lambda x: x[:, 0], jax.device_get(episodes))
        draw_episode(self._team.config, episode, Path(path))
