"""A critic's last layers. Each of N rows of features is valued for S agents.

S is the whole team for a critic that reads the global state once, and otherwise 1.
"""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box
from jax import Array

from jaxmarl_port.networks.blocks import Blocks, Style
from jaxmarl_port.networks.distributions import Choices, Gaussian, clip_to_bounds, pick
from jaxmarl_port.networks.q_network import QHead

_PROBE_PAIRS = 8


class Values(NamedTuple):
    expected: Array  # [...] under the policy: the baseline, and what is bootstrapped from
    of_action: Array  # [..., components] what is trained on the return of the action taken


class StateValues(nn.Module):
    style: Style
    gain: float = 1

    @nn.compact
    def __call__(self, x: Array, policy: Any, action: Array) -> Values:
        """From `x`, [N, features]. `action`, [N, S, C], only says how many agents there are."""
        init = self.style.kernel_init(self.gain)
        value = nn.Dense(action.shape[1], kernel_init=init, name="value")(x)
        return Values(value, value[..., None])


class ChoiceValues(nn.Module):
    """A Q-head for each agent and each component of its action."""

    style: Style
    dueling: bool
    gain: float = 1

    @nn.compact
    def __call__(self, x: Array, policy: Choices, action: Array) -> Values:
        n, agents, components, choices = policy.legal.shape
        heads = nn.vmap(
            QHead,
            variable_axes={"params": 0},
            split_rngs={"params": True},
            in_axes=None,
            out_axes=1,
            axis_size=agents * components,
        )
        q = heads(choices, self.dueling, self.style.kernel_init(self.gain), name="heads")(x)
        q = q.reshape(n, agents, components, choices)
        if self.dueling:  # the head centres its advantages over all choices, legal or not
            q += q.mean(axis=-1, keepdims=True) - q.mean(axis=-1, keepdims=True, where=policy.legal)
        expected = (jnp.exp(policy.log_probs) * q).sum(axis=-1).mean(axis=-1)
        return Values(expected, pick(q, action))


class BoxValues(nn.Module):
    """Q with the action as input. Dueling measures advantages from the centre of the box."""

    style: Style
    dueling: bool
    space: Box
    gain: float = 1

    @nn.compact
    def __call__(self, x: Array, policy: Gaussian, action: Array) -> Values:
        n, agents, components = action.shape
        init = self.style.kernel_init(self.gain)
        hidden = Blocks(self.style, 1)
        output = nn.Dense(1, kernel_init=init, name="advantage" if self.dueling else "q")

        def score(actions: Array) -> Array:
            """[P, N, S, C] to [P, N, S]."""
            inputs = [
                x[:, None],
                jnp.eye(agents),
                policy.used * clip_to_bounds(self.space, actions),
            ]
            shape = (len(actions), n, agents)
            spread = [jnp.broadcast_to(part, (*shape, part.shape[-1])) for part in inputs]
            return output(hidden(jnp.concatenate(spread, axis=-1)))[..., 0]

        base: Array | float = 0.0
        if self.dueling:
            value = nn.Dense(agents, kernel_init=init, name="value")(x)
            base = value - score(jnp.zeros_like(action)[None])[0]
        probes = policy.mean + jnp.exp(policy.log_std) * _normal_points(components)[:, None, None]
        return Values(base + score(probes).mean(axis=0), (base + score(action[None])[0])[..., None])


def _normal_points(size: int) -> np.ndarray:
    """Fixed points, [P, size], with exactly the mean and the variances of a standard normal."""
    half = np.random.RandomState(0).standard_normal((_PROBE_PAIRS, size))
    points = np.concatenate([half, -half])
    return (points / points.std(axis=0)).astype(np.float32)


def rescale_outputs(head: Any, scale: Array, shift: Array) -> Any:
    """The weights with which one of these heads gives `scale` times its values plus `shift`."""

    def rescale(path: Any, weight: Array) -> Array:
        layer, kind = path[-2].key, path[-1].key
        if layer not in ("value", "q", "advantage"):
            return weight
        return weight * scale + (shift if kind == "bias" and layer != "advantage" else 0)

    return jax.tree.map_with_path(rescale, head)
