"""The agents' network with no shortcut: flax's layers and JAX's own gradients, agent by agent."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxmarl_port.learners.dial.team import Team
from jaxmarl_port.networks.blocks import Style
from jaxmarl_port.networks.cnet import CNetOutput
from jaxmarl_port.networks.recurrence import Cells


class PlainNet(nn.Module):
    @nn.compact
    def __call__(self, hidden, features, heard):
        def normalise(name, x):
            return nn.BatchNorm(False, use_fast_variance=False, name=name)(x)

        width = hidden[0].shape[-1]
        x = nn.Dense(width, use_bias=False, name="embedding")(features)
        x += nn.relu(nn.Dense(width, name="heard")(normalise("heard_norm", heard)))
        hidden, x = Cells(Style(width), name="gru")(hidden, x)
        x = nn.relu(normalise("output_norm", nn.Dense(width, name="output")(x)))
        q = self.variables["params"]["action"]["q"]
        return hidden, CNetOutput(x @ q["kernel"] + q["bias"], nn.Dense(1, name="message")(x))


class PlainTeam(Team):
    """DIAL in training, with batch normalisation and one bit."""

    def forward(self, weights, statistics, memory, obs, hears, is_first=None, images=None):
        def of_one_agent(weights, *inputs):
            return PlainNet().apply({"params": weights}, *inputs, mutable=["batch_stats"])[0]

        features, heard, *_ = self._inputs(memory, obs, hears)
        in_axes = (None if self.config.share_params else 0, 0, 0, 0)
        hidden, output = jax.vmap(of_one_agent, in_axes)(weights, memory.hidden, features, heard)
        return hidden, jax.tree.map(lambda x: jnp.swapaxes(x, 0, 1), output), {}
