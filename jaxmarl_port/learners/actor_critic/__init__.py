"""MAPPO and IPPO (Yu et al. 2022), A2C, HTS-RL (Liu et al. 2020), HAPPO, MAT and the channels."""

from jaxmarl_port.learners.actor_critic.config import (
    CommNetConfig,
    HappoConfig,
    HtsConfig,
    Ic3NetConfig,
    IppoConfig,
    MappoConfig,
    MatConfig,
    TarMacConfig,
)
from jaxmarl_port.learners.actor_critic.ppo import PPO

__all__ = [
    "PPO",
    "CommNetConfig",
    "HappoConfig",
    "HtsConfig",
    "Ic3NetConfig",
    "IppoConfig",
    "MappoConfig",
    "MatConfig",
    "TarMacConfig",
]
