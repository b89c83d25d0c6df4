"""Tiny cooperative games whose answers are known exactly. An episode is one play."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Discrete
from jax import Array

from jaxmarl_envs.core import Symmetry, TimeStep, freeze_finished
from jaxmarl_envs.errors import InputError, is_number, read_size


class PlayState(NamedTuple):
    time: Array  # [] from 0
    cues: Array  # [A] what each agent is shown, one-hot


class _Play(ABC):
    family, version = "matrix", 1
    n_agents = 2
    max_steps = 1
    cooperative = True
    return_convention = "the team's payoff in one play"

    def __init__(self, n_actions: int = 2, n_cues: int = 1) -> None:
        self.action_space: Discrete = Discrete(n_actions)
        self.observation_space: Box = Box(0.0, 1.0, shape=(n_cues,))

    def reset(self, key: Array) -> tuple[PlayState, TimeStep]:
        state = PlayState(jnp.int32(0), self._first_cues(key))
        return state, self._observe(state, jnp.zeros(self.n_agents))

    def step(self, state: PlayState, action: Array, key: Array) -> tuple[PlayState, TimeStep]:
        """`action` is [A]."""
        cues, payoff = self._play(state.cues, jnp.asarray(action))
        moved, reward = PlayState(state.time + 1, cues), jnp.full(self.n_agents, payoff, "float32")
        state, reward = freeze_finished(state.time == self.max_steps, state, moved, reward)
        return state, self._observe(state, reward)

    def _first_cues(self, key: Array) -> Array:
        return jnp.zeros(self.n_agents, jnp.int32)

    @abstractmethod
    def _play(self, cues: Array, action: Array) -> tuple[Array, Array]:
        """The next cues, [A], and the payoff, []."""

    def _observe(self, state: PlayState, reward: Array) -> TimeStep:
        obs = jax.nn.one_hot(state.cues, self.observation_space.shape[0], dtype=jnp.float32)
        return TimeStep(
            obs=obs,
            global_state=obs.ravel(),
            action_mask=jnp.ones((self.n_agents, int(self.action_space.n)), bool),
            alive=jnp.ones(self.n_agents, bool),
            reward=reward,
            terminated=state.time == self.max_steps,
            truncated=jnp.bool_(False),
        )


class MatrixGame(_Play):
    """The first agent picks a row of `payoffs`, and the second a column."""

    def __init__(self, payoffs: list[list[float]], scenario: str | None = None) -> None:
        super().__init__(n_actions=len(payoffs))
        self.payoffs = np.array(payoffs, np.float32)
        if scenario:  # a subclass may have its own
            self.scenario = scenario

    def _play(self, cues: Array, action: Array) -> tuple[Array, Array]:
        return cues, jnp.asarray(self.payoffs)[action[0], action[1]]


def climbing() -> MatrixGame:
    """Claus and Boutilier 1998. The best cell lies beside the two worst."""
    return MatrixGame([[11, -30, 0], [-30, 7, 0], [0, 6, 5]], "climbing")


def penalty(k: float = 100) -> MatrixGame:
    """Claus and Boutilier 1998. Agents that aim for different best cells lose `k`."""
    if not (is_number(k) and 0 <= k <= 1e6):
        raise InputError(f"k is the size of the penalty, from 0 to 1e6, not {k!r}.")
    return MatrixGame([[-k, 0, 10], [0, 2, 0], [10, 0, -k]], "penalty")


def non_monotonic() -> MatrixGame:
    """Son et al. 2019. No monotonic mixing of the agents' values can represent it."""
    return MatrixGame([[8, -12, -12], [-12, 0, 0], [-12, 0, 0]], "non_monotonic")


class MatchingLevers(MatrixGame):
    """Hu et al. 2020. Nine of ten levers look alike, so strangers can agree only on the last."""

    def __init__(self) -> None:
        super().__init__(np.diag([1.0] * 9 + [0.9]).tolist(), "matching_levers")

    def draw_symmetry(self, key: Array) -> Symmetry:
        return Symmetry(jnp.arange(1), jnp.append(jax.random.permutation(key, 9), 9))


class TwoStep(_Play):
    """Rashid et al. 2018. The first agent chooses between a sure 7 and a matrix whose best is 8."""

    scenario = "two_step"
    max_steps = 2

    def __init__(self) -> None:
        super().__init__(n_cues=3)

    def _play(self, cues: Array, action: Array) -> tuple[Array, Array]:
        payoffs = jnp.array([[[0, 0], [0, 0]], [[7, 7], [7, 7]], [[0, 1], [1, 8]]])
        return jnp.where(cues == 0, 1 + action[0], cues), payoffs[cues[0], action[0], action[1]]


class Halves(_Play):
    """Kuba et al. 2022. Pays 1 if the first half all pick one bit, and the rest the other."""

    scenario = "halves"

    def __init__(self, n_agents: int = 4) -> None:
        super().__init__()
        self.n_agents = read_size("n_agents", n_agents, minimum=2)
        if self.n_agents % 2:
            raise InputError(f"matrix/halves needs an even n_agents, not {n_agents}.")

    def _play(self, cues: Array, action: Array) -> tuple[Array, Array]:
        is_second = np.arange(self.n_agents) >= self.n_agents // 2
        return cues, ((action != action[0]) == is_second).all()


class Swap(_Play):
    """Each agent sees a bit of its own, and earns the team 0.5 by naming the other's."""

    scenario = "swap"

    def __init__(self) -> None:
        super().__init__(n_cues=2)

    def _first_cues(self, key: Array) -> Array:
        return jax.random.randint(key, (2,), 0, 2, jnp.int32)

    def _play(self, cues: Array, action: Array) -> tuple[Array, Array]:
        return cues, jnp.mean(action == cues[::-1])
