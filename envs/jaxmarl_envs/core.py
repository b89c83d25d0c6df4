"""The interface of one game. Axes are T time, B games and A agents, in that order.

All agents share one action space and one observation space, which are Gymnasium's.
docs/own-game.md has their forms, and those of actions, masks and observations.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

import jax
import jax.numpy as jnp
from gymnasium.spaces import Space
from jax import Array

from jaxmarl_envs.scales import OF_EVERY_GAME, Scales, read_scales

State = TypeVar("State")
Observation = Any  # an Array, or a dict of Arrays


class TimeStep(NamedTuple):
    """What a game shows after a reset or a step."""

    obs: Observation  # [A, ...] what each agent sees
    global_state: Observation  # [...] what a centralised critic may see
    action_mask: Array  # [A, actions] bool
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

    A finished game freezes and pays zero, so a scan of fixed length is safe. It may also have any
    of `OptionalMembers`.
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


class OptionalMembers(NamedTuple):
    """What a game may have, with what stands in if it does not. `of` reads a `HostGame` too."""

    family: str | None = None  # whose presets suit it
    scenario: str | None = None  # which of the family's games it is
    version: int | str | None = None  # changes when its rules do. None counts as 1
    render: Callable[[Any], Any] | None = None  # from a state to uint8 RGB [H, W, 3], outside jit
    frame_seconds: float = 0.1  # between the frames of a replay
    return_convention: str | None = None  # says what the mean of the agents' returns measures
    channels_first: bool = False  # whether images are [C, H, W]
    score_names: tuple[str, ...] = ()  # what evaluations report besides the return
    scores: Callable[[Any], dict[str, Array]] | None = None  # each of those, [], from a last state
    score_scales: Scales | None = None  # their ranges, and which way is better
    step_metrics: Callable[[Any], dict[str, Array]] | None = None  # each [], from a step's state
    cooperative: bool = False  # whether the agents are one team, even if they are paid unequally
    sides: Sequence[int] | None = None  # a number for each agent. Those with one are partners
    takes_turns: bool = False  # whether an agent that is not alive is only waiting
    winner: Callable[[Any], Array] | None = None  # [] from a last state: a side, or -1 for a draw
    last_shaping: Callable[[Any], Array] | None = None  # [A] of the step that led to a state
    for_evaluation: Callable[[], "Env"] | None = None  # the game on data that training never sees
    draw_symmetry: Callable[[Array], "Symmetry"] | None = None  # from a key, each equally often
    # For learning to communicate. A `CommunicationEnv` has the first two.
    hears: Callable[[Any], Array] | None = None
    oracle_return: float | None = None
    oracle_action: Callable[[Any], Array] | None = None  # [A] the oracle's, in a state
    topics: Callable[[Any], dict[str, Array]] | None = None  # [A] integers that agents may speak of
    has_one_listener: bool = False  # promises that `hears` has one true row at most
    has_fixed_observations: bool = False  # promises that each agent sees the same all episode
    step_name: str = "step"  # in a replay
    describe_turn: Callable[[int, Any, int], "Caption"] | None = None  # from time, obs and action

    @classmethod
    def of(cls, env: Any) -> "OptionalMembers":
        return cls(**{name: getattr(env, name) for name in cls._fields if hasattr(env, name)})

    def checked_scales(self) -> Scales:
        return read_scales(self.score_scales, (*self.score_names, *OF_EVERY_GAME))


class Symmetry(NamedTuple):
    """New names for what one agent sees and does, under which the rules read the same."""

    obs: Observation  # integers in an observation's shape: the flat index of the entry shown there
    actions: Array  # [actions] the game's action for each that the agent may choose


class Caption(NamedTuple):
    """One agent's step in words, for a replay."""

    sees: str = ""
    does: str = ""
    is_decisive: bool = False


@runtime_checkable
class CommunicationEnv(Env, Protocol):
    """A game with a channel. The messages belong to the learner, as gradients flow through them."""

    @property
    def oracle_return(self) -> float:
        """The expected return of agents that see the whole state."""

    def hears(self, state: Any) -> Array:
        """[listener, speaker] bool: who now receives what was sent on the step before."""


def episode_seed(key: Array) -> Array:
    """[] uint32. A game that draws all its chance from this plays alike in JAX and on the host."""
    return jax.random.bits(key, dtype=jnp.uint32)


def freeze_finished(
    finished: Array, state: State, next_state: State, reward: Array
) -> tuple[State, Array]:
    """The step's next state and reward [A], or `state` and zeros if it had already `finished`."""
    kept = jax.tree.map(lambda old, new: jnp.where(finished, old, new), state, next_state)
    return kept, jnp.where(finished, 0.0, reward)
