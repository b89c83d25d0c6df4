"""An auxiliary loss, which predicts how each observation will change.

jaxmarl-port train mappo --extra-loss predict:next_observation
"""

import flax.linen as nn
import jax
import jax.numpy as jnp


def next_observation(params, batch, outputs):
    action = jax.nn.one_hot(batch.action[..., 0], batch.inputs.action_mask.shape[-1])
    change = batch.next_obs - batch.inputs.obs
    guess = nn.Dense(change.shape[-1])(jnp.concatenate([outputs.features, action], axis=-1))
    return ((guess - change) ** 2).mean(axis=-1)
