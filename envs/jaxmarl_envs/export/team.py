"""A game as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector.utils import batch_space

from jaxmarl_envs.core import Env, TimeStep
from jaxmarl_envs.export.table import Table, as_member, unseeded

_SET_BY_HAND = -1  # Gymnasium's seed of a generator that was assigned to `np_random`


class TeamEnv(gymnasium.Env):
    """Observations and actions have a leading agent axis. The reward is the agents' mean."""

    def __init__(self, env: Env, render_mode: str | None = None) -> None:
        self._table = Table(env, render_mode)
        self.metadata, self.render_mode = self._table.metadata, render_mode
        self.observation_space = unseeded(batch_space(env.observation_space, env.n_agents))
        self.action_space = unseeded(batch_space(env.action_space, env.n_agents))
        self._is_seeded = False

    def __getstate__(self) -> dict[str, Any]:
        """A copy keeps only a generator that the user has seeded or set."""
        if self._is_seeded or self._np_random_seed == _SET_BY_HAND:
            return vars(self)
        return vars(self) | {"_np_random": None, "_np_random_seed": None}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._is_seeded |= seed is not None
        shown = self._table.reset(self.np_random)
        return as_member(self.observation_space, shown.obs), _info(shown)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        shown = self._table.step(action)
        obs, reward = as_member(self.observation_space, shown.obs), float(shown.reward.mean())
        return obs, reward, bool(shown.terminated), bool(shown.truncated), _info(shown)

    def render(self) -> Any:
        return self._table.render()


def _info(shown: TimeStep) -> dict[str, Any]:
    return {
        "action_mask": np.array(shown.action_mask, np.int8),
        "alive": np.array(shown.alive),
        "rewards": np.array(shown.reward),
    }
