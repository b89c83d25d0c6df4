"""The runs of DIAL and RIAL: the learner and matches that they build."""

from dataclasses import dataclass

from jaxmarl_port.core.config import Config
from jaxmarl_port.core.learner import Learner, Pairing, Split
from jaxmarl_port.learners.dial.learner import DialLearner
from jaxmarl_port.learners.dial.options import DialOptions
from jaxmarl_port.learners.dial.pairing import pair_teams
from jaxmarl_port.learners.dial.population import PopulationLearner
from jaxmarl_port.learners.dial.presets import PRESETS
from jaxmarl_port.learners.schedules import ramped


@dataclass(frozen=True, kw_only=True)
class DialConfig(DialOptions):
    """Agents learn to communicate, by DIAL or RIAL. By default, on the paper's network."""

    preset_rows = PRESETS

    def learning_rate(self, updates_done: int) -> float:
        return ramped(self.lr, self.final_lr, self.horizon, updates_done)

    def make_pairing(self, other: Config) -> Pairing:
        return pair_teams(self, other)

    def make_learner(self, split: Split) -> Learner:
        return (DialLearner if self.population == 1 else PopulationLearner)(self, split)
