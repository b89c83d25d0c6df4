"""DIAL, RIAL and the baseline without a channel (Foerster et al. 2016, arXiv 1605.06676)."""

from jaxmarl_port.learners.dial.config import DialConfig

__all__ = ["DialConfig"]
