"""The network and the game of the study beside this file."""

import flax.linen as nn

from jaxmarl_envs.matrix import climbing


class Net(nn.Module):
    @nn.compact
    def __call__(self, obs):
        return nn.tanh(nn.Dense(2)(obs))


def game():
    return climbing()
