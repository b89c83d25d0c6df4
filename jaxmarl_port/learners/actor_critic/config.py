"""The actor-critic's methods."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from jaxmarl_envs import InputError
from jaxmarl_port.acting.actor import Algorithm
from jaxmarl_port.core.learner import Split
from jaxmarl_port.learners.actor_critic import papers, presets
from jaxmarl_port.learners.actor_critic.happo import HAPPO
from jaxmarl_port.learners.actor_critic.mat import MAT
from jaxmarl_port.learners.actor_critic.options import (
    ActorCriticOptions,
    ChannelOptions,
    MatOptions,
    channel_option,
)
from jaxmarl_port.learners.actor_critic.ppo import PPO
from jaxmarl_port.learners.actor_critic.talking import GatedPPO, TalkingPPO
from jaxmarl_port.networks.channels import Talk
from jaxmarl_port.options.options import changed, describe, fixed, flag
from jaxmarl_port.tasks.env_options import read_env_options, write_env_options
from jaxmarl_port.tasks.task import EnvSpec


@dataclass(frozen=True, kw_only=True)
class ActorCriticConfig(ActorCriticOptions):
    algorithm: ClassVar[type[PPO]] = PPO
    paper: ClassVar[papers.Paper]  # whose settings --preset paper has
    tuned: ClassVar[dict[str, Any]] = {}  # where its --preset fast differs from MAPPO's

    def make_algorithm(self, spec: EnvSpec, split: Split) -> Algorithm:
        return self.algorithm(self, spec, split)

    def preset_values(self) -> dict[str, Any]:
        preset = self.preset or "fast"
        wanted = presets.fast(self) | self.tuned if preset == "fast" else self.paper.values(self)
        return super().preset_values() | self.applicable(wanted) | {"preset": preset}

    def preset_env_options(self) -> dict[str, Any]:
        return self.paper.env_options(self) if self.preset == "paper" else {}

    def former_preset_values(self) -> list[dict[str, Any]]:
        defaults = {name: spec.default for name, spec in describe(type(self)).items()}
        return [self.paper.former_values(self, defaults)] if self.preset == "paper" else []

    def readings(self, stored: Mapping[str, Any]) -> Iterator[Self]:
        """Earlier releases' `paper` added fewer of the game's options, and not MAT's reward."""
        given = read_env_options(vars(self)["as_given"].get("env_options"))
        later = papers.LATER_ENV_OPTIONS - given.keys()
        for reading in super().readings(stored):
            yield reading
            options = read_env_options(reading.env_options)
            if later & options.keys():
                former = {name: value for name, value in options.items() if name not in later}
                if self.preset == "paper":
                    former |= self.paper.former_env_options(reading) | given
                yield changed(reading, env_options=write_env_options(former))

    @classmethod
    def defaults_by_game(cls) -> set[str]:
        return super().defaults_by_game() | presets.BY_GAME


@dataclass(frozen=True, kw_only=True)
class MappoConfig(ActorCriticConfig):
    """Agents learn by PPO or A2C, with a critic that reads the global state."""

    method: ClassVar[str] = "mappo"
    paper: ClassVar[papers.Paper] = papers.MAPPO

    former_array_names: ClassVar[dict[str, str]] = {
        "state/optimizer": "state/algorithm/optimizer",
        "state/normalizers": "state/algorithm/normalizers",
        "games/critic_hidden": "games/algorithm",
        "games/playing/hidden": "games/rollout/carry",
        "games/playing/earned": "games/rollout/episode_return",
        "games/playing": "games/rollout",
    }

    def former_preset_values(self) -> list[dict[str, Any]]:
        if self.preset == "paper" or (former := presets.former_fast(self)) is None:
            return super().former_preset_values()
        defaults = {name: spec.default for name, spec in describe(type(self)).items()}
        return [{name: (defaults | former)[name] for name in self.defaults_by_game()}]


@dataclass(frozen=True, kw_only=True)
class IppoConfig(MappoConfig):
    """Agents learn by PPO or A2C, with a critic that reads only the agent's own observation."""

    method: ClassVar[str] = "ippo"
    paper: ClassVar[papers.Paper] = papers.IPPO

    critic: str = "local"


@dataclass(frozen=True, kw_only=True)
class HtsConfig(MappoConfig):
    """PPO or A2C on HTS-RL's schedule, which plays one rollout while it learns from the last."""

    method: ClassVar[str] = "hts"
    paper: ClassVar[papers.Paper] = papers.HTS

    env: str = "football/academy_empty_goal_close"
    schedule: str = "overlap"


