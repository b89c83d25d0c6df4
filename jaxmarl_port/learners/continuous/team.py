"""The actors and how they explore, and the critics. Actions run from -1 to 1 until a game has them.

Axes are N rows, A agents, C components of an action, and V values: one for each side or agent.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box
from jax import Array

from jaxmarl_envs.bounds import has_range
from jaxmarl_port.acting.actor import Observation
from jaxmarl_port.learners.builders import make_encoding, make_style
from jaxmarl_port.learners.continuous.options import ContinuousOptions, DeterministicOptions
from jaxmarl_port.networks.continuous import BySeat, Feedforward
from jaxmarl_port.networks.distributions import SquashedGaussian, to_game
from jaxmarl_port.tasks.task import EnvSpec

_LOG_STD_RANGE = -20, 2


class Params(NamedTuple):
    actors: Any  # [A or 1, ...]
    critics: Any  # a list of one or two, each [V or 1, ...]
    log_alpha_gain: Any  # [A] for MASAC: the log of alpha over its first value
    warms_up: Array  # [] bool: until learning starts, actions are uniform


class Drawn(NamedTuple):
    """Both are 0 for an agent that is not alive, and an action is 0 where it is padding."""

    action: Array  # [N, A, C]
    log_prob: Array  # [N, A], which only MASAC reads


class Actors(ABC):
    """The `Actor`. Its extras are `Drawn`."""

    outputs_per_component: int

    def __init__(self, config: ContinuousOptions, spec: EnvSpec) -> None:
        self.config, self.space = config, cast(Box, spec.action_space)
        self.bounded = has_range(self.space.low, self.space.high)
        state_space = spec.state_space if config.reads_global_state else None
        self.encoding = make_encoding(config, spec, state_space)
        n_outputs = self.outputs_per_component * len(self.bounded)
        network = Feedforward(
            spec.observation_space, self.encoding, make_style(config), n_outputs, output_gain=0.01
        )
        self.networks = BySeat(network, config.share_params, config.agent_id)

    def initial_carry(self, n_envs: int) -> Any:
        return ()

    def act(
        self, params: Params, carry: Any, observation: Observation, keys: Array, *, greedy: bool
    ) -> tuple[Any, Array, Any]:
        policy = self.policy(params.actors, observation)
        if greedy:  # a game ignores a dead agent's action, so an exported model need not know them
            action = policy._replace(used=observation.action_mask).mode()
            return carry, to_game(self.space, action), ()
        noise = jax.vmap(lambda key: jax.random.normal(key, policy.mean.shape[1:]))(keys)
        drawn = jax.tree.map(
            lambda *either: jnp.where(params.warms_up, *either),
            self.at_random(policy.used, noise),
            self.explore(policy, noise),
        )
        return carry, to_game(self.space, drawn.action), drawn

    def policy(self, actors: Any, seen: Observation) -> SquashedGaussian:
        mean, log_std = self.mean_and_log_std(self.networks(actors, seen.obs))
        return SquashedGaussian(mean, log_std, self.bounded, self.used(seen))

    def used(self, seen: Observation) -> Array:
        """[N, A, C] bool"""
        return seen.action_mask & seen.alive[..., None] & (self.space.low < self.space.high)

    def at_random(self, used: Array, noise: Array) -> Drawn:
        """Uniform between the bounds, and normal without them."""
        action = jnp.where(self.bounded, jax.scipy.special.erf(noise / math.sqrt(2)), noise)
        log_density = jnp.where(self.bounded, -math.log(2), jax.scipy.stats.norm.logpdf(noise))
        return Drawn(used * action, log_density.sum(axis=-1, where=used))

    @abstractmethod
    def mean_and_log_std(self, outputs: Array) -> tuple[Array, Array]:
        """Each [N, A, C]."""

    @abstractmethod
    def explore(self, policy: SquashedGaussian, noise: Array) -> Drawn:
        """`noise`, [N, A, C], is standard normal."""


class GaussianActors(Actors):
    outputs_per_component = 2

    def mean_and_log_std(self, outputs: Array) -> tuple[Array, Array]:
        mean, log_std = jnp.split(outputs, 2, axis=-1)
        return mean, log_std.clip(*_LOG_STD_RANGE)

    def explore(self, policy: SquashedGaussian, noise: Array) -> Drawn:
        return Drawn(*policy.draw(noise))


class DeterministicActors(Actors):
    config: DeterministicOptions
    outputs_per_component = 1

    def mean_and_log_std(self, outputs: Array) -> tuple[Array, Array]:
        return outputs, jnp.full_like(outputs, _LOG_STD_RANGE[0])

    def explore(self, policy: SquashedGaussian, noise: Array) -> Drawn:
        action = self.shifted(policy, self.config.noise * noise)
        return Drawn(action, jnp.zeros(action.shape[:-1]))

    def shifted(self, policy: SquashedGaussian, shift: Array) -> Array:
        """[N, A, C], within the bounds."""
        action = policy.mode() + policy.used * shift
        return jnp.where(self.bounded, action.clip(-1, 1), action)


class Critics:
    def __init__(self, config: ContinuousOptions, spec: EnvSpec, actors: Actors) -> None:
        self.config = config
        owners = np.array(spec.sides) if config.critic == "central" else np.arange(spec.n_agents)
        self.members = np.unique(owners)[:, None] == owners  # [V, A] whose value each is
        space = spec.observation_space if config.critic == "local" else spec.state_space
        network = Feedforward(space, actors.encoding, make_style(config), 1, output_gain=0.1)
        # Without its seat, a critic that sees the same for all could not tell whose value to give.
        is_told = config.agent_id or config.critic != "local"
        self.networks = BySeat(network, config.share_params, is_told)

    def init(self, key: Array, seen: Observation, action: Array) -> list[Any]:
        keys = jax.random.split(key, 2 if self.config.twin_critics else 1)
        return [self.networks.init(key, *self._inputs(seen, action[:, None])) for key in keys]

    def values(self, critics: list[Any], seen: Observation, action: Array) -> Array:
        """[twins, N, V]. `action`, [N, V or 1, A, C], is the team's as each value is to see it."""
        inputs = self._inputs(seen, action)
        return jnp.stack([self.networks(weights, *inputs)[..., 0] for weights in critics])

    def total(self, x: Array) -> Array:
        """From [..., A] to the sum over each value's agents, [..., V]."""
        return jnp.where(self.members, x[..., None, :], 0).sum(axis=-1)

    def _inputs(self, seen: Observation, action: Array) -> tuple[Any, Array]:
        n_rows, n_values = len(action), len(self.members)
        action = jnp.broadcast_to(action, (n_rows, n_values, *action.shape[2:]))
        if self.config.critic == "local":
            return seen.obs, jnp.where(self.members[..., None], action, 0).sum(axis=2)
        states = jax.tree.map(lambda x: x[:, None].repeat(n_values, axis=1), seen.global_state)
        return states, action.reshape(n_rows, n_values, -1)
