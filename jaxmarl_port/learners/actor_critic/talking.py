"""CommNet, IC3Net and TarMAC: PPO, with a channel in the actor.

No message is stored. A minibatch holds whole games, so the loss works each out again, and a
listener's gradient reaches the sender.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs import InputError
from jaxmarl_port.acting.actor import Observation
from jaxmarl_port.core.learner import Metrics
from jaxmarl_port.learners.actor_critic.losses import Minibatch
from jaxmarl_port.learners.actor_critic.options import ChannelOptions
from jaxmarl_port.learners.actor_critic.ppo import PPO, PPOState
from jaxmarl_port.learners.actor_critic.team import Sample, Team, Weights, as_inputs
from jaxmarl_port.networks.actor_critic import Inputs, Memory
from jaxmarl_port.networks.blocks import Cell
from jaxmarl_port.networks.distributions import Gated, sample_each, to_game
from jaxmarl_port.networks.recurrence import Hidden
from jaxmarl_port.networks.talking import TalkingActorCritic
from jaxmarl_port.tasks.task import EnvSpec
from jaxmarl_port.xla.trees import add_axis, drop_axis


class TalkingTeam(Team):
    config: ChannelOptions

    def __init__(self, config: ChannelOptions, spec: EnvSpec, cell: Cell | None = None) -> None:
        if spec.n_agents == 1:
            raise InputError(
                f"{config.env} has one agent, who has nobody to talk to. Use mappo, or a game "
                "such as traffic_junction/easy."
            )
        if spec.max_steps == 1 and not config.rounds:
            raise InputError(
                f"{config.env} ends after one step, before a GRU's message arrives. "
                "Give --rounds 1 or more."
            )
        super().__init__(config, spec, cell)
        self.obeys_hears = config.channel == "limited"

    def make_network(self) -> TalkingActorCritic:
        return TalkingActorCritic(self.architecture, self.config.talk)


class GatedTeam(TalkingTeam):
    """Agents choose their gates, talk, and then choose their actions."""

    probabilities: Any = None  # they depend on the gates that are drawn

    def act(
        self, params: Weights, carry: Hidden, observation: Observation, keys: Array, *, greedy: bool
    ) -> tuple[Hidden, Array, Sample]:
        now = as_inputs(add_axis(observation)), add_axis(Memory(carry, ()))
        arguments = *now, jnp.zeros((1, len(keys)), bool)
        gate_keys, action_keys = jax.vmap(jax.random.split, out_axes=1)(keys)
        gates = drop_axis(self.apply("gates", params, *arguments))
        is_open = (gates.mode() if greedy else sample_each(gates, gate_keys))[..., 0] == 1
        policy, carry = drop_axis(self.apply("act", params, *arguments, is_open[None]))
        action = policy.mode() if greedy else sample_each(policy, action_keys)
        both = Gated.join(action, is_open)
        played = to_game(self.spec.action_space, action)
        return carry, played, Sample(both, Gated(policy, gates).log_prob(both))

    def example(self) -> tuple[Inputs, Memory, Array, Array]:
        inputs, memory, done, action = super().example()
        return inputs, memory, done, Gated.join(action, inputs.alive)


class TalkingPPO(PPO):
    team_class = TalkingTeam


class GatedPPO(PPO):
    team_class = GatedTeam

    def update_epochs(
        self, state: PPOState, sequences: Minibatch, key: Array
    ) -> tuple[PPOState, Metrics]:
        state, metrics = super().update_epochs(state, sequences, key)
        is_open = jnp.float32(Gated.split(sequences.action)[1])
        share = self.split.sum(self.mean(is_open, sequences.inputs.alive))
        return state, metrics | {"gates_open": share}
