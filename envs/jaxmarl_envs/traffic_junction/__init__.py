"""The traffic junction of Sukhbaatar et al. 2016, by the rules of IC3Net's code."""

from jaxmarl_envs.traffic_junction.game import TrafficJunction, easy, medium

__all__ = ["TrafficJunction", "easy", "medium"]
