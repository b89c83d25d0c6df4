"""In a game of turns, an actor and a critic without memory need only run for the mover."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_port.networks.actor_critic import (
    ActorCritic,
    Inputs,
    Memory,
    Outputs,
    critic_view,
    head_values,
)
from jaxmarl_port.networks.distributions import Distribution, for_mover_alone
from jaxmarl_port.networks.encoders import Encoder
from jaxmarl_port.networks.recurrence import Hidden
from jaxmarl_port.xla.trees import join_leading_axes, replace_axes


class MoverActorCritic(ActorCritic):
    """With the same weights, it gives the same outputs for the one agent that is alive.

    Any other agent has a legal action, and the mover's value and features.
    """

    def act(self, inputs: Inputs, memory: Memory, done: Array) -> tuple[Distribution, Hidden]:
        own = _movers_inputs(inputs)
        policy, _ = self._policy(own, self._encode(self.encoder, own.obs, inputs.alive))
        return self._for_everyone(policy, inputs), ()

    def __call__(self, inputs: Inputs, memory: Memory, done: Array, action: Array) -> Outputs:
        plan, alive, own = self.architecture, inputs.alive, _movers_inputs(inputs)
        x = self._encode(self.encoder, own.obs, alive)
        own_policy, features = self._policy(own, x)
        policy, of_mover = self._for_everyone(own_policy, inputs), (own_policy, _row(action, alive))

        is_central = plan.state_space is not None and not plan.agent_state
        if not plan.has_one_pass:
            x = self._encode(self.critic_encoder, critic_view(plan, own), alive, is_central)
        # A central critic has an output for each agent.
        judged = (policy, action) if is_central else of_mover
        values = {"critic_value": head_values(self.critic_value, self.critic_blocks(x), *judged)}
        if plan.actor_value:
            values["actor_value"] = head_values(self.actor_value, features, *of_mover)
        values, features = jax.tree.map(
            lambda x: jnp.broadcast_to(x, alive.shape + x.shape[3:]),
            (values, replace_axes(features, 1, (*done.shape, 1))),
        )
        return Outputs(policy, values, Memory((), ()), features)

    def _encode(self, encoder: Encoder, view: Any, alive: Array, is_central: bool = False) -> Array:
        has_identity = self.architecture.agent_id and not is_central
        identity = jnp.float32(join_leading_axes(alive)) if has_identity else None
        return self.common(encoder(replace_axes(view, 3, (-1,)), identity))

    def _for_everyone(self, policy: Distribution, inputs: Inputs) -> Distribution:
        space = self.architecture.action_space
        return for_mover_alone(space, policy, inputs.alive, inputs.action_mask)


def _movers_inputs(inputs: Inputs) -> Inputs:
    obs, mask = _row((inputs.obs, inputs.action_mask), inputs.alive)
    return inputs._replace(obs=obs, action_mask=mask)


def _row(tree: Any, alive: Array) -> Any:
    """From [T, B, A, ...] to [T, B, 1, ...]. Where nobody is alive it is the first agent's."""
    mover = alive.argmax(axis=-1)

    def of_mover(x: Array) -> Array:
        return jax.vmap(jax.vmap(lambda rows, seat: rows[seat, None]))(x, mover)

    return jax.tree.map(of_mover, tree)
