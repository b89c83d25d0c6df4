"""What PettingZoo's parallel games share with those that take turns."""

import importlib
import warnings
from typing import Any

from jaxmarl_envs.host.adapters.actions import Actions
from jaxmarl_envs.host.adapters.foreign import ForeignGame
from jaxmarl_envs.host.adapters.masks import MASK
from jaxmarl_envs.host.adapters.observations import Observations


class ZooGame(ForeignGame):
    """The agents are `possible_agents`, in order."""

    return_convention = "per agent, as in PettingZoo"
    factory_name: str  # of the module's function that builds the environment

    def __init__(
        self, name: str, module: str, max_steps: int | None, render: bool, options: Any
    ) -> None:
        self._module = module
        super().__init__(f"pettingzoo/{name}", max_steps, render, options)

    def build(self, **render_mode: Any) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # of importing a game by its module
            factory = getattr(importlib.import_module(self._module), self.factory_name)
        return factory(**self.options, **self.raised_limit, **render_mode)

    def _describe_agents(self, env: Any) -> None:
        """Starts an episode, and sets `observations` and `actions`."""
        env.reset(seed=0)
        self._agents = list(env.possible_agents)
        spaces = [env.observation_space(agent) for agent in self._agents]
        self.observations = Observations(spaces, (MASK,), self.text_words)
        self.actions = Actions([env.action_space(agent) for agent in self._agents])
