"""One agent's recurrent Q-network in RIAL and DIAL: Foerster et al. 2016's C-Net."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from jaxmarl_port.networks.gru import StackedGRU
from jaxmarl_port.networks.heads import QHead
from jaxmarl_port.networks.initializers import symmetric_uniform, torch_linear


class CommOutput(NamedTuple):
    q: Array  # [..., actions]
    message: Array  # [..., message_size] logits, or the messages' own Q-values


class CommNet(nn.Module):
    width: int
    n_actions: int
    message_size: int  # 0 without a channel
    messages_are_actions: bool  # then they have Q-values
    dueling: bool
    batch_norm: bool
    gru_init: float  # its weights start uniform within this distance of zero
    batch_axis: str | None = None  # of the devices that share the batch

    @nn.compact
    def __call__(
        self, hidden: tuple[Array, ...], features: Array, heard: Array, training: bool
    ) -> tuple[tuple[Array, ...], CommOutput]:
        """One step, from `hidden`, each [B, width], `features`, [B, F], and `heard`, [B, M].

        `features` joins the observation and one-hot codes, so one product sums their embeddings.
        """

        def normalise(name: str, x: Array) -> Array:
            if not self.batch_norm:
                return x
            return nn.BatchNorm(
                use_running_average=not training,
                momentum=0.0,  # no running average: it reports this batch's statistics
                axis_name=self.batch_axis,
                use_fast_variance=False,  # it cancels badly where all games look alike
                name=name,
            )(x)

        def linear(name: str, size: int, x: Array) -> Array:
            return nn.Dense(size, name=name, **torch_linear(x.shape[-1]))(x)

        def q_head(name: str, size: int, x: Array) -> Array:
            return QHead(size, self.dueling, name=name, **torch_linear(self.width))(x)

        embed = nn.Dense(
            self.width, use_bias=False, kernel_init=nn.initializers.normal(1.0), name="embedding"
        )
        x = embed(features)
        if self.message_size:
            x += nn.relu(linear("heard", self.width, normalise("heard_norm", heard)))
        gru_init = symmetric_uniform(self.gru_init)
        hidden = StackedGRU(gru_init, gru_init, name="gru")(hidden, x)
        x = nn.relu(normalise("output_norm", linear("output", self.width, hidden[-1])))

        if not self.message_size:
            message = jnp.zeros((len(x), 0))
        elif self.messages_are_actions:
            message = q_head("message", self.message_size, x)
        else:
            message = linear("message", self.message_size, x)
        return hidden, CommOutput(q_head("action", self.n_actions, x), message)
