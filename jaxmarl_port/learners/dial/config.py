"""The runs of DIAL and RIAL: their presets, and the learner that they build."""

from dataclasses import dataclass
from typing import Any

from jaxmarl_port.core.config import Config
from jaxmarl_port.core.learner import Learner, Pairing, Split
from jaxmarl_port.learners.dial import presets
from jaxmarl_port.learners.dial.learner import DialLearner
from jaxmarl_port.learners.dial.pairing import pair_teams
from jaxmarl_port.learners.dial.population import PopulationLearner
from jaxmarl_port.learners.dial.settings import DialSettings
from jaxmarl_port.learners.schedules import ramped


@dataclass(frozen=True, kw_only=True)
class DialConfig(DialSettings):
    """Agents learn to communicate, by DIAL or RIAL. The defaults are the paper's network."""

    def preset_values(self) -> dict[str, Any]:
        return {} if self.is_complete else presets.values_for(self)

    @classmethod
    def defaults_by_game(cls) -> set[str]:
        return presets.BY_GAME

    def former_preset_values(self) -> list[dict[str, Any]]:
        return presets.former_values(self)

    @property
    def game_version(self) -> str | None:
        return self.task.version

    def learning_rate(self, updates_done: int) -> float:
        return ramped(self.lr, self.final_lr, self.horizon, updates_done)

    def make_pairing(self, other: Config, seats: int | None) -> Pairing:
        return pair_teams(self, other, seats)

    def make_learner(self, split: Split) -> Learner:
        return (DialLearner if self.population == 1 else PopulationLearner)(self, split)
