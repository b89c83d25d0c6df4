"""A mixer of your own: QPLEX (Wang et al. 2021), whose weights depend on the team's action.

jaxmarl-port train qplex:QplexConfig --env matrix/non_monotonic
"""

from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxmarl_port import VdnConfig, option
from jaxmarl_port.networks import MixerInputs


class DuplexDueling(nn.Module):
    """The sum of the agents' best values, plus their advantages under positive weights.

    So the team's best action is each agent's own best, and yet any payoffs can be fitted. The paper
    also scales each agent's values by the state. We do not, as a scale near 0 halts an agent.
    """

    width: int
    heads: int

    @nn.compact
    def __call__(self, x: MixerInputs):
        n_rows, n_agents = x.value.shape

        def network(inputs, *shape):
            hidden = nn.relu(nn.Dense(self.width)(nn.relu(nn.Dense(self.width)(inputs))))
            return nn.DenseGeneral(shape)(hidden)

        action = 2 * x.action.reshape(n_rows, -1) - 1  # centred inputs are told apart sooner
        state_and_action = jnp.concatenate([x.state, action], axis=-1)
        weight = (
            jnp.abs(network(x.state, self.heads, 1))
            * nn.sigmoid(network(x.state, self.heads, n_agents))
            * nn.sigmoid(network(state_and_action, self.heads, n_agents))
        ).sum(axis=1)
        # This equals best value + weight x advantage, but the agents learn as under a plain sum.
        advantage = jax.lax.stop_gradient(x.value - x.best_value)
        return (x.value + network(x.state, n_agents) + (weight - 1) * advantage).sum(axis=-1)


@dataclass(frozen=True, kw_only=True)
class QplexConfig(VdnConfig):
    """Q-learning from replay, with QPLEX's mixer."""

    method = "qplex"

    mixer_units: int = option(64, "in each of the mixer's hidden layers", minimum=1)
    heads: int = option(10, "terms in an advantage's weight", minimum=1)

    def make_mixer(self, spec):
        return DuplexDueling(self.mixer_units, self.heads)
