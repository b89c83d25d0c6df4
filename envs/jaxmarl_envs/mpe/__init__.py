"""The particle games of Lowe et al. 2017 (arXiv 1706.02275), as in `mpe2`."""

from jaxmarl_envs.mpe.reference import SimpleReference
from jaxmarl_envs.mpe.speaker_listener import SimpleSpeakerListener
from jaxmarl_envs.mpe.spread import SimpleSpread
from jaxmarl_envs.mpe.tag import SimpleTag

__all__ = ["SimpleReference", "SimpleSpeakerListener", "SimpleSpread", "SimpleTag"]
