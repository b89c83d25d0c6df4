"""The Multi-Agent Transformer. Its sequence is the agents of one step, and N counts steps.

Where a game says who hears whom, `audible`, [N, rows, A] bool, has those that each row may read.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
from gymnasium.spaces import Box
from jax import Array

from jaxmarl_envs.spaces import choice_sizes
from jaxmarl_port.networks.actor_critic import Architecture, Inputs, Memory, Outputs
from jaxmarl_port.networks.blocks import Blocks, Style, layer_norm
from jaxmarl_port.networks.channels import attend, with_oneself
from jaxmarl_port.networks.critics import StateValues
from jaxmarl_port.networks.distributions import Distribution, PolicyHead
from jaxmarl_port.networks.encoders import Encoder, one_hot_agents
from jaxmarl_port.xla.trees import replace_axes

Cache = tuple[Array | None, Array | None]  # a block's keys and values, twice, each [N, A, 2 width]
_SMALL_GAIN = 0.01  # of every layer that no activation follows


class MultiAgentTransformer(nn.Module):
    architecture: Architecture
    blocks: int
    heads: int

    def setup(self) -> None:
        plan, style = self.architecture, self.architecture.style
        self.encoder = Encoder(plan.observation_space, plan.encoding, style)
        self.encoder_blocks = [EncoderBlock(style, self.heads) for _ in range(self.blocks)]
        self.critic_blocks = Blocks(style, 1)
        self.critic_value = StateValues(style, _SMALL_GAIN)
        self.action_embedding = Blocks(style, 1, use_bias=False)
        self.decoder_blocks = [DecoderBlock(style, self.heads) for _ in range(self.blocks)]
        self.policy_blocks = Blocks(style, 1)
        self.policy = PolicyHead(plan.action_space, style.kernel_init(plan.gain), plan.max_std)

    def __call__(self, inputs: Inputs, memory: Memory, done: Array, action: Array) -> Outputs:
        """As `ActorCritic`. One pass gives each agent's policy after the `action`s before it."""
        axes, encoded = action.shape[:3], self.encode(inputs)
        previous = jnp.roll(replace_axes(action, 2, (-1,)), 1, axis=1)
        mask = replace_axes(inputs.action_mask, 2, (-1,))
        no_cache: list[Cache] = [(None, None)] * self.blocks
        agents, audible = jnp.arange(axes[2]), audible_in(inputs)
        policy, features, _ = self.decode(encoded, previous, mask, no_cache, agents, audible)
        rows = self.critic_blocks(jax.lax.collapse(encoded, 0, 2))
        values = self.critic_value(rows, None, jnp.zeros((len(rows), 1)))
        policy, values, features = replace_axes((policy, values, features), 2, axes)
        return Outputs(policy, {"critic_value": values}, memory, features)

    def encode(self, inputs: Inputs) -> Array:
        """[T, B, A, ...] to [N, A, width]."""
        axes, rows = inputs.action_mask.shape[:3], replace_axes(inputs.obs, 3, (-1,))
        identity = one_hot_agents(axes) if self.architecture.agent_id else None
        x = replace_axes(self.encoder(rows, identity), 1, (-1, axes[2]))
        for block in self.encoder_blocks:
            x = block(x, audible_in(inputs))
        return x

    def decode(
        self,
        encoded: Array,
        previous: Array,
        mask: Array,
        caches: list[Cache],
        agents: Array,
        audible: Array | None,
    ) -> tuple[Distribution, Array, list[Cache]]:
        """The policies and features of `agents`, [N, rows, ...], each after a `previous` action."""
        space = self.architecture.action_space
        if not isinstance(space, Box):
            choices = max(choice_sizes(space), default=2)
            previous = jax.lax.collapse(jax.nn.one_hot(previous, choices), 2, 4)
        if audible is not None:
            previous *= audible[:, jnp.arange(len(agents)), agents - 1, None]
        starts = jnp.broadcast_to((agents == 0)[:, None], (*previous.shape[:2], 1))
        y = self.action_embedding(jnp.concatenate([starts, previous * ~starts], axis=-1))
        caches = list(caches)
        for index, block in enumerate(self.decoder_blocks):
            y, caches[index] = block(y, encoded, caches[index], agents, audible)
        features = self.policy_blocks(y)
        policy = self.policy(*replace_axes((features, mask), 2, (-1,)))
        return replace_axes(policy, 1, y.shape[:2]), features, caches


def audible_in(inputs: Inputs) -> Array | None:
    return None if inputs.hears is None else jax.lax.collapse(with_oneself(inputs.hears), 0, 2)


class EncoderBlock(nn.Module):
    style: Style
    heads: int

    @nn.compact
    def __call__(self, x: Array, audible: Array | None) -> Array:
        x = layer_norm(x + AgentAttention(self.style, self.heads)(x, x, audible)[0])
        return layer_norm(x + _feed_forward(self.style, x))


class DecoderBlock(nn.Module):
    style: Style
    heads: int

    @nn.compact
    def __call__(
        self, y: Array, encoded: Array, cache: Cache, agents: Array, audible: Array | None
    ) -> tuple[Array, Cache]:
        heard, first = AgentAttention(self.style, self.heads)(y, y, audible, agents, cache[0])
        y = layer_norm(y + heard)
        heard, second = AgentAttention(self.style, self.heads)(
            encoded, y, audible, agents, cache[1]
        )
        y = layer_norm(encoded + heard)
        return layer_norm(y + _feed_forward(self.style, y)), (first, second)


class AgentAttention(nn.Module):
    style: Style
    heads: int

    @nn.compact
    def __call__(
        self,
        asking: Array,
        sources: Array,
        audible: Array | None,
        agents: Array | None = None,
        cache: Array | None = None,
    ) -> tuple[Array, Array]:
        """[N, rows, width], and all keys and values so far.

        If the rows are numbered as `agents`, none sees a later one. `cache` has the earlier ones.
        """
        offered = jnp.concatenate([_small(self.style, sources) for _ in ("key", "value")], axis=-1)
        visible = audible
        if agents is not None:
            if cache is not None:
                offered = jax.lax.dynamic_update_slice_in_dim(cache, offered, agents[0], axis=1)
            has_come = agents[:, None] >= jnp.arange(offered.shape[1])
            visible = has_come if audible is None else has_come & audible
        key, value = jnp.split(offered, 2, axis=-1)
        heard = attend(_small(self.style, asking), key, value, visible, self.heads)
        return _small(self.style, heard), offered


def _small(style: Style, x: Array) -> Array:
    return nn.Dense(style.width, kernel_init=style.kernel_init(_SMALL_GAIN))(x)


def _feed_forward(style: Style, x: Array) -> Array:
    return _small(style, style.activate(nn.Dense(style.width, kernel_init=style.kernel_init())(x)))
