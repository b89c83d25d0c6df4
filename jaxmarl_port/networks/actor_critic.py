"""An actor and a critic, composed from an encoder, a recurrence and a head each."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Dict, Space
from jax import Array

from jaxmarl_port.networks.blocks import Blocks, Style
from jaxmarl_port.networks.channels import Sent
from jaxmarl_port.networks.critics import BoxValues, ChoiceValues, StateValues, Values
from jaxmarl_port.networks.distributions import Distribution, Gated, PolicyHead
from jaxmarl_port.networks.encoders import Encoder, Encoding, flatten, form_of, parts_of
from jaxmarl_port.networks.recurrence import Hidden, Recurrence, unroll_trunk
from jaxmarl_port.xla.trees import replace_axes


@dataclass(frozen=True)
class Architecture:
    observation_space: Space
    state_space: Space | None  # None for a critic that reads the agent's own observation
    agent_state: bool  # whether the critic reads the agent's observation beside the state
    action_space: Space
    style: Style
    encoding: Encoding
    agent_id: bool
    shared_trunk: bool
    head_layers: int
    influence_layers: int
    critic_head: str  # value, q or dueling
    actor_value: bool
    gain: float  # of the action layer
    max_std: float | None = None  # of a Gaussian policy
    value_gain: float = 1.0  # of the critic's last layer
    death_masking: bool = False  # whether the state of an agent that is not alive is all zeros

    @property
    def has_one_pass(self) -> bool:
        """Whether the critic would only repeat the actor's trunk, and so has no memory."""
        return self.shared_trunk and self.state_space is None


class Inputs(NamedTuple):
    obs: Any  # [T, B, A, ...]
    global_state: Any  # [T, B, 1, ...], or None where no critic reads it
    action_mask: Array  # [T, B, A, actions]
    alive: Array  # [T, B, A] bool
    hears: Array | None = None  # [T, B, A, A] bool by listener and speaker, or None if all hear all
    heard: tuple[Sent, ...] = ()  # [T, B, A, ...] frozen players' messages, in a step's order


class Memory(NamedTuple):
    """Before a sequence, with a time axis of 1, or after each of its steps."""

    actor: Hidden  # [T, B, A, ...]
    critic: Hidden  # [T, B, A, ...], with an A of 1 if it reads only the global state


class Outputs(NamedTuple):
    policy: Distribution | Gated  # [T, B, A, ...]
    values: dict[str, Values]  # [T, B, A, ...] by the name of the head, in its normalised units
    memory: Memory
    features: Array  # [T, B, A, features] from which the actor's last layer reads the policy


