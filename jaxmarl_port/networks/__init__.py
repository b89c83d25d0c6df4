"""Flax modules that know no learner. Each reads rows, [N, ...], unless it says otherwise."""

from jaxmarl_port.networks.blocks import Style
from jaxmarl_port.networks.distributions import PolicyHead, sample_each, to_game
from jaxmarl_port.networks.encoders import Encoder, Encoding
from jaxmarl_port.networks.q_network import MixerInputs, QHead
from jaxmarl_port.networks.recurrence import Recurrence

__all__ = [
    "Encoder",
    "Encoding",
    "MixerInputs",
    "PolicyHead",
    "QHead",
    "Recurrence",
    "Style",
    "sample_each",
    "to_game",
]
