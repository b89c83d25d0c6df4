"""MAPPO and IPPO (Yu et al. 2022, arXiv 2103.01955), and A2C."""

from jaxmarl_port.learners.actor_critic.config import MappoConfig

__all__ = ["MappoConfig"]
