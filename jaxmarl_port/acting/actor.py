"""What a method provides, and what it is given. Axes are T time, B environments and A agents."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from jax import Array

from jaxmarl_envs.core import Env, OptionalMembers
from jaxmarl_port.core.learner import Metrics
from jaxmarl_port.networks.channels import Sent


class Observation(NamedTuple):
    obs: Any  # [B, A, ...], or a dict of such
    global_state: Any  # [B, ...]. None for an actor, and unless the config `reads_global_state`
    action_mask: Array  # [B, A, actions] bool
    alive: Array  # [B, A] bool
    # [B, A, A] bool, by listener and then speaker. None unless the game says and the actor obeys.
    hears: Array | None = None
    # [B, A] bool, in a run with a pool: the seats that other weights play. None of them is alive.
    frozen: Array | None = None
    heard: tuple[Sent, ...] = ()  # those seats' messages so far in this step, for a `voice`
    played: Sent | None = None  # partners' actions in this step, for one that `follows_partners`


class Voice(NamedTuple):
    method: str
    form: str  # what it sends, in words. Two actors can hear each other if these are the same
    n_messages: int  # in a step


class Transition(NamedTuple):
    """A rollout's steps. An episode that ends is followed at once by the next."""

    observation: Observation  # [T, B, ...]
    carry: Any  # [T, B, ...] the actor's, before the step
    action: Array  # [T, B, A, ...] as the environment took it
    extras: Any  # [T, B, ...] what else the actor returned
    reward: Array  # [T, B, A]
    next_observation: Observation  # [T, B, ...] after the step, and before any reset
    terminated: Array  # [T, B] the rules ended the episode, so nothing more can be earned
    done: Array  # [T, B] terminated, or cut short
    episode_return: Array  # [T, B] so far, with this step, as the mean over agents


class Actor(Protocol):
    """Acts for a whole team at once, so that its agents may attend to each other or talk.

    One that has a true attribute `obeys_hears` is told who hears whom. One with Discrete
    actions may have `probabilities(params, carry, observation)`, which gives the next carry and the
    chance of each action that `act` would sample, [B, A, actions].

    Two more attributes matter where other weights play some seats:

    - With a `voice` it has a method `say`, with the arguments of `act`. That gives its next
      message, [B, A, ...], after those in `observation.heard`.
    - With `follows_partners` it sees its partners' observations, and acts again as their actions
      become known. It has no memory, and an action may depend only on those of earlier seats.
    """

    def initial_carry(self, n_envs: int) -> Any:
        """Its memory at the start of an episode: any pytree of arrays [B, ...], or ()."""

    def act(
        self, params: Any, carry: Any, observation: Observation, keys: Array, *, greedy: bool
    ) -> tuple[Any, Array, Any]:
        """The next carry, legal actions [B, A, ...], and any extras, each [B, ...], for `learn`.

        An environment's results must depend only on its own rows, and on its own of `keys`, [B].
        """


def obeys_hears(actor: Actor) -> bool:
    return getattr(actor, "obeys_hears", False)


def voice_of(actor: Actor) -> Voice | None:
    return getattr(actor, "voice", None)


def follows_partners(actor: Actor) -> bool:
    return getattr(actor, "follows_partners", False)


def probabilities_of(actor: Actor) -> Callable[..., tuple[Any, Array]] | None:
    return getattr(actor, "probabilities", None)


def hears_for(actor: Actor, env: Env) -> Callable[[Any], Array] | None:
    """The game's `hears`, if it has one and `actor` obeys it."""
    return OptionalMembers.of(env).hears if obeys_hears(actor) else None


class Algorithm(ABC):
    """Pure functions over a NamedTuple with a field `params`, which is all that the actor gets.

    Where devices share a seed, the field `games` and those that the state lists in a class
    attribute `divided` hold arrays [B, ...], of which each device has its part. `games` belongs to
    the episodes in flight, so a resume on the host starts it afresh.
    """

    actor: Actor

    @abstractmethod
    def init(self, key: Array) -> Any: ...

    @abstractmethod
    def learn(self, state: Any, batch: Transition, key: Array) -> tuple[Any, Metrics]:
        """The next state, and scalar metrics with `loss` among them. Rollouts come in order."""

    def learn_lagged(
        self, state: Any, behaviour_params: Any, batch: Transition, key: Array
    ) -> tuple[Any, Metrics]:
        """Under `--schedule overlap`, where the weights of one update before played `batch`."""
        return self.learn(state, batch, key)
