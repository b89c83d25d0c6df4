"""The switch riddle of Foerster et al. 2016 (arXiv 1605.06676).

Each day one prisoner, drawn uniformly, enters a room, and may Tell the warden that all have been
there. The switch itself is the learner's message; the game only says who can read it.
"""

import math
from functools import cached_property
from typing import NamedTuple

import jax
import jax.numpy as jnp
from gymnasium.spaces import Box, Discrete
from jax import Array

from jaxmarl_envs.core import Caption, TimeStep, freeze_finished
from jaxmarl_envs.errors import MAX_STEPS, read_size

NONE, TELL = 0, 1
_NOBODY = -1


def usual_days(n_agents: int) -> int:
    """The paper's deadline."""
    return 4 * n_agents - 6


class SwitchState(NamedTuple):
    day: Array  # [] from 0
    occupant: Array  # []
    previous_occupant: Array  # [] _NOBODY on the first day
    visited: Array  # [A] bool, today included
    finished: Array  # [] bool


class SwitchRiddle:
    """Tell pays everyone +1 if all have visited and -1 if not. Running out of days pays 0."""

    family, version = "switch", 1
    cooperative = True
    has_one_listener = True
    step_name = "day"

    def __init__(self, n_agents: int = 3, max_steps: int | None = None) -> None:
        self.n_agents = read_size("n_agents", n_agents, minimum=2)
        if max_steps is None:
            max_steps = usual_days(self.n_agents)
        # With fewer days than prisoners nothing can be won, and no return can be normalised.
        self.max_steps = read_size("max_steps", max_steps, self.n_agents, MAX_STEPS)
        self.observation_space = Box(0.0, 1.0, shape=(1,))
        self.action_space: Discrete = Discrete(2)

    @cached_property
    def oracle_return(self) -> float:
        """The chance that all visit in time, by inclusion and exclusion in exact integers."""
        n, days = self.n_agents, self.max_steps
        complete = sum((-1) ** k * math.comb(n, k) * (n - k) ** days for k in range(n))
        return complete / n**days

    def reset(self, key: Array) -> tuple[SwitchState, TimeStep]:
        occupant = self._draw_occupant(key)
        state = SwitchState(
            day=jnp.int32(0),
            occupant=occupant,
            previous_occupant=jnp.int32(_NOBODY),
            visited=self._is(occupant),
            finished=jnp.bool_(False),
        )
        return state, self._observe(state, jnp.zeros(self.n_agents))

    def step(self, state: SwitchState, action: Array, key: Array) -> tuple[SwitchState, TimeStep]:
        """`action` is [A]. Only the occupant's counts."""
        told = jnp.any(self._is(state.occupant) & (jnp.asarray(action) == TELL))
        verdict = jnp.where(state.visited.all(), 1.0, -1.0)
        reward = jnp.full(self.n_agents, jnp.where(told, verdict, 0.0), jnp.float32)
        occupant = self._draw_occupant(key)
        tomorrow = SwitchState(
            day=state.day + 1,
            occupant=occupant,
            previous_occupant=state.occupant,
            visited=state.visited | self._is(occupant),
            finished=told | (state.day + 1 == self.max_steps),
        )
        state, reward = freeze_finished(state.finished, state, tomorrow, reward)
        return state, self._observe(state, reward)

    def hears(self, state: SwitchState) -> Array:
        """[A, A]: today's occupant reads yesterday's, even when they are the same prisoner."""
        return self._is(state.occupant)[:, None] & self._is(state.previous_occupant)

    def oracle_action(self, state: SwitchState) -> Array:
        return jnp.where(self._is(state.occupant) & state.visited.all(), TELL, NONE)

    def topics(self, state: SwitchState) -> dict[str, Array]:
        return {"visitors so far": jnp.full(self.n_agents, state.visited.sum())}

    def describe_turn(self, time: int, obs: Array, action: int) -> Caption:
        if not obs[0]:
            return Caption()
        return Caption("in the room", "Tell" if action == TELL else "None", action == TELL)

    def _draw_occupant(self, key: Array) -> Array:
        return jax.random.randint(key, (), 0, self.n_agents, jnp.int32)

    def _is(self, agent: Array) -> Array:
        return jnp.arange(self.n_agents) == agent

    def _observe(self, state: SwitchState, reward: Array) -> TimeStep:
        inside = self._is(state.occupant)
        everyone = jnp.ones(self.n_agents, bool)
        elapsed = state.day[None] / self.max_steps
        return TimeStep(
            obs=inside[:, None].astype(jnp.float32),
            global_state=jnp.concatenate([inside, state.visited, elapsed], dtype=jnp.float32),
            action_mask=jnp.stack([everyone, inside], axis=-1),
            alive=everyone,
            reward=reward,
            # The deadline is a rule of the riddle, with a known reward, so it is no truncation.
            terminated=state.finished,
            truncated=jnp.bool_(False),
        )
