"""MAPPO with another loss, a new option and another default.

jaxmarl-port train dual_clip:DualClipConfig --floor 2
"""

from dataclasses import dataclass

import jax.numpy as jnp

from jaxmarl_port import PPO, MappoConfig, option


class DualClip(PPO):
    def policy_loss(self, log_prob, log_ratio, advantage):
        loss = super().policy_loss(log_prob, log_ratio, advantage)
        return jnp.where(advantage < 0, jnp.minimum(loss, -self.config.floor * advantage), loss)


@dataclass(frozen=True, kw_only=True)
class DualClipConfig(MappoConfig):
    """PPO whose loss is also bounded where the advantage is negative."""

    method = "dual_clip"

    floor: float = option(3.0, "the ratio beyond which a bad action costs no more", above=1)
    epochs: int = 4

    def make_algorithm(self, spec, split):
        return DualClip(self, spec, split)
