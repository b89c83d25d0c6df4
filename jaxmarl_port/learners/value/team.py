"""Agents that share one Q-network, how they explore, and how their values add up."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from gymnasium.spaces import Box
from jax import Array

from jaxmarl_envs import InputError
from jaxmarl_envs.spaces import legal_choice
from jaxmarl_port.acting.actor import Observation
from jaxmarl_port.acting.rollout import observe
from jaxmarl_port.learners.builders import make_encoding, make_style
from jaxmarl_port.learners.value.options import ValueOptions
from jaxmarl_port.networks.distributions import legal_choices, pick, to_game
from jaxmarl_port.networks.encoders import flatten
from jaxmarl_port.networks.q_network import MixerInputs, MonotonicMixer, QNetwork
from jaxmarl_port.networks.recurrence import Hidden, initial_state
from jaxmarl_port.tasks.task import EnvSpec
from jaxmarl_port.xla.trees import add_axis, drop_axis, join_leading_axes, where_rows

Weights = dict[str, Any]  # "agent", and "mixer" if that is a network


class QParams(NamedTuple):
    weights: Weights
    epsilon: Array  # [] an agent's chance of a random action


class Choice(NamedTuple):
    """The actor's extras."""

    action: Array  # [B, A, C] as components
    best_value: Array  # [B, A] of the greedy action, whether or not it was taken


