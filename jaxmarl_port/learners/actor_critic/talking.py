"""CommNet, IC3Net and TarMAC: PPO, with a channel in the actor.

A minibatch holds whole games, so the loss works each message out again, and a listener's gradient
reaches the sender. Only frozen players' messages are stored, and they are constants.
"""

from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs import InputError
from jaxmarl_port.acting.actor import Observation, Voice
from jaxmarl_port.core.learner import Metrics
from jaxmarl_port.learners.actor_critic.losses import Minibatch
from jaxmarl_port.learners.actor_critic.options import ChannelOptions
from jaxmarl_port.learners.actor_critic.ppo import PPO, PPOState
from jaxmarl_port.learners.actor_critic.team import Sample, Team, Weights, as_inputs
from jaxmarl_port.networks.actor_critic import Inputs, Memory
from jaxmarl_port.networks.blocks import Cell
from jaxmarl_port.networks.distributions import Choices, Gated, sample_each, to_game
from jaxmarl_port.networks.recurrence import Hidden
from jaxmarl_port.networks.talking import TalkingActorCritic
from jaxmarl_port.tasks.task import EnvSpec
from jaxmarl_port.xla.trees import add_axis, drop_axis

Step = tuple[Inputs, Memory, Array]  # the network's arguments, with a T of 1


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

    @cached_property
    def voice(self) -> Voice | None:
        config, talk = self.config, self.config.talk
        if talk.form == "silence":
            return None
        said, _ = jax.eval_shape(
            lambda: self.network.init_with_output(
                jax.random.key(0), *self.example()[:3], method="say"
            )
        )
        width = said[0].shape[-1]
        message = {
            "mean": f"states of {width} numbers",
            "gate": f"gated states of {width} numbers",
            "attention": f"keys of {talk.key_width} numbers and values of {talk.message_width}",
        }[talk.form]
        when = f"--rounds {talk.rounds} and {'a' if config.gru_layers else 'no'} GRU"
        return Voice(config.method, f"{message}, with {when}", len(said))

    def say(
        self, params: Weights, carry: Hidden, observation: Observation, keys: Array, *, greedy: bool
    ) -> Array:
        return self.apply("say", params, *_one_step(carry, observation))[len(observation.heard)][0]


class GatedTeam(TalkingTeam):
    """Agents choose their gates, talk, and then choose their actions."""

    probabilities: Any = None  # they depend on the gates that are drawn

    def act(
        self, params: Weights, carry: Hidden, observation: Observation, keys: Array, *, greedy: bool
    ) -> tuple[Hidden, Array, Sample]:
        step = _one_step(carry, observation)
        gates, is_open, action_keys = self._choose_gates(params, step, keys, greedy)
        policy, carry = drop_axis(self.apply("act", params, *step, is_open[None]))
        action = policy.mode() if greedy else sample_each(policy, action_keys)
        both = Gated.join(action, is_open)
        played = to_game(self.spec.action_space, action)
        return carry, played, Sample(both, Gated(policy, gates).log_prob(both))

    def say(
        self, params: Weights, carry: Hidden, observation: Observation, keys: Array, *, greedy: bool
    ) -> Array:
        step = _one_step(carry, observation)
        _, is_open, _ = self._choose_gates(params, step, keys, greedy)
        return self.apply("say", params, *step, is_open[None])[len(observation.heard)][0]

    def _choose_gates(
        self, params: Weights, step: Step, keys: Array, greedy: bool
    ) -> tuple[Choices, Array, Array]:
        """Their policy, which are open, [B, A], and the keys left for the actions."""
        gate_keys, action_keys = jax.vmap(jax.random.split, out_axes=1)(keys)
        gates = drop_axis(self.apply("gates", params, *step))
        is_open = (gates.mode() if greedy else sample_each(gates, gate_keys))[..., 0] == 1
        return gates, is_open, action_keys

    def example(self) -> tuple[Inputs, Memory, Array, Array]:
        inputs, memory, done, action = super().example()
        return inputs, memory, done, Gated.join(action, inputs.alive)


def _one_step(carry: Hidden, observation: Observation) -> Step:
    done = jnp.zeros((1, len(observation.alive)), bool)
    return as_inputs(add_axis(observation)), add_axis(Memory(carry, ())), done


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
