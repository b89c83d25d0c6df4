"""A network of your own.

jaxmarl-port train mappo --network residual:Residual
"""

import flax.linen as nn


class Residual(nn.Module):
    width: int = 64
    blocks: int = 2

    @nn.compact
    def __call__(self, obs):
        x = nn.Dense(self.width)(obs.reshape(len(obs), -1))
        for _ in range(self.blocks):
            hidden = nn.gelu(nn.Dense(2 * self.width)(nn.LayerNorm()(x)))
            x += nn.Dense(self.width)(hidden)
        return nn.LayerNorm()(x)