@dataclass(frozen=True, kw_only=True)
class _InTurn(ActorCriticConfig):
    """Agents that come one after another, and share one reward and a plain value head."""

    algo: str = fixed("ppo")
    delayed_gradient: bool | None = fixed(None)
    component_ratios: bool = fixed(False)
    critic_head: str = fixed("value")
    actor_value_weight: float = fixed(0.0)

    @property
    def needs_team_reward(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class HappoConfig(_InTurn):
    """Each agent has its own actor. They take their PPO steps in turn, under one central critic."""

    method: ClassVar[str] = "happo"
    algorithm: ClassVar[type[PPO]] = HAPPO
    paper: ClassVar[papers.Paper] = papers.HAPPO

    share_params: bool = fixed(False)
    agent_id: bool = fixed(False)
    critic: str = fixed("central")
    shared_trunk: bool = fixed(False)
    mask_dead: str = fixed("policy")
    popart: bool = fixed(False)
    standardize_inputs: bool = fixed(False)

    @property
    def has_one_critic(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class MatConfig(_InTurn, MatOptions):
    """A transformer sees every agent's observation, and picks their actions one after another."""

    method: ClassVar[str] = "mat"
    algorithm: ClassVar[type[PPO]] = MAT
    paper: ClassVar[papers.Paper] = papers.MAT
    tuned: ClassVar[dict[str, Any]] = presets.FAST_MAT

    share_params: bool = fixed(True)
    critic: str = fixed("local")
    shared_trunk: bool = fixed(True)
    critic_lr: float | None = fixed(None)
    layer_norm: bool = fixed(True)
    gru_layers: int = fixed(0)
    chunk: int | None = fixed(None)
    influence_layers: int = fixed(0)
    head_layers: int = fixed(0)

    def applicable(self, wanted: dict[str, Any]) -> dict[str, Any]:
        return super().applicable(wanted) | {"layers": 1}

    def check(self) -> None:
        super().check()
        if not self.layers:
            raise InputError("--layers 0 leaves the observation no embedding. Give 1.")
        if self.width % self.heads:
            raise InputError(
                f"--heads {self.heads} does not divide --width {self.width}. Change one of them."
            )


@dataclass(frozen=True, kw_only=True)
class _Talking(ActorCriticConfig, ChannelOptions):
    """Agents that share one actor, which holds their channel."""

    env: str = "traffic_junction/easy"
    component_ratios: bool = fixed(False)
    share_params: bool = fixed(True)
    shared_trunk: bool = fixed(False)

    def make_algorithm(self, spec: EnvSpec, split: Split) -> Algorithm:
        return (GatedPPO if self.talk.form == "gate" else TalkingPPO)(self, spec, split)

    def preset_values(self) -> dict[str, Any]:
        if self.preset == "paper":
            raise InputError(
                f"{self.method} has no --preset paper, as it learns by PPO and its authors' "
                "agents did not. Leave it out."
            )
        return super().preset_values()


@dataclass(frozen=True, kw_only=True)
class CommNetConfig(_Talking):
    """Each agent hears the mean of the others' states. All learn by PPO from the team's reward."""

    method: ClassVar[str] = "commnet"

    @property
    def needs_team_reward(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class Ic3NetConfig(_Talking):
    """As CommNet, but each agent chooses when to send, and learns by PPO from its own reward."""

    method: ClassVar[str] = "ic3net"
    tuned: ClassVar[dict[str, Any]] = {"critic": "agent"}

    gate: bool = channel_option(True, "learn when to send, or hold every gate open")

    @property
    def talk(self) -> Talk:
        return Talk("gate", self.rounds) if self.gate and not self.silent else super().talk

    def check(self) -> None:
        super().check()
        if self.silent and not self.gate:
            raise InputError("--no-gate has no use with --silent. Leave it out.")


@dataclass(frozen=True, kw_only=True)
class TarMacConfig(_Talking):
    """Each agent weighs the messages by attention. All learn by PPO from the team's reward."""

    method: ClassVar[str] = "tarmac"

    key_width: int = channel_option(Talk.key_width, "numbers in a key, and in a query", minimum=1)
    message_width: int = channel_option(Talk.message_width, "numbers in a message", minimum=1)

    @property
    def needs_team_reward(self) -> bool:
        return True

    @property
    def talk(self) -> Talk:
        attention = Talk("attention", self.rounds, self.key_width, self.message_width)
        return super().talk if self.silent else attention

    def check(self) -> None:
        super().check()
        for name in ("key_width", "message_width"):
            if self.silent and getattr(self, name) != getattr(Talk, name):
                raise InputError(f"{flag(name)} has no use with --silent. Leave it out.")
