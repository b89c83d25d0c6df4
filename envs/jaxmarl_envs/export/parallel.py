"""A game as a PettingZoo parallel environment."""

from operator import itemgetter
from typing import Any

import jax
import numpy as np
from gymnasium.spaces import Discrete, Space
from jax import Array
from pettingzoo import ParallelEnv

from jaxmarl_envs.core import Env, TimeStep
from jaxmarl_envs.errors import InputError
from jaxmarl_envs.export.table import Table, as_member, unseeded
from jaxmarl_envs.spaces import space_of, split_mask

ByAgent = dict[str, Any]


class ParallelGame(ParallelEnv):
    """Every agent stays to the end, since one that is not `alive` may be paid, or come back."""

    def __init__(self, env: Env, render_mode: str | None = None) -> None:
        self._table = Table(env, render_mode)
        self._generator: np.random.Generator | None = None  # until it is seeded
        self.metadata, self.render_mode = self._table.metadata, render_mode
        self.possible_agents = agents = [f"agent_{index}" for index in range(env.n_agents)]
        self.agents: list[str] = []
        self.observation_spaces = {a: unseeded(env.observation_space) for a in agents}
        self.action_spaces = {a: unseeded(env.action_space) for a in agents}
        self.state_space = space_of(jax.eval_shape(env.reset, jax.random.key(0))[1].global_state)

    def observation_space(self, agent: str) -> Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        if seed is not None:
            self._generator = np.random.default_rng(seed)
        self.agents = list(self.possible_agents)
        return self._share_out(self._table.reset(self._generator))

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        agents = self.agents
        if agents and set(actions) != set(agents):
            raise InputError(f"step needs an action for each of {agents}, not {list(actions)}.")
        shown = self._table.step([actions[agent] for agent in agents])
        if shown.done:
            self.agents = []
        obs, infos = self._share_out(shown)
        rewards = dict(zip(agents, shown.reward.tolist(), strict=True))
        terminations = dict.fromkeys(agents, bool(shown.terminated))
        return obs, rewards, terminations, dict.fromkeys(agents, bool(shown.truncated)), infos

    def state(self) -> Any:
        return as_member(self.state_space, self._table.shown.global_state)

    def render(self) -> np.ndarray | None:
        return self._table.render()

    def _share_out(self, shown: TimeStep) -> tuple[ByAgent, ByAgent]:
        obs, infos = {}, {}
        for index, agent in enumerate(self.possible_agents):
            own = jax.tree.map(itemgetter(index), shown.obs)
            obs[agent] = as_member(self.observation_spaces[agent], own)
            mask = _mask_info(self.action_spaces[agent], shown.action_mask[index])
            infos[agent] = {**mask, "alive": bool(shown.alive[index])}
        return obs, infos


def _mask_info(space: Space, mask: Array) -> dict[str, Any]:
    """PettingZoo hands `action_mask` to `space.sample`, which takes a mask of choices only."""
    parts = tuple(np.array(part, np.int8) for part in split_mask(space, mask))
    if not parts:
        return {"in_use": np.array(mask)}
    return {"action_mask": parts[0] if isinstance(space, Discrete) else parts}
