"""The actor-critic's methods: each lists its parts, its presets and its algorithm."""

from dataclasses import dataclass
from typing import Any

from jaxmarl_envs import InputError
from jaxmarl_port.acting.actor import Algorithm
from jaxmarl_port.core.learner import Split
from jaxmarl_port.learners.actor_critic import presets
from jaxmarl_port.learners.actor_critic.happo import HAPPO
from jaxmarl_port.learners.actor_critic.mat import MAT
from jaxmarl_port.learners.actor_critic.mmd import MMD
from jaxmarl_port.learners.actor_critic.options import (
    ChannelOptions,
    JointUpdateOptions,
    MatOptions,
    MmdOptions,
    SharingOptions,
    TwoNetworkOptions,
    VariantOptions,
    channel_option,
)
from jaxmarl_port.learners.actor_critic.ppo import PPO
from jaxmarl_port.learners.actor_critic.talking import GatedPPO, TalkingPPO
from jaxmarl_port.networks.channels import Talk
from jaxmarl_port.options.options import Resolver
from jaxmarl_port.tasks.task import EnvSpec


@dataclass(frozen=True, kw_only=True)
class MappoConfig(SharingOptions, VariantOptions, TwoNetworkOptions, JointUpdateOptions):
    """Agents learn by PPO or A2C, with a critic that reads the global state."""

    method = "mappo"
    preset_rows = presets.MAPPO

    def make_algorithm(self, spec: EnvSpec, split: Split) -> Algorithm:
        return PPO(self, spec, split)


@dataclass(frozen=True, kw_only=True)
class IppoConfig(MappoConfig):
    """Agents learn by PPO or A2C, with a critic that reads only the agent's own observation."""

    method = "ippo"
    preset_rows = presets.IPPO

    critic: str = "local"


@dataclass(frozen=True, kw_only=True)
class HtsConfig(MappoConfig):
    """PPO or A2C on HTS-RL's schedule, which plays one rollout while it learns from the last."""

    method = "hts"
    preset_rows = presets.HTS

    env: str = "football/academy_empty_goal_close"
    schedule: str = "overlap"


@dataclass(frozen=True, kw_only=True)
class MmdConfig(MmdOptions, MappoConfig):
    """Magnetic mirror descent: PPO whose self-play settles near an equilibrium."""

    method = "mmd"
    preset_rows = presets.MMD

    env: str = "poker/leduc"

    def make_algorithm(self, spec: EnvSpec, split: Split) -> Algorithm:
        return MMD(self, spec, split)


@dataclass(frozen=True, kw_only=True)
class HappoConfig(TwoNetworkOptions):
    """Each agent has its own actor. They take their PPO steps in turn, under one central critic."""

    method = "happo"
    preset_rows = presets.HAPPO
    share_params = False
    has_one_critic = True
    needs_team_reward = True

    def make_algorithm(self, spec: EnvSpec, split: Split) -> Algorithm:
        return HAPPO(self, spec, split)


@dataclass(frozen=True, kw_only=True)
class MatConfig(MatOptions, JointUpdateOptions):
    """A transformer sees every agent's observation, and picks their actions one after another."""

    method = "mat"
    preset_rows = presets.MAT
    needs_team_reward = True

    def make_algorithm(self, spec: EnvSpec, split: Split) -> Algorithm:
        return MAT(self, spec, split)


@dataclass(frozen=True, kw_only=True)
class _Talking(ChannelOptions, VariantOptions, TwoNetworkOptions, JointUpdateOptions):
    """Agents that share one actor, which holds their channel."""

    preset_rows = presets.TALKING

    env: str = "traffic_junction/easy"

    def first_values(self) -> dict[str, Any]:
        if self.given_options.get("preset") == "paper":
            raise InputError(
                f"{self.method} has no --preset paper, as it learns by PPO and its authors' "
                "agents did not. Leave it out."
            )
        return super().first_values()

    def make_algorithm(self, spec: EnvSpec, split: Split) -> Algorithm:
        return (GatedPPO if self.talk.form == "gate" else TalkingPPO)(self, spec, split)


@dataclass(frozen=True, kw_only=True)
class CommNetConfig(_Talking):
    """Each agent hears the mean of the others' states. All learn by PPO from the team's reward."""

    method = "commnet"
    needs_team_reward = True


@dataclass(frozen=True, kw_only=True)
class Ic3NetConfig(_Talking):
    """As CommNet, but each agent chooses when to send, and learns by PPO from its own reward."""

    method = "ic3net"
    preset_rows = presets.IC3NET

    gate: bool = channel_option(True, "learn when to send, or hold every gate open")

    @property
    def talk(self) -> Talk:
        return Talk("gate", self.rounds) if self.gate and not self.silent else super().talk

    def apply_rules(self, rules: Resolver) -> None:
        super().apply_rules(rules)
        if self.silent:
            rules.require("--silent", gate=True)


@dataclass(frozen=True, kw_only=True)
class TarMacConfig(_Talking):
    """Each agent weighs the messages by attention. All learn by PPO from the team's reward."""

    method = "tarmac"
    needs_team_reward = True

    key_width: int = channel_option(Talk.key_width, "numbers in a key, and in a query", minimum=1)
    message_width: int = channel_option(Talk.message_width, "numbers in a message", minimum=1)

    @property
    def talk(self) -> Talk:
        attention = Talk("attention", self.rounds, self.key_width, self.message_width)
        return super().talk if self.silent else attention

    def apply_rules(self, rules: Resolver) -> None:
        super().apply_rules(rules)
        if self.silent:
            rules.require("--silent", key_width=Talk.key_width, message_width=Talk.message_width)
