"""The runs of Deep Monte Carlo: the learner and matches that they build."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import Config
from jaxmarl_port.core.learner import Evaluation, Learner, Pairing, Split
from jaxmarl_port.learners.dmc.evaluation import pair_players
from jaxmarl_port.learners.dmc.learner import DmcLearner
from jaxmarl_port.learners.dmc.options import DmcOptions
from jaxmarl_port.learners.dmc.presets import PRESETS
from jaxmarl_port.learners.dmc.stored import make_match
from jaxmarl_port.learners.schedules import ramped


@dataclass(frozen=True, kw_only=True)
class DmcConfig(DmcOptions):
    """Deep Monte Carlo learns DouDizhu by self-play. --preset paper is DouZero's network."""

    preset_rows = PRESETS

    def learning_rate(self, updates_done: int) -> float:
        return ramped(self.lr, self.final_lr, self.horizon, updates_done)

    def make_pairing(self, other: Config) -> Pairing:
        return pair_players(self, other)

    def make_learner(self, split: Split) -> Learner:
        return DmcLearner(self, split)

    def make_evaluation(
        self,
        opponent: str | None = None,
        deals: Path | None = None,
        search: bool = False,
        **choices: Any,
    ) -> Evaluation:
        self.refuse_choices(choices)
        if not isinstance(opponent, str | None):
            raise InputError("A dmc run meets one --opponent at a time. Name one.")
        match = make_match(self, opponent, deals, search)
        return Evaluation(match.evaluate, None if match.deals is None else len(match.deals))
