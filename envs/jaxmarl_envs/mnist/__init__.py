"""The two MNIST games of Foerster et al. 2016 (arXiv 1605.06676)."""

from jaxmarl_envs.mnist.games import ColourDigit, MultiStep

__all__ = ["ColourDigit", "MultiStep"]
