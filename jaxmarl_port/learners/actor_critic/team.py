"""The networks of all agents: one set of weights, or a set each along a leading axis."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from gymnasium.spaces import Box, MultiDiscrete
from jax import Array

from jaxmarl_envs import InputError
from jaxmarl_envs.spaces import array_dtype
from jaxmarl_port.acting.actor import Observation
from jaxmarl_port.acting.rollout import observe
from jaxmarl_port.learners.actor_critic.options import ActorCriticOptions
from jaxmarl_port.learners.actor_critic.standardization import (
    MOMENTS,
    blank_moments,
    can_standardize,
    standardize,
)
from jaxmarl_port.learners.builders import make_encoding, make_style
from jaxmarl_port.networks.actor_critic import (
    ActorCritic,
    Architecture,
    Inputs,
    Memory,
    Outputs,
    critic_space,
    is_of_critic,
)
from jaxmarl_port.networks.blocks import Cell
from jaxmarl_port.networks.critics import Values
from jaxmarl_port.networks.distributions import pick, sample_each, to_game
from jaxmarl_port.networks.recurrence import Hidden, initial_state
from jaxmarl_port.networks.turns import MoverActorCritic
from jaxmarl_port.tasks.task import EnvSpec
from jaxmarl_port.xla.trees import add_axis, drop_axis, take

Weights = dict[str, Any]


class Sample(NamedTuple):
    """The actor's extras."""

    action: Array  # [B, A, C] in the distribution's form
    log_prob: Array  # [B, A]
    component_log_probs: Array | None = None  # [B, A, C], with --component-ratios
    values: Any = None  # of a whole rollout, if the weights that played have judged it
    step_values: dict[str, Values] | None = None  # [B, A] by head, if acting gave them for free


