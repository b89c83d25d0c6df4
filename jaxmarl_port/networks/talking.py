"""An actor-critic whose actors talk: from one step to the next in memory, and in rounds within it.

The critic hears nothing. A value that knew this step's gates would take away their advantage.
"""

from itertools import zip_longest
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from gymnasium.spaces import Discrete
from jax import Array

from jaxmarl_port.networks.actor_critic import ActorCritic, Inputs, Memory, Outputs
from jaxmarl_port.networks.blocks import Style, layer_norm
from jaxmarl_port.networks.channels import Channel, Sent, Talk
from jaxmarl_port.networks.distributions import Choices, Distribution, Gated, PolicyHead
from jaxmarl_port.networks.encoders import encode_team
from jaxmarl_port.networks.recurrence import Cells, Hidden, reset_value
from jaxmarl_port.xla.trees import join_leading_axes, replace_axes, take, where_rows


class Conversation(NamedTuple):
    states: Hidden  # [T, B, A, ...] after each step
    features: Array  # [T B A, features]
    first: Array  # [T, B, A, features] what each had to send before any talk
    said: tuple[Array, ...]  # [T, B, A, ...] the GRU's message, if there is one, and each round's


class Listening(nn.Module):
    """One step. The cell takes x + C c, where c is heard of the states that the last step left.

    Of a state with several arrays an agent sends the last, which in Flax's LSTM is h.
    """

    talk: Talk
    style: Style

    @nn.compact
    def __call__(self, hidden: Hidden, step: tuple[Any, ...]) -> tuple[Hidden, Any]:
        """The states to carry on; and those after the step, the output, and the messages."""
        x, alive, is_open, hears, others, done = step
        sent, blank = jax.tree.leaves(hidden)[-1], (reset_value(self.style),) * len(hidden)
        channel = Channel(self.talk, self.style, x.shape[-1])
        heard, said = channel(sent, alive, is_open, hears, others)
        cells = Cells(self.style, name="StackedGRU_0")  # as checkpoints name it
        after, output = cells(hidden, x + heard)
        # An absent agent forgets, so that whoever takes its place has nothing of it to send.
        states = where_rows(alive, after, blank)
        output = states[-1] if output is after[-1] else where_rows(alive, output, 0)
        output = layer_norm(output) if self.style.layer_norm else output
        return where_rows(done, blank, states), (states, output, sent, said)


class Rounds(nn.Module):
    """Each round is h <- f(x + W h + C c), from h = x, with weights of its own."""

    talk: Talk
    style: Style

    @nn.compact
    def __call__(
        self, x: Array, alive: Array, is_open: Array, hears: Array | None, others: list[Sent]
    ) -> tuple[Array, list[Array]]:
        """The last h and each round's message, from `x`, [N, A, features], and as in `Channel`."""
        h, width, messages = x, x.shape[-1], []
        for _, theirs in zip_longest(range(self.talk.rounds), others):
            heard, said = Channel(self.talk, self.style, width)(h, alive, is_open, hears, theirs)
            messages.append(said)
            own = nn.Dense(width, kernel_init=self.style.kernel_init(1))(h)
            h = self.style.activate(x + own + heard)
            h = layer_norm(h) if self.style.layer_norm else h
        return h, messages


class TalkingActorCritic(ActorCritic):
    talk: Talk

    def setup(self) -> None:
        super().setup()
        style = self.architecture.style
        over_time = nn.scan(Listening, variable_broadcast="params", split_rngs={"params": False})
        self.listening = over_time(self.talk, style)
        self.rounds = Rounds(self.talk, style)
        self.gate = PolicyHead(Discrete(2), style.kernel_init(self.architecture.gain))

    def act(
        self, inputs: Inputs, memory: Memory, done: Array, is_open: Array | None = None
    ) -> tuple[Distribution, Hidden]:
        """Under the gates `is_open`, [T, B, A]. By default all are open."""
        states, x, _, _ = self._converse(inputs, memory.actor, done, is_open)
        return self._policy(inputs, x)[0], states

    def say(
        self, inputs: Inputs, memory: Memory, done: Array, is_open: Array | None = None
    ) -> tuple[Array, ...]:
        """A step's messages in order. Each depends on those before it in `inputs.heard`."""
        return self._converse(inputs, memory.actor, done, is_open).said

    def gates(self, inputs: Inputs, memory: Memory, done: Array) -> Choices:
        """The policy of a single step's gates, which comes before any talk."""
        return self._gates(self._converse(inputs, memory.actor, done, None).first)

    def __call__(self, inputs: Inputs, memory: Memory, done: Array, action: Array) -> Outputs:
        """With a gate, that is the last component of `action`."""
        is_gated = self.talk.form == "gate"
        action, is_open = Gated.split(action) if is_gated else (action, None)
        states, x, first, _ = self._converse(inputs, memory.actor, done, is_open)
        outputs = self._with_critic(inputs, memory, done, action, states, x)
        if not is_gated:
            return outputs
        return outputs._replace(policy=Gated(outputs.policy, self._gates(first)))

    def _converse(
        self, inputs: Inputs, hidden: Hidden, done: Array, is_open: Array | None
    ) -> Conversation:
        plan, alive, hears = self.architecture, inputs.alive, inputs.hears
        is_open = jnp.ones_like(alive) if is_open is None else is_open
        x = replace_axes(encode_team(self.encoder, inputs.obs, plan.agent_id), 1, alive.shape)
        states, first, others = hidden, x, iter(inputs.heard)
        said: list[Array] = []
        if hidden:
            steps = x, alive, is_open, hears, next(others, None), done
            _, (states, x, first, *said) = self.listening(take(hidden, 0), steps)
        x, in_rounds = self.rounds(*join_leading_axes((x, alive, is_open, hears, list(others))))
        said += replace_axes(in_rounds, 1, done.shape)
        return Conversation(states, join_leading_axes(x), first, tuple(said))

    def _gates(self, x: Array) -> Choices:
        rows = replace_axes(x, 3, (-1,))
        return replace_axes(self.gate(rows, jnp.ones((len(rows), 2), bool)), 1, x.shape[:3])
