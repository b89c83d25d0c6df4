"""The methods for continuous actions."""

from dataclasses import dataclass

from jaxmarl_port.acting.actor import Algorithm
from jaxmarl_port.core.learner import Split
from jaxmarl_port.learners.continuous import presets
from jaxmarl_port.learners.continuous.off_policy import MADDPG, MASAC
from jaxmarl_port.learners.continuous.options import DeterministicOptions, SoftOptions
from jaxmarl_port.tasks.task import EnvSpec


@dataclass(frozen=True, kw_only=True)
class MasacConfig(SoftOptions):
    """Actors climb their critics' values and their own entropy, from replay."""

    method = "masac"
    preset_rows = presets.MASAC

    def make_algorithm(self, spec: EnvSpec, split: Split) -> Algorithm:
        return MASAC(self, spec, split)


@dataclass(frozen=True, kw_only=True)
class MaddpgConfig(DeterministicOptions):
    """Deterministic actors climb their critics' values, from replay, and explore by noise."""

    method = "maddpg"
    preset_rows = presets.MADDPG

    def make_algorithm(self, spec: EnvSpec, split: Split) -> Algorithm:
        return MADDPG(self, spec, split)
