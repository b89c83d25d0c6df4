"""Hanabi for two to five players, and its small and tiny forms."""

from jaxmarl_envs.hanabi.game import Hanabi, SmallHanabi
from jaxmarl_envs.hanabi.tiny import TinyHanabi

__all__ = ["Hanabi", "SmallHanabi", "TinyHanabi"]