class ActorCritic(nn.Module):
    """The weights of the critic alone have names that start with `critic`."""

    architecture: Architecture

    def setup(self) -> None:
        plan, style = self.architecture, self.architecture.style
        self.encoder = Encoder(plan.observation_space, plan.encoding, style)
        self.common = Blocks(style, 1 if plan.shared_trunk else 0)
        self.recurrence = Recurrence(style)
        self.influence = Blocks(style, plan.influence_layers)
        self.blocks = Blocks(style, plan.head_layers)
        self.policy = PolicyHead(plan.action_space, style.kernel_init(plan.gain), plan.max_std)
        self.actor_value = StateValues(style)

        space = critic_space(plan.observation_space, plan.state_space, plan.agent_state)
        # The global state has no row that is one's own.
        has_own_row = plan.encoding.append_self and (plan.state_space is None or plan.agent_state)
        encoding = dataclasses.replace(plan.encoding, append_self=has_own_row)
        self.critic_encoder = Encoder(space, encoding, style)
        self.critic_recurrence = Recurrence(style)
        self.critic_blocks = Blocks(style, plan.head_layers)
        self.critic_value = _critic_head(plan)

    def act(self, inputs: Inputs, memory: Memory, done: Array) -> tuple[Distribution, Hidden]:
        """The actor alone: its policy and its states after each step. `done` is [T, B]."""
        states, x = self._trunk(self.encoder, self.recurrence, inputs.obs, memory.actor, done)
        return self._policy(inputs, x)[0], states

    def __call__(self, inputs: Inputs, memory: Memory, done: Array, action: Array) -> Outputs:
        """`action`, [T, B, A, C], matters to a Q-head's `of_action` only."""
        states, x = self._trunk(self.encoder, self.recurrence, inputs.obs, memory.actor, done)
        return self._with_critic(inputs, memory, done, action, states, x)

    def _with_critic(
        self, inputs: Inputs, memory: Memory, done: Array, action: Array, states: Hidden, x: Array
    ) -> Outputs:
        """From the states and the features of the actor's trunk."""
        plan = self.architecture
        policy, actor_features = self._policy(inputs, x)

        critic_states: Hidden = ()
        if not plan.has_one_pass:
            recurrence = self.recurrence if plan.shared_trunk else self.critic_recurrence
            critic_states, x = self._trunk(
                self.critic_encoder, recurrence, critic_view(plan, inputs), memory.critic, done
            )
        x = self.critic_blocks(x)
        values = {"critic_value": head_values(self.critic_value, x, policy, action)}
        if plan.actor_value:
            values["actor_value"] = head_values(self.actor_value, actor_features, policy, action)
        features = replace_axes(actor_features, 1, action.shape[:3])
        return Outputs(policy, values, Memory(states, critic_states), features)

    def _trunk(
        self, encoder: Encoder, recurrence: Recurrence, view: Any, hidden: Hidden, done: Array
    ) -> tuple[Hidden, Array]:
        def encode(rows: Any, identity: Array | None) -> Array:
            return self.common(encoder(rows, identity))

        return unroll_trunk(encode, recurrence, view, hidden, done, self.architecture.agent_id)

    def _policy(self, inputs: Inputs, x: Array) -> tuple[Distribution, Array]:
        obs, mask = replace_axes((inputs.obs, inputs.action_mask), 3, (-1,))
        if self.architecture.influence_layers:
            raw = flatten(self.architecture.observation_space, obs)
            x = jnp.concatenate([x, self.influence(raw)], axis=-1)
        x = self.blocks(x)
        policy = self.policy(x, mask, self.architecture.encoding.hints_by_card(obs))
        return replace_axes(policy, 1, inputs.action_mask.shape[:3]), x


def is_of_critic(name: str) -> bool:
    """Whether the weights of this name, in an `ActorCritic`, are the critic's alone."""
    return name.startswith("critic")


def critic_space(observation: Space, state: Space | None, agent_state: bool) -> Space:
    """An agent's state is its observation and the global state: one vector, or else a Dict."""
    if state is None or not agent_state:
        return observation if state is None else state
    parts = _named_parts(parts_of(observation), parts_of(state))
    if all(form_of(part) == "vector" for part in parts.values()):
        return Box(-np.inf, np.inf, (sum(math.prod(part.shape) for part in parts.values()),))
    return Dict(parts)


def critic_view(plan: Architecture, inputs: Inputs) -> Any:
    if plan.state_space is None or not plan.agent_state:
        return inputs.obs if plan.state_space is None else inputs.global_state
    axes = inputs.action_mask.shape[:3]
    state = jax.tree.map(lambda x: jnp.repeat(x, axes[2], axis=2), inputs.global_state)
    parts = _named_parts(*(x if isinstance(x, dict) else {"": x} for x in (inputs.obs, state)))
    if plan.death_masking:
        parts = {name: _zero_for_the_dead(part, inputs.alive) for name, part in parts.items()}
    if isinstance(critic_space(plan.observation_space, plan.state_space, True), Dict):
        return parts
    return jnp.concatenate([parts[name].reshape(*axes, -1) for name in sorted(parts)], axis=-1)


def _zero_for_the_dead(part: Array, alive: Array) -> Array:
    return jnp.where(jnp.expand_dims(alive, range(3, part.ndim)), part, jnp.zeros_like(part))


def _named_parts(own: dict[str, Any], state: dict[str, Any]) -> dict[str, Any]:
    sides = {"own": own, "state": state}
    return {f"{side}_{k}".rstrip("_"): x for side in sides for k, x in sides[side].items()}


def _critic_head(plan: Architecture) -> nn.Module:
    dueling = plan.critic_head == "dueling"
    if plan.critic_head == "value":
        return StateValues(plan.style, plan.value_gain)
    if isinstance(plan.action_space, Box):
        return BoxValues(plan.style, dueling, plan.action_space, plan.value_gain)
    return ChoiceValues(plan.style, dueling, plan.value_gain)


def head_values(head: nn.Module, rows: Array, policy: Distribution, action: Array) -> Values:
    """Each of `rows` serves one agent, or all the agents of a game."""
    by_row = replace_axes((policy, action), 3, (len(rows), -1))
    return replace_axes(head(rows, *by_row), 2, action.shape[:3])
