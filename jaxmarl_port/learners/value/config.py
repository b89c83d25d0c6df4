"""The value-based methods. Those with replay differ only in how they mix the agents' values."""

from dataclasses import dataclass
from typing import Any, ClassVar

from jaxmarl_port.acting.actor import Algorithm
from jaxmarl_port.core.learner import Split
from jaxmarl_port.learners.value import presets
from jaxmarl_port.learners.value.options import PqnOptions, ReplayOptions, ValueOptions
from jaxmarl_port.learners.value.q_learning import PQN, ReplayQLearning
from jaxmarl_port.options.options import fixed
from jaxmarl_port.tasks.task import EnvSpec


@dataclass(frozen=True, kw_only=True)
class _ValueConfig(ValueOptions):
    tables: ClassVar[dict[str, presets.Table]]  # by preset
    learns_turns: ClassVar[bool] = False

    def preset_values(self) -> dict[str, Any]:
        preset = self.preset or "fast"
        wanted = presets.look_up(self.tables[preset], self)
        return super().preset_values() | self.applicable(wanted) | {"preset": preset}

    def former_preset_values(self) -> list[dict[str, Any]]:
        return [{"agent_id": True} if self.env == "levers" else {}]

    @classmethod
    def defaults_by_game(cls) -> set[str]:
        rows = (row for kind, row in cls.tables["fast"].items() if kind != "any")
        return super().defaults_by_game().union(*rows)


@dataclass(frozen=True, kw_only=True)
class _ReplayConfig(_ValueConfig, ReplayOptions):
    tables: ClassVar[dict[str, presets.Table]] = presets.REPLAY

    def former_preset_values(self) -> list[dict[str, Any]]:
        """Earlier releases fitted no warm-up to the budget, and always had double Q."""
        row = presets.look_up(self.tables[self.preset or "fast"], self)
        former = {"learning_starts": row["learning_starts"], "double_q": True}
        return [former | each for each in super().former_preset_values()]

    def make_algorithm(self, spec: EnvSpec, split: Split) -> Algorithm:
        return ReplayQLearning(self, spec, split)


@dataclass(frozen=True, kw_only=True)
class _WithoutMixingNetwork(_ReplayConfig):
    mixer_width: int | None = fixed(None)
    hypernet_width: int | None = fixed(None)
    mixer_gain: float | None = fixed(None)


@dataclass(frozen=True, kw_only=True)
class IqlConfig(_WithoutMixingNetwork):
    """Each agent learns Q-values of its own reward, from replay."""

    method: ClassVar[str] = "iql"

    mixer: str = fixed("none")


@dataclass(frozen=True, kw_only=True)
class VdnConfig(_WithoutMixingNetwork):
    """The sum of the agents' Q-values learns the team's reward, from replay."""

    method: ClassVar[str] = "vdn"

    mixer: str = fixed("sum")


@dataclass(frozen=True, kw_only=True)
class QmixConfig(_ReplayConfig):
    """A monotonic network mixes the agents' Q-values into the team's, which learns from replay."""

    method: ClassVar[str] = "qmix"

    mixer: str = fixed("qmix")


@dataclass(frozen=True, kw_only=True)
class PqnConfig(_ValueConfig, PqnOptions):
    """The team's Q-value learns from fresh lambda-returns, with no replay and no target network."""

    method: ClassVar[str] = "pqn"
    tables: ClassVar[dict[str, presets.Table]] = presets.PQN

    def make_algorithm(self, spec: EnvSpec, split: Split) -> Algorithm:
        return PQN(self, spec, split)