class QTeam:
    """The `Actor`. An action of several components is worth the mean of their Q-values."""

    def __init__(self, config: ValueOptions, spec: EnvSpec) -> None:
        if isinstance(spec.action_space, Box):
            raise InputError(
                f"{config.method} learns a value for each action, so it cannot play the continuous "
                f"actions of {config.env}. Use discrete actions, or a method such as masac."
            )
        self.config, self.spec = config, spec
        choices = jax.eval_shape(self.legal, spec.step.action_mask).shape[-2:]
        self.network = QNetwork(
            observation_space=spec.observation_space,
            choices=choices,
            encoding=make_encoding(config, spec),
            style=make_style(config, norm_first=True),
            agent_id=config.agent_id,
            dueling=config.dueling,
            wait_value=config.wait_value,
        )
        self.own_mixer = config.make_mixer(spec)
        if config.has_own_mixer and not isinstance(self.own_mixer, nn.Module):
            raise InputError(f"make_mixer must return a flax.linen.Module, not {self.own_mixer!r}.")
        if config.mixer == "qmix":
            sizes = config.mixer_width, config.hypernet_width, config.mixer_gain
            self.mixer = MonotonicMixer(spec.state_space, *sizes)  # type: ignore[arg-type]

    def init(self, key: Array) -> Weights:
        agent_key, mixer_key = jax.random.split(key)
        step = add_axis(add_axis(optax.tree.zeros_like(self.spec.step)))
        seen, memory = observe(step, with_global_state=True), add_axis(self.initial_carry(1))
        inputs = seen.obs, seen.alive, memory, step.done
        weights = {"agent": self.network.init(agent_key, *inputs)["params"]}
        if self.own_mixer is not None:
            weights["mixer"] = self._init_own_mixer(self.own_mixer, mixer_key, seen)
        elif self.config.mixer == "qmix":
            weights["mixer"] = self.mixer.init(mixer_key, step.reward, seen.global_state)["params"]
        return weights

    def _init_own_mixer(self, mixer: nn.Module, key: Array, seen: Observation) -> Any:
        seen = jax.tree.map(lambda x: x.repeat(5, axis=1), seen)
        q = jnp.zeros((*seen.alive.shape, *self.network.choices))
        rows = self._mixer_inputs(q, self.greedy(q, seen.action_mask), seen)
        mixed, variables = mixer.init_with_output(key, rows)
        if jnp.shape(mixed) not in ((5,), (5, 1)):
            raise InputError(
                "A mixer must return one value for each row, [N]. For 5 rows of "
                f"{self.spec.n_agents} agents it gave {list(jnp.shape(mixed))}."
            )
        return variables.get("params", {})

    def initial_carry(self, n_envs: int) -> Hidden:
        axes = n_envs, self.spec.n_agents
        return tuple(initial_state(self.network.style, axes) for _ in range(self.config.gru_layers))

    def act(
        self, params: QParams, carry: Hidden, observation: Observation, keys: Array, *, greedy: bool
    ) -> tuple[Hidden, Array, Choice]:
        arguments = add_axis((observation, carry, jnp.zeros(len(keys), bool)))
        q, carry = drop_axis(self.unroll(params.weights, *arguments))
        action = best = self.greedy(q, observation.action_mask)
        if not greedy:
            shape = self.spec.n_agents, 1 + q.shape[-2], 1
            draws = jax.vmap(lambda key: jax.random.uniform(key, shape))(keys)
            at_random = legal_choice(self.legal(observation.action_mask), draws[:, :, 1:])
            action = jnp.where(draws[:, :, 0] < params.epsilon, at_random, best)
        return carry, to_game(self.spec.action_space, action), Choice(action, value_of(q, best))

    def probabilities(
        self, params: QParams, carry: Hidden, observation: Observation
    ) -> tuple[Hidden, Array]:
        unused = jax.random.split(jax.random.key(0), len(observation.alive))
        carry, best, _ = self.act(params, carry, observation, unused, greedy=True)
        legal = self.legal(observation.action_mask)[:, :, 0]
        exploring = params.epsilon * legal / legal.sum(axis=-1, keepdims=True)
        return carry, exploring + (1 - params.epsilon) * jax.nn.one_hot(best, legal.shape[-1])

    def unroll(
        self, weights: Weights, seen: Observation, memory: Hidden, done: Array
    ) -> tuple[Array, Any]:
        """Q-values, [T, B, A, C, K], and the states after each step. `memory` is [1, B, ...]."""
        return self.network.apply({"params": weights["agent"]}, seen.obs, seen.alive, memory, done)

    def legal(self, action_mask: Array) -> Array:
        return legal_choices(self.spec.action_space, action_mask)

    def greedy(self, q: Array, action_mask: Array) -> Array:
        """[..., C]"""
        return jnp.where(self.legal(action_mask), q, -jnp.inf).argmax(axis=-1).astype(jnp.int32)

    def value(self, weights: Weights, q: Array, action: Array, observation: Observation) -> Array:
        """As `mix`, from all Q-values, [T, B, A, C, K], and the actions, [T, B, A, C]."""
        if self.own_mixer is None:
            return self.mix(weights, value_of(q, action), observation)
        rows = self._mixer_inputs(q, action, observation)
        mixed: Any = self.own_mixer.apply({"params": weights["mixer"]}, rows)
        return mixed.reshape(*q.shape[:2], 1)

    def _mixer_inputs(self, q: Array, action: Array, seen: Observation) -> MixerInputs:
        q, action, seen = join_leading_axes((q, action, seen))
        q = q if seen.frozen is None else where_rows(seen.frozen, 0.0, q)
        best, chosen = self.greedy(q, seen.action_mask), jax.nn.one_hot(action, q.shape[-1])
        in_a_row = (jax.lax.collapse(x, 2) for x in (q, chosen, self.legal(seen.action_mask)))
        state = flatten(self.spec.state_space, seen.global_state)
        return MixerInputs._make(
            (value_of(q, action), value_of(q, best), *in_a_row, seen.alive, state)
        )

    def mix(self, weights: Weights, values: Array, observation: Observation) -> Array:
        """From the agents' values, [T, B, A], the team's, [T, B, 1]. IQL keeps them apart.

        An agent that is not alive counts too, as it may yet be paid for what only it can see.
        One that other weights play does not.
        """
        if observation.frozen is not None:
            values = jnp.where(observation.frozen, 0, values)
        if self.config.mixer == "none":
            return values
        if self.config.mixer == "sum":
            return values.sum(axis=-1, keepdims=True)
        state = observation.global_state
        mixed: Any = self.mixer.apply({"params": weights["mixer"]}, values, state)
        if self.config.wait_value:
            # The mixer may give no weight to a mover that errs, which then would never learn.
            mixed += values.sum(axis=-1, keepdims=True, where=observation.alive)
        return mixed


def value_of(q: Array, action: Array) -> Array:
    """[..., C, K] and [..., C] to [...]."""
    return pick(q, action).mean(axis=-1)
