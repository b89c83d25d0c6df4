"""`--extra-loss`: a user's function, run as a Flax module so that it may have layers of its own."""

from collections.abc import Callable, Iterable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_envs.errors import InputError, describe_failure
from jaxmarl_port.learners.actor_critic.losses import Minibatch
from jaxmarl_port.learners.actor_critic.team import Team, Weights
from jaxmarl_port.networks.actor_critic import Outputs
from jaxmarl_port.user_code.names import Code, load_code

_WEIGHTS = "extra_loss"


class _Layers(nn.Module):
    function: Callable[..., Any]

    @nn.compact
    def __call__(self, params: Weights, batch: Minibatch, outputs: Outputs) -> Array:
        try:
            loss = jnp.asarray(self.function(params, batch, outputs), jnp.float32)
        except Exception as error:
            raise InputError(
                f"--extra-loss failed with {describe_failure(error)}. "
                "It is called with (params, batch, outputs)."
            ) from error
        if loss.shape not in ((), batch.advantage.shape):
            raise InputError(
                "--extra-loss must return one number, or one for each step and agent, [T, B, A]. "
                f"It returned {list(loss.shape)} where that is {list(batch.advantage.shape)}."
            )
        return jnp.broadcast_to(loss, batch.advantage.shape)


class ExtraLoss:
    def __init__(self, function: Code, team: Team) -> None:
        self._function, self._team = function, team

    def __call__(self, params: Weights, batch: Minibatch, outputs: Outputs) -> Array:
        """[T, B, A]"""

        def of_set(params: Weights, *arguments: Any) -> Any:
            return self._layers.apply({"params": params[_WEIGHTS]}, params, *arguments)

        return self._team.by_agent(of_set, params, batch, outputs)

    def with_weights(self, params: Weights, key: Array, heads: Iterable[str]) -> Weights:
        team, example = self._team, _blank_minibatch(self._team, heads)

        def init(params: Weights, key: Array) -> Any:
            arguments = example.inputs, example.memory, example.done, example.action
            outputs = team.network.apply({"params": params}, *arguments)
            variables = self._layers.init(key, params, example, outputs)
            return variables.get("params", {})

        of_all = init if team.config.share_params else jax.vmap(init, (team.set_axes(params), 0))
        return params | {_WEIGHTS: of_all(params, team.keys_by_set(jax.random.fold_in(key, 1)))}

    @property
    def _layers(self) -> _Layers:
        return _Layers(load_code(self._function))


def _blank_minibatch(team: Team, heads: Iterable[str]) -> Minibatch:
    """For one set of weights, whose value heads have these names."""
    inputs, memory, done, action = team.example()
    zero, mask = jnp.zeros(action.shape[:3]), jnp.ones(action.shape[:3], bool)
    return Minibatch(
        memory=memory,
        inputs=inputs,
        done=done,
        action=action,
        log_prob=zero,
        advantage=zero,
        policy_mask=mask,
        value_mask=mask,
        targets=dict.fromkeys(heads, zero),
        old_values=dict.fromkeys(heads, zero[..., None]),
        reward=zero,
        next_obs=inputs.obs,
    )
