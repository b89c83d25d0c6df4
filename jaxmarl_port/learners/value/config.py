"""The value-based methods. Those with replay differ only in how they mix the agents' values."""

from dataclasses import dataclass

from jaxmarl_port.acting.actor import Algorithm
from jaxmarl_port.core.learner import Split
from jaxmarl_port.learners.value import presets
from jaxmarl_port.learners.value.options import MixingNetworkOptions, PqnOptions, ReplayOptions
from jaxmarl_port.learners.value.q_learning import PQN, ReplayQLearning
from jaxmarl_port.tasks.task import EnvSpec


@dataclass(frozen=True, kw_only=True)
class _ReplayConfig(ReplayOptions):
    preset_rows = presets.REPLAY

    def make_algorithm(self, spec: EnvSpec, split: Split) -> Algorithm:
        return ReplayQLearning(self, spec, split)


@dataclass(frozen=True, kw_only=True)
class IqlConfig(_ReplayConfig):
    """Each agent learns Q-values of its own reward, from replay."""

    method = "iql"


@dataclass(frozen=True, kw_only=True)
class VdnConfig(_ReplayConfig):
    """The sum of the agents' Q-values learns the team's reward, from replay."""

    method = "vdn"
    mixer = "sum"


@dataclass(frozen=True, kw_only=True)
class QmixConfig(_ReplayConfig, MixingNetworkOptions):
    """A monotonic network mixes the agents' Q-values into the team's, which learns from replay."""

    method = "qmix"
    mixer = "qmix"


@dataclass(frozen=True, kw_only=True)
class PqnConfig(PqnOptions, MixingNetworkOptions):
    """The team's Q-value learns from fresh lambda-returns, with no replay and no target network."""

    method = "pqn"
    preset_rows = presets.PQN

    def make_algorithm(self, spec: EnvSpec, split: Split) -> Algorithm:
        return PQN(self, spec, split)
