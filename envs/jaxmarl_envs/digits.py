"""Two agents tell each other a digit, a bit at a time.

`Digits` is the multi-step MNIST game of Foerster et al. 2016 with one-hot digits for images.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from gymnasium.spaces import Box, Discrete
from jax import Array

from jaxmarl_envs.core import Caption, TimeStep, freeze_finished
from jaxmarl_envs.errors import InputError

N_DIGITS = 10
TALKING_STEPS = 4


class DigitsState(NamedTuple):
    time: Array  # [] from 0
    digits: Array  # [A]
    images: Array | None = None  # [A] their numbers, in the MNIST games
    colours: Array | None = None  # [A] in the colour-digit game


class Digits:
    """After four steps of talk each names the other's digit. A right answer pays both 0.5.

    The return is therefore the share of right answers.
    """

    family, version = "digits", 1
    n_agents = 2
    max_steps = TALKING_STEPS + 1
    cooperative = True
    oracle_return = 1.0
    has_fixed_observations = True

    def __init__(self, n_agents: int = n_agents, max_steps: int = max_steps) -> None:
        """Its sizes are fixed, but may be stated."""
        for name, size in (("n_agents", n_agents), ("max_steps", max_steps)):
            if size != getattr(self, name):
                raise InputError(f"digits has {name} {getattr(self, name)}, not {size}.")
        self.observation_space: Box = Box(0.0, 1.0, shape=(N_DIGITS,))
        self.action_space: Discrete = Discrete(N_DIGITS)

    def reset(self, key: Array) -> tuple[DigitsState, TimeStep]:
        state = self._deal(key)
        return state, self._observe(state, jnp.zeros(self.n_agents))

    def step(self, state: DigitsState, action: Array, key: Array) -> tuple[DigitsState, TimeStep]:
        """`action` is [A]. It counts on the last step only."""
        pay = jnp.where(self._is_last(state.time), self._pay(state, jnp.asarray(action)), 0.0)
        reward = jnp.full(self.n_agents, pay, jnp.float32)
        state, reward = freeze_finished(
            state.time == self.max_steps, state, state._replace(time=state.time + 1), reward
        )
        return state, self._observe(state, reward)

    def hears(self, state: DigitsState) -> Array:
        """[A, A]: each hears the other, once something has been said."""
        return ~jnp.eye(self.n_agents, dtype=bool) & (state.time > 0)

    def topics(self, state: DigitsState) -> dict[str, Array]:
        return {"digit": state.digits}

    def describe_turn(self, time: int, obs: Array, action: int) -> Caption:
        is_last = time == self.max_steps - 1
        sees = f"sees {obs.argmax()}" if obs.ndim == 1 else ""  # a replay draws an image itself
        return Caption(sees, f"answers {action}" * is_last, is_last)

    def _is_last(self, time: Array) -> Array:
        return time == self.max_steps - 1

    def _deal(self, key: Array) -> DigitsState:
        digits = jax.random.randint(key, (self.n_agents,), 0, N_DIGITS, jnp.int32)
        return DigitsState(jnp.int32(0), digits)

    def _pay(self, state: DigitsState, action: Array) -> Array:
        """The team's reward for its answers, []."""
        return jnp.mean(action == state.digits[::-1], dtype=jnp.float32)

    def _see(self, state: DigitsState) -> Array:
        """[A, ...]."""
        return jax.nn.one_hot(state.digits, N_DIGITS, dtype=jnp.float32)

    def _legal(self, state: DigitsState) -> Array:
        """[actions]. While they talk, action 0 stands for waiting."""
        return (jnp.arange(N_DIGITS) == 0) | self._is_last(state.time)

    def _observe(self, state: DigitsState, reward: Array) -> TimeStep:
        known = [jax.nn.one_hot(state.digits, N_DIGITS).ravel()]
        known += [] if state.colours is None else [state.colours]
        elapsed = state.time[None] / self.max_steps
        return TimeStep(
            obs=self._see(state),
            global_state=jnp.concatenate([*known, elapsed], dtype=jnp.float32),
            action_mask=jnp.tile(self._legal(state), (self.n_agents, 1)),
            alive=jnp.ones(self.n_agents, bool),
            reward=reward,
            terminated=state.time == self.max_steps,
            truncated=jnp.bool_(False),
        )
