"""The interface of one game. Axes are T time, B games and A agents, in that order."""

from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

import jax
import jax.numpy as jnp
from gymnasium.spaces import Space
from jax import Array

State = TypeVar("State")


class TimeStep(NamedTuple):
    """What a game shows after a reset or a step."""

    obs: Array  # [A, ...] what each agent sees
    global_state: Array  # [...] what a centralised critic may see
    action_mask: Array  # [A, actions] bool, never empty for an agent
    alive: Array  # [A] bool, false for padding and for agents that have left the game
    reward: Array  # [A] float32
    terminated: Array  # [] bool: the rules ended the game, so nothing more can be earned
    truncated: Array  # [] bool: the game was cut short, so its value still counts

    @property
    def done(self) -> Array:
        """Whether the game has ended either way, []."""
        return self.terminated | self.truncated


class Env(Protocol):
    """One game as pure functions, with no batch axis. Its state is any pytree of arrays.

    A finished game freezes and pays zero, so a scan of fixed length is safe.
    """

    @property
    def n_agents(self) -> int: ...

    @property
    def max_steps(self) -> int:
        """Every episode is done after this many steps."""

    @property
    def observation_space(self) -> Space:
        """Of one agent."""

    @property
    def action_space(self) -> Space:
        """Of one agent."""

    def reset(self, key: Array) -> tuple[Any, TimeStep]: ...

    def step(self, state: Any, action: Array, key: Array) -> tuple[Any, TimeStep]:
        """Applies every agent's action, [A, ...]."""


@runtime_checkable
class CommunicationEnv(Env, Protocol):
    """A game with a channel. The messages belong to the learner, as gradients flow through them."""

    @property
    def oracle_return(self) -> float:
        """The expected return of agents that see the whole state."""

    def hears(self, state: Any) -> Array:
        """[listener, speaker] bool: who now receives what was sent on the step before."""


def freeze_finished(
    finished: Array, state: State, next_state: State, reward: Array
) -> tuple[State, Array]:
    """The step's next state and reward [A], or `state` and zeros if it had already `finished`."""
    kept = jax.tree.map(lambda old, new: jnp.where(finished, old, new), state, next_state)
    return kept, jnp.where(finished, 0.0, reward)
