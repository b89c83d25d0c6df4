"""Games for continuous actions whose answers are known."""

from collections.abc import Callable
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box

from jaxmarl_envs import TimeStep, freeze_finished
from tests.learners import games


@dataclass(frozen=True)
class Payoff:
    """Each agent picks a number and sees nothing. With several steps, an episode is cut short."""

    pay: Callable  # from the numbers, [A], to a reward for all or for each
    bound: float = np.inf
    sides: tuple = (0, 0)
    max_steps: int = 1
    observation_space = Box(0, 1, (1,))

    @property
    def n_agents(self):
        return len(self.sides)

    @property
    def action_space(self):
        return Box(-self.bound, self.bound, (1,))

    def reset(self, key):
        return jnp.int32(0), self._show(jnp.int32(0), jnp.zeros(self.n_agents))

    def step(self, time, action, key):
        reward = jnp.zeros(self.n_agents) + self.pay(action[:, 0])
        time, reward = freeze_finished(time == self.max_steps, time, time + 1, reward)
        return time, self._show(time, reward)

    def _show(self, time, reward):
        ones, is_over = jnp.ones((self.n_agents, 1)), time == self.max_steps
        return TimeStep(
            obs=ones,
            global_state=ones[0],
            action_mask=ones > 0,
            alive=ones[:, 0] > 0,
            reward=reward,
            terminated=is_over & (self.max_steps == 1),
            truncated=is_over & (self.max_steps > 1),
        )


@dataclass(frozen=True)
class Walk(games.Walk):
    """Agents are paid unequally. The last one's last component is padding."""

    action_space = Box(0, 4, (4,))

    def step(self, state, action, key):
        state, step = super().step(state, action, key)
        return state, step._replace(reward=step.reward * (action[:, 0] + jnp.arange(3)))
