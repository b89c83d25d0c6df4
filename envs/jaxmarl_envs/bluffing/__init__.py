"""Kuhn poker, Leduc poker and liar's dice, with OpenSpiel's rules, observations and actions."""

from jaxmarl_envs.bluffing.dice import LiarsDice
from jaxmarl_envs.bluffing.game import BluffingGame
from jaxmarl_envs.bluffing.poker import Kuhn, Leduc

__all__ = ["BluffingGame", "Kuhn", "Leduc", "LiarsDice"]
