"""The runs of Deep Monte Carlo: their presets, and the learner and matches that they build."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxmarl_port.core.config import Config
from jaxmarl_port.core.learner import Evaluation, Learner, Pairing, Split
from jaxmarl_port.learners.dmc.learner import DmcLearner
from jaxmarl_port.learners.dmc.pairing import pair_players
from jaxmarl_port.learners.dmc.settings import DmcSettings
from jaxmarl_port.learners.dmc.stored import make_match
from jaxmarl_port.learners.schedules import ramped

_PAPER = {
    "tables": 320,
    "rounds": 10,
    "width": 512,
    "layers": 5,
    "lstm_width": 128,
    "kept_cards": False,
    "optimizer": "rmsprop",
    "lr": 1e-4,
    "averaging": 0.0,
}
_STRONG = {
    "tables": 1024,
    "width": 192,
    "state_width": 384,
    "td_lambda": 0.5,
    "skip_forced": True,
    "hand_shape": True,
    "shared_network": True,
    "win_head": True,
    "optimizer": "muon",
    "lr": 4e-3,
    "final_lr": 1e-5,
    "averaging": 0.0,
}


@dataclass(frozen=True, kw_only=True)
class DmcConfig(DmcSettings):
    """Deep Monte Carlo learns DouDizhu by self-play. --preset paper is DouZero's network."""

    def preset_values(self) -> dict[str, Any]:
        values: dict[str, Any] = {"preset": "fast", "eval_episodes": 200, "final_episodes": 2000}
        values["log_returns"] = True
        if self.preset == "strong":
            return values | _STRONG | {"eval_every": 500}
        if self.preset == "paper":
            return values | _PAPER | {"eval_every": 20}
        return values | {"eval_every": 250}

    def learning_rate(self, updates_done: int) -> float:
        return ramped(self.lr, self.final_lr, self.horizon, updates_done)

    def make_pairing(self, other: Config, seats: int | None) -> Pairing:
        return pair_players(self, other, seats)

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
        match = make_match(self, opponent, deals, search)
        return Evaluation(match.evaluate, None if match.deals is None else len(match.deals))