class Team:
    """The `Actor`, which also runs the critic."""

    def __init__(self, config: ActorCriticOptions, spec: EnvSpec, cell: Cell | None = None) -> None:
        self.config, self.spec = config, spec
        state_space = spec.state_space if config.reads_global_state else None
        agent_state = config.critic == "agent"
        of_critic = critic_space(spec.observation_space, state_space, agent_state)
        self.architecture = Architecture(
            observation_space=spec.observation_space,
            state_space=state_space,
            agent_state=agent_state,
            action_space=spec.action_space,
            style=make_style(config, cell),
            encoding=make_encoding(config, spec, None if state_space is None else of_critic),
            agent_id=config.agent_id,
            shared_trunk=config.shared_trunk,
            head_layers=config.head_layers,
            influence_layers=config.influence_layers,
            critic_head=config.critic_head,
            actor_value=config.actor_value_weight > 0,
            gain=config.gain,
            max_std=config.max_std,
            value_gain=config.value_gain,
            death_masking=config.death_masking,
        )
        self.network = self.make_network()
        # A waiting agent is then in no loss, and has no memory that must see the others' moves.
        self.skips_waiting = (
            spec.takes_turns
            and spec.n_agents > 1
            and type(self.network) is ActorCritic
            and config.share_params
            and config.mask_dead == "all"
            and not (config.gru_layers or config.extra_loss)
        )
        if config.component_ratios and not isinstance(spec.action_space, MultiDiscrete):
            raise InputError("--component-ratios needs MultiDiscrete actions. Leave it out.")
        if config.max_std is not None and not isinstance(spec.action_space, Box):
            raise InputError("--max-std needs continuous actions. Leave it out.")
        if config.standardize_inputs and not can_standardize(self.architecture):
            raise InputError(
                "--standardize-inputs needs a vector or an image, and the networks read neither. "
                "Leave it out."
            )

    def make_network(self) -> Any:
        return ActorCritic(self.architecture)

    def init(self, key: Array) -> Weights:
        def init_one(key: Array) -> Weights:
            params = dict(self.network.init(key, *self.example())["params"])
            if self.config.standardize_inputs:
                params[MOMENTS] = blank_moments(self.architecture)
            return params

        params = self.each(init_one)(self.keys_by_set(key))
        return {
            name: take(weights, 0) if self.is_shared_by_all(name) else weights
            for name, weights in params.items()
        }

    def initial_carry(self, n_envs: int) -> Hidden:
        return self.blank_memory(n_envs).actor

    def act(
        self, params: Weights, carry: Hidden, observation: Observation, keys: Array, *, greedy: bool
    ) -> tuple[Hidden, Array, Sample]:
        policy, carry, values = self._step(params, carry, observation)
        action = policy.mode() if greedy else sample_each(policy, keys)
        played = to_game(self.spec.action_space, action)
        by_component = pick(policy.log_probs, action) if self.config.component_ratios else None
        return carry, played, Sample(action, policy.log_prob(action), by_component, None, values)

    def probabilities(
        self, params: Weights, carry: Hidden, observation: Observation
    ) -> tuple[Hidden, Array]:
        policy, carry, _ = self._step(params, carry, observation)
        return carry, jnp.exp(policy.log_probs[:, :, 0])

    def _step(self, params: Weights, carry: Hidden, seen: Observation) -> tuple[Any, Hidden, Any]:
        """One step's policy, [B, A, ...], the next carry, and any `step_values`."""
        config, done = self.config, jnp.zeros((1, len(seen.alive)), bool)
        now = as_inputs(add_axis(seen)), add_axis(Memory(carry, ())), done
        is_free = self.architecture.has_one_pass and config.critic_head == "value"
        if self.skips_waiting and is_free and config.schedule == "sync":
            outputs = self.unroll(params, *now, jnp.zeros((1, *seen.alive.shape, 1)))
            return drop_axis((outputs.policy, (), outputs.values))
        policy, carry = drop_axis(self.apply("act", params, *now, for_movers=self.skips_waiting))
        return policy, carry, None

    def unroll(
        self, params: Weights, inputs: Inputs, memory: Memory, done: Array, action: Array
    ) -> Outputs:
        """Actor and critic over sequences, [T, B, ...]. What is not used is not computed."""
        arguments = inputs, memory, done, action
        return self.apply("__call__", params, *arguments, for_movers=self.skips_waiting)

    def blank_memory(self, n_envs: int) -> Memory:
        """What the network's cell starts an episode from: [B, A, ...], with no time axis."""
        config, n_agents, style = self.config, self.spec.n_agents, self.architecture.style

        def blank(rows: int) -> Hidden:
            return tuple(initial_state(style, (n_envs, rows)) for _ in range(config.gru_layers))

        # All agents would give a shared central critic the same input, so it runs once a game.
        is_shared = config.share_params or config.has_one_critic
        critics = 1 if is_shared and config.critic == "central" else n_agents
        return Memory(blank(n_agents), () if self.architecture.has_one_pass else blank(critics))

    def example(self) -> tuple[Inputs, Memory, Array, Array]:
        """Blank arguments of `unroll` for one set of weights, with T and B of 1."""
        step = add_axis(add_axis(optax.tree.zeros_like(self.spec.step)))
        inputs = as_inputs(observe(step, self.config.reads_global_state))
        space = self.spec.action_space
        action = jnp.zeros((1, 1, self.spec.n_agents, *(space.shape or (1,))), array_dtype(space))
        by_agent = inputs, add_axis(self.blank_memory(1)), action
        if not self.config.share_params:
            by_agent = jax.tree.map(lambda x: x[:, :, :1], by_agent)
        return *by_agent[:2], jnp.zeros((1, 1), bool), by_agent[2]

    def is_shared_by_all(self, name: str) -> bool:
        """Among sets of weights: whether those of this name have no leading axis."""
        return self.config.has_one_critic and is_of_critic(name)

    def set_axes(self, params: Weights) -> dict[str, int | None]:
        return {name: None if self.is_shared_by_all(name) else 0 for name in params}

    def keys_by_set(self, key: Array) -> Array:
        return key if self.config.share_params else jax.random.split(key, self.spec.n_agents)

    def each(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function` of one set of weights, and of what belongs to it, as a function of all."""
        return function if self.config.share_params else jax.vmap(function)

    def by_agent(self, function: Callable[..., Any], params: Weights, *arguments: Any) -> Any:
        """`function(params, *arguments)`, [T, B, A, ...], with each agent's own set of weights."""
        if self.config.share_params:
            return function(params, *arguments)
        n_sets = len(jax.tree.leaves(params["policy"])[0])
        is_own = jax.tree.map(lambda x: x.shape[2:3] == (n_sets,), arguments)

        def of_agent(params: Weights, own: Any) -> Any:
            own = jax.tree.map(lambda x, mapped: add_axis(x, 2) if mapped else x, own, is_own)
            return drop_axis(function(params, *own), 2)

        axes = jax.tree.map(lambda mapped: 2 if mapped else None, is_own)
        return jax.vmap(of_agent, (self.set_axes(params), axes), 2)(params, arguments)

    def apply(self, method: str, params: Weights, *arguments: Any, for_movers: bool = False) -> Any:
        network = MoverActorCritic(self.architecture) if for_movers else self.network

        def of_set(params: Weights, inputs: Inputs, *rest: Any) -> Any:
            if self.config.standardize_inputs:
                inputs = standardize(self.architecture, params[MOMENTS], inputs)
            return network.apply({"params": params}, inputs, *rest, method=method)

        return self.by_agent(of_set, params, *arguments)


def as_inputs(observation: Observation) -> Inputs:
    """[T, B, ...]"""
    state = add_axis(observation.global_state, 2)
    talk = observation.hears, observation.heard
    return Inputs(observation.obs, state, observation.action_mask, observation.alive, *talk)
