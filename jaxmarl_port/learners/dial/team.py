"""All the agents' networks, stepped together."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
from gymnasium.spaces import Box, Discrete
from jax import Array

from jaxmarl_envs.core import Observation, OptionalMembers
from jaxmarl_port.core.learner import Split
from jaxmarl_port.learners.dial.channel import deliver
from jaxmarl_port.learners.dial.options import DialOptions
from jaxmarl_port.networks.blocks import Style
from jaxmarl_port.networks.cnet import CNet, CNetInput, CNetOutput, ImageEncoder
from jaxmarl_port.networks.encoders import as_floats, flatten
from jaxmarl_port.networks.recurrence import Hidden, initial_state
from jaxmarl_port.xla.trees import add_axis, drop_axis, join_leading_axes, swap_leading_axes

Weights = Any  # each leaf has a leading axis A unless the agents share them
Statistics = Any  # batch normalisation's means and variances, each [T, A, 1, features]
Images = tuple[Array | None, Statistics]  # encoded, [A, B, width], and the statistics used


class Memory(NamedTuple):
    """What the agents carry from one step to the next."""

    hidden: Hidden  # [A, B, width] for each layer, as the network has it
    action: Array  # [B, A] the previous one; -1 before the first
    message: Array  # [B, A, M] sent on the previous step


@dataclass(frozen=True)
class Team:
    config: DialOptions
    split: Split

    @property
    def n_actions(self) -> int:
        return int(cast(Discrete, self.config.game.action_space).n)

    @cached_property
    def network(self) -> CNet:
        config = self.config
        return CNet(
            width=config.width,
            n_actions=self.n_actions,
            message_size=config.message_size,
            messages_are_actions=config.algo == "rial",
            dueling=config.dueling,
            batch_norm=config.batch_norm,
            gru_init=config.gru_init,
            batch_axis=self.split.axis,
            output_norm=config.output_norm,
        )

    @cached_property
    def image_encoder(self) -> ImageEncoder:
        config, convolves = self.config, self.config.encoder == "cnn"
        sizes = config.width, convolves, config.batch_norm, config.batch_size
        return ImageEncoder(*sizes, self.split.axis)

    def init(self, key: Array) -> Weights:
        game, memory = self.config.game, self.blank_memory(1)
        shapes = self.config.task.spec.step.obs
        obs = jax.tree.map(lambda x: jnp.zeros((1, *x.shape), x.dtype), shapes)
        inputs = self._inputs(memory, obs, jnp.zeros((1, game.n_agents, game.n_agents), bool))

        def init_network(key: Array) -> Weights:
            weights = self.network.init(key, memory.hidden, inputs)["params"]
            if self.config.encoder == "linear":
                return weights
            of_images = self.image_encoder.init(jax.random.fold_in(key, 1), self._pixels(obs))
            return weights | {"images": of_images["params"]}

        if self.config.share_params:
            return init_network(key)
        return jax.vmap(init_network)(jax.random.split(key, game.n_agents))

    def blank_memory(self, n_games: int) -> Memory:
        config, agents = self.config, (n_games, self.config.game.n_agents)
        return Memory(
            hidden=(initial_state(Style(config.width), agents[::-1]),) * config.layers,
            action=jnp.full(agents, -1, jnp.int32),
            message=jnp.zeros((*agents, config.message_size)),
        )

    def hears(self, state: Any) -> Array:
        """[A, A] by listener, then speaker: as the game says, or else everyone hears the others."""
        game = self.config.game
        hears = OptionalMembers.of(game).hears
        return hears(state) if hears else ~jnp.eye(game.n_agents, dtype=bool)

    def speakers(self, next_hears: Array) -> Array:
        """Whose message reaches someone, [B, A], given the next step's `hears`, [B, A, A]."""
        heard = next_hears.any(axis=-2)
        return jnp.ones_like(heard) if self.config.channel == "broadcast" else heard

    def forward(
        self,
        weights: Weights,
        statistics: Statistics,
        memory: Memory,
        obs: Observation,
        hears: Array,
        is_first: Array | None = None,
        images: Images | None = None,
    ) -> tuple[Hidden, CNetOutput, Statistics]:
        """The next hidden states, the outputs, [B, A, ...], and the statistics that it used.

        `obs` is [B, A, ...]. `statistics` are this step's, or None in training, where each agent
        normalises by its own batch. `is_first`, [] bool, promises a blank memory. `images` is what
        `encode_fixed_images` gave.
        """
        image, of_image = images or self._encode_images(weights, statistics, obs)
        inputs = self._inputs(memory, obs, hears)._replace(image=image)
        hidden, output, used = self.apply(weights, statistics, memory.hidden, inputs, is_first)
        return hidden, output, used | of_image

    def counterfactual_logits(
        self,
        weights: Weights,
        statistics: Statistics,
        memory: Memory,
        obs: Observation,
        hears: Array,
        images: Images | None,
    ) -> Array:
        """What the listeners would say, [B, A or 1, M], had every message been inverted."""
        inputs = self._inputs(memory._replace(message=1 - memory.message), obs, hears)
        inputs = inputs._replace(image=(images or self._encode_images(weights, statistics, obs))[0])
        hidden, listens = memory.hidden, inputs.listens
        if listens is not None and not self.config.batch_norm:  # only the listener's row is needed
            hidden, inputs = jax.tree.map(
                lambda x: x.sum(0, where=jnp.expand_dims(listens, range(2, x.ndim)), keepdims=True),
                (hidden, inputs._replace(listens=None)),
            )
        return self.apply(weights, statistics, hidden, inputs)[1].message

    def encode_fixed_images(
        self, weights: Weights, statistics: Statistics, obs: Observation
    ) -> Images | None:
        """Encodes an episode's first `obs`, if the game promises that it will not change."""
        is_fixed = OptionalMembers.of(self.config.game).has_fixed_observations
        return self._encode_images(weights, statistics, obs) if is_fixed else None

    def apply(
        self,
        weights: Weights,
        statistics: Statistics,
        hidden: Hidden,
        inputs: CNetInput,
        is_first: Array | None = None,
    ) -> tuple[Hidden, CNetOutput, Statistics]:
        """As `forward`, once the messages are delivered."""
        step = partial(self.network.apply, is_first=is_first)
        hidden, output, used = self._by_agent(step, weights, hidden, inputs, statistics)
        return hidden, swap_leading_axes(output), used

    def encode(
        self,
        obs: Observation,
        action: Array,
        said: Array,
        heard: Array,
        listens: Array | None = None,
    ) -> CNetInput:
        """The network's input, from each agent's observation, its previous action, its previous
        message if that was heard, and what it hears now. Each is [B, A, ...].
        """
        config, (n_games, n_agents) = self.config, action.shape
        space = config.game.observation_space
        features = [jnp.broadcast_to(jnp.eye(n_agents), (n_games, n_agents, n_agents))]
        if config.encoder == "linear" and isinstance(space, Box):
            features.insert(0, obs.reshape(n_games, n_agents, -1))
        elif config.encoder == "linear":
            rows = flatten(space, join_leading_axes(obs))
            features.insert(0, rows.reshape(n_games, n_agents, -1))
        if config.action_input:
            features.append(jax.nn.one_hot(action + 1, self.n_actions + 1))
        if config.action_input and config.algo == "rial":
            features.append(said)
        own = jnp.concatenate(features, axis=-1, dtype=jnp.float32)
        return swap_leading_axes(CNetInput(own, heard, listens))

    def _encode_images(self, weights: Weights, statistics: Statistics, obs: Observation) -> Images:
        if self.config.encoder == "linear":
            return None, {}
        encode = self.image_encoder.apply
        return self._by_agent(encode, weights["images"], self._pixels(obs), statistics)

    def _pixels(self, obs: Observation) -> Array:
        """[A, B, ...]"""
        config = self.config
        image = as_floats(config.game.observation_space, obs).swapaxes(0, 1)
        is_turned = config.encoder == "cnn" and config.task.spec.channels_first
        return jnp.moveaxis(image, 2, -1) if is_turned else image

    def _by_agent(self, apply: Callable[..., Any], weights: Weights, *arguments: Any) -> Any:
        """A module's `apply` to `arguments`, each leaf [A, ...], with each agent's weights."""
        if self.config.share_params:
            return apply({"params": weights}, *arguments)
        alone = jax.vmap(apply)({"params": weights}, *add_axis(arguments, 1))
        return drop_axis(alone, 1)

    def _inputs(self, memory: Memory, obs: Observation, hears: Array) -> CNetInput:
        said = memory.message * self.speakers(hears)[..., None]
        listens = hears.any(axis=-1) if self._has_one_listener else None
        heard = deliver(memory.message, hears, self.config.channel)
        return self.encode(obs, memory.action, said, heard, listens)

    @property
    def _has_one_listener(self) -> bool:
        """Whether, of the agents that share a network, only one hears anything in a step."""
        config = self.config
        is_alone = OptionalMembers.of(config.game).has_one_listener and config.channel == "limited"
        return is_alone and config.share_params and config.message_size > 0
