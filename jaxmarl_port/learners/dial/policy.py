"""A trained team, as in a test: greedy, with messages of exactly 0 or 1."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs import Env, InputError, TimeStep
from jaxmarl_port.learners.dial.protocol import read_protocol
from jaxmarl_port.learners.dial.replay import draw_episode
from jaxmarl_port.learners.dial.rollout import decide, play_tests
from jaxmarl_port.learners.dial.team import Memory, Statistics, Team, Weights
from jaxmarl_port.learners.protocol.tables import Protocol
from jaxmarl_port.xla.trees import take


class TeamMemory(NamedTuple):
    time: Array  # []
    agents: Memory  # of one game
    q_values: Array  # [A, actions] on the last step
    logits: Array  # [A, M] of the last messages; in RIAL their Q-values

    @property
    def message(self) -> Array:
        """What each has just sent, [A, M]: bits, a one-hot for each symbol, or RIAL's choice."""
        return self.agents.message[0]


@dataclass(frozen=True, eq=False)
class DialPolicy:
    """`start` and `act` are pure, so they work under jit, vmap and scan."""

    _team: Team
    _weights: Weights
    _statistics: Statistics

    @property
    def env(self) -> Env:
        """The game that it is tested on."""
        return self._team.config.test_game

    def start(self) -> TeamMemory:
        """The memory before an episode's first step."""
        agents = self._team.blank_memory(1)
        q_values = jnp.zeros((self.env.n_agents, self._team.n_actions))
        return TeamMemory(jnp.int32(0), agents, q_values, logits=agents.message[0])

    def act(
        self, memory: TeamMemory, step: TimeStep, hears: Array | None = None
    ) -> tuple[TeamMemory, Array]:
        """The next memory and the actions, [A]. `hears` is `env.hears(state)`, if there is one."""
        if hears is None and self._team.config.channel == "limited":
            raise InputError("This game says who hears whom. Also give env.hears(state).")
        hears = ~jnp.eye(self.env.n_agents, dtype=bool) if hears is None else hears
        step = jax.tree.map(lambda x: jnp.asarray(x)[None], step)
        statistics = take(self._statistics, memory.time)
        hidden, output, _ = self._team.forward(
            self._weights, statistics, memory.agents, step.obs, hears[None]
        )
        action, message = decide(self._team, output, step, exploration=None)
        agents = Memory(hidden, action, message)
        return TeamMemory(memory.time + 1, agents, output.q[0], output.message[0]), action[0]

    def protocol(self, n_episodes: int, agent: int) -> Protocol:
        """What `jaxmarl-port protocol` shows. `agent` counts from 1."""
        return read_protocol(self._team, self._weights, self._statistics, n_episodes, agent)

    def replay(self, key: Array, path: Path) -> None:
        """Draws one episode, step by step, as a PNG, SVG or PDF."""
        episodes = play_tests(self._team, self._weights, self._statistics, key[None])
        episode = jax.tree.map(lambda x: x[:, 0], jax.device_get(episodes._replace(state=None)))
        draw_episode(self._team.config, episode, Path(path))
