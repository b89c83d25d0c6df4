"""The maths of reinforcement learning: arrays in, arrays out.

Axes are T time, B environments and A agents, in that order.
"""

from jaxmarl_port.rl.averages import explained_variance, masked_mean, masked_moments
from jaxmarl_port.rl.losses import clipped_surrogate, value_loss
from jaxmarl_port.rl.minibatches import chunk, minibatch_indices
from jaxmarl_port.rl.normalizer import Normalizer
from jaxmarl_port.rl.returns import lambda_returns, n_step_sums

__all__ = [
    "Normalizer",
    "chunk",
    "clipped_surrogate",
    "explained_variance",
    "lambda_returns",
    "masked_mean",
    "masked_moments",
    "minibatch_indices",
    "n_step_sums",
    "value_loss",
]
