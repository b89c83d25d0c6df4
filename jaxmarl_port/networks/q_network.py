"""Each agent's action values, and QMIX's network that mixes them into the team's."""

from dataclasses import replace
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from gymnasium.spaces import Space
from jax import Array
from jax.nn.initializers import Initializer

from jaxmarl_port.networks.blocks import Style, orthogonal
from jaxmarl_port.networks.encoders import Encoder, Encoding, flatten
from jaxmarl_port.networks.recurrence import Hidden, Recurrence, unroll_trunk
from jaxmarl_port.xla.trees import replace_axes


class QHead(nn.Module):
    """Action values. Dueling makes them a state value plus centred advantages (Wang 2016)."""

    n_actions: int
    dueling: bool = False
    kernel_init: Initializer = nn.initializers.lecun_normal()
    bias_init: Initializer = nn.initializers.zeros

    @nn.compact
    def __call__(self, x: Array) -> Array:
        """[..., features] to [..., n_actions]."""

        def dense(name: str, size: int) -> Array:
            return nn.Dense(
                size, kernel_init=self.kernel_init, bias_init=self.bias_init, name=name
            )(x)

        if not self.dueling:
            return dense("q", self.n_actions)
        advantage = dense("advantage", self.n_actions)
        return dense("value", 1) + advantage - advantage.mean(axis=-1, keepdims=True)


class QNetwork(nn.Module):
    observation_space: Space
    choices: tuple[int, int]  # an action's C components, and the K choices of the largest
    encoding: Encoding
    style: Style
    agent_id: bool
    dueling: bool
    wait_value: bool

    @nn.compact
    def __call__(self, obs: Any, alive: Array, hidden: Hidden, done: Array) -> tuple[Array, Hidden]:
        """Q-values, [T, B, A, C, K], and the states after each step. See `unroll_trunk`.

        With `wait_value`, all actions are worth the same where an agent is not `alive`, [T, B, A].
        That has an output of its own, as an observation need not show whose turn it is.
        """
        encoder = Encoder(self.observation_space, self.encoding, self.style, name="encoder")
        recurrence = Recurrence(replace(self.style, layer_norm=False), name="recurrence")
        states, x = unroll_trunk(encoder, recurrence, obs, hidden, done, self.agent_id)
        hints = self.encoding.hints_by_card(replace_axes(obs, 3, (-1,)))
        outputs = self.choices[0] * self.choices[1] if hints is None else hints.n_outputs
        q = QHead(outputs, self.dueling, self.style.kernel_init(1), name="head")(x)
        q = q if hints is None else hints.to_actions(q)
        if self.wait_value:
            waiting = nn.Dense(1, kernel_init=self.style.kernel_init(1), name="waiting")(x)
            q = jnp.where(alive.reshape(waiting.shape), q, waiting)
        return q.reshape(*done.shape, -1, *self.choices), states


class MixerInputs(NamedTuple):
    """What a mixer of one's own turns into the team's value, [N]. A frozen seat's Q-values are 0.

    An action of several components has each one's choices in a row, padded to the largest's, and
    its Q-value is their mean.
    """

    value: Array  # [N, A] each agent's Q-value of its action
    best_value: Array  # [N, A] its highest legal one
    q: Array  # [N, A, actions] all of them
    action: Array  # [N, A, actions] one-hot
    legal: Array  # [N, A, actions] bool
    alive: Array  # [N, A] bool
    state: Array  # [N, features] the global state


class MonotonicMixer(nn.Module):
    """|w2(s)| . elu(|W1(s)| q + b1(s)) + b2(s), which rises with each q (Rashid et al. 2018)."""

    state_space: Space
    width: int
    hypernet_width: int
    gain: float  # of the initial weights

    @nn.compact
    def __call__(self, q: Array, state: Any) -> Array:
        """[T, B, A] and [T, B, ...] to [T, B, 1]."""

        def dense(name: str, size: int, x: Array) -> Array:
            return nn.Dense(size, kernel_init=orthogonal(self.gain), name=name)(x)

        def hypernet(name: str, hidden: int, size: int) -> Array:
            return dense(name, size, jax.nn.relu(dense(f"{name}_hidden", hidden, s)))

        s = flatten(self.state_space, replace_axes(state, 2, (-1,)))
        rows = jax.lax.collapse(q, 0, 2)
        w1 = jnp.abs(hypernet("w1", self.hypernet_width, q.shape[-1] * self.width))
        w2 = jnp.abs(hypernet("w2", self.hypernet_width, self.width))
        weighted = (rows[..., None] * w1.reshape(*rows.shape, -1)).sum(axis=1)
        mixed = (jax.nn.elu(weighted + dense("b1", self.width, s)) * w2).sum(axis=-1, keepdims=True)
        return (mixed + hypernet("b2", self.width, 1)).reshape(*q.shape[:2], 1)
