"""The options of the value-based methods, in parts that each method lists, and their rules."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import flax.linen as nn

from jaxmarl_envs import InputError
from jaxmarl_port.core.config import PAPER_OR_FAST, preset_option
from jaxmarl_port.learners.network_options import (
    SharedNetworkOptions,
    TrunkOptions,
    network_option,
    optimizer_option,
)
from jaxmarl_port.learners.replay import ReplayConfig
from jaxmarl_port.options.option import BY_PRESET, flag, option
from jaxmarl_port.options.options import Resolver
from jaxmarl_port.rl.minibatches import envs_per_group
from jaxmarl_port.tasks.task import EnvSpec

_targets = partial(option, group="Targets")
_exploration = partial(option, group="Exploration", minimum=0, maximum=1)
_OF_QMIX = "mixer_width", "hypernet_width", "mixer_gain"


class _Unmixed:
    """What a method has, unless it lists the part that makes it an option, or says otherwise."""

    mixer: str = "none"
    mixer_width: int | None = None
    hypernet_width: int | None = None
    mixer_gain: float | None = None


@dataclass(frozen=True, kw_only=True)
class ValueOptions(_Unmixed, TrunkOptions, SharedNetworkOptions):
    preset: str | None = preset_option("fast", *PAPER_OR_FAST)

    dueling: bool = network_option(BY_PRESET, "split Q into a value and advantages")
    wait_value: bool = network_option(
        BY_PRESET, "an agent that is not alive has one value, of waiting, and none for actions"
    )
    chunk: int = network_option(
        BY_PRESET, "consecutive steps that are learnt from together", minimum=1
    )
    optimizer: str = optimizer_option(BY_PRESET, "or rectified Adam", choices=("adam", "radam"))

    gamma: float = _targets(BY_PRESET, "the discount", minimum=0, maximum=1)
    td_lambda: float = _targets(
        BY_PRESET, "the returns' decay; 0 for one step", minimum=0, maximum=1
    )
    reward_scale: float = _targets(BY_PRESET, "multiplies rewards in training", above=0)

    epsilon: float = _exploration(BY_PRESET, "an agent's chance of a random action, at first")
    final_epsilon: float = _exploration(BY_PRESET, "where that chance falls to")
    epsilon_decay_share: float = _exploration(
        BY_PRESET, "the share of --schedule-updates over which it falls"
    )

    def apply_rules(self, rules: Resolver) -> None:
        super().apply_rules(rules)
        if self.gru_layers and self.chunk == 1:
            rules.prefer("--gru-layers", chunk=self.rollout)
        self.fit_chunk(rules, self.chunk, otherwise=self.rollout)

    def check(self) -> None:
        super().check()
        if not (self.layers or self.network):
            raise InputError("--layers 0 leaves no dense block. Give 1.")
        if self.has_own_mixer and self.mixer == "none":
            raise InputError(
                "Independent learners have no mixer, so make_mixer has no use. Subclass "
                "VdnConfig, QmixConfig or PqnConfig."
            )

    def make_mixer(self, spec: EnvSpec) -> nn.Module | None:
        """A subclass may give a Flax module, from `MixerInputs` to the team's value, [N]."""
        return None

    @property
    def has_own_mixer(self) -> bool:
        return type(self).make_mixer is not ValueOptions.make_mixer

    @property
    def reads_global_state(self) -> bool:
        return self.mixer == "qmix" or self.has_own_mixer

    @property
    def needs_team_reward(self) -> bool:
        return self.mixer != "none"

    @property
    def doubles_q(self) -> bool:
        return False

    @property
    @abstractmethod
    def steps_of_optimizer(self) -> int:
        """In one update."""


@dataclass(frozen=True, kw_only=True)
class MixingNetworkOptions(ValueOptions):
    mixer_width: int | None = network_option(BY_PRESET, "QMIX: the mixer's hidden units", minimum=1)
    hypernet_width: int | None = network_option(
        BY_PRESET, "QMIX: hidden units of the networks that give the mixer's weights", minimum=1
    )
    mixer_gain: float | None = network_option(BY_PRESET, "QMIX: their initial scale", above=0)

    def apply_rules(self, rules: Resolver) -> None:
        super().apply_rules(rules)
        for name in _OF_QMIX if self.has_own_mixer and not self.is_settled else ():
            if name in self.given_options:
                rules.remarks.append(f"{flag(name)} has no effect unless your make_mixer reads it.")


@dataclass(frozen=True, kw_only=True)
class ReplayOptions(ReplayConfig, ValueOptions):
    sizes: ClassVar[tuple[str, ...]] = ("buffer_size", "batch_size", "width")

    target_every: int = _targets(
        BY_PRESET,
        "gradient steps between copies to the target network, in whole updates",
        minimum=1,
    )
    double_q: bool = _targets(
        BY_PRESET, "the online network picks the action that the target values"
    )

    def apply_rules(self, rules: Resolver) -> None:
        super().apply_rules(rules)
        if self.chunk == 1:
            rules.require("--chunk 1", td_lambda=0.0)

    @property
    def doubles_q(self) -> bool:
        return self.double_q

    @property
    def steps_of_optimizer(self) -> int:
        return self.gradient_steps


@dataclass(frozen=True, kw_only=True)
class PqnOptions(ValueOptions):
    mixer: str = network_option(
        "sum",
        "how agents' values make the team's: not at all (IQL), as a sum (VDN), or by a network",
        choices=("none", "sum", "qmix"),
    )
    epochs: int = optimizer_option(BY_PRESET, "passes over each rollout", minimum=1, maximum=1024)
    minibatches: int = optimizer_option(BY_PRESET, "steps of the optimiser in each pass", minimum=1)

    def apply_rules(self, rules: Resolver) -> None:
        if not self.gru_layers:
            rules.require("--gru-layers 0", chunk=1)
        super().apply_rules(rules)
        if self.has_own_mixer:
            rules.require("a mixer of your own", mixer="sum")
        if self.mixer != "qmix":
            rules.require(f"--mixer {self.mixer}", **dict.fromkeys(_OF_QMIX))
        self.fit_minibatches(rules, self.minibatches, self.chunk)

    @property
    def steps_of_optimizer(self) -> int:
        return self.epochs * self.minibatches

    def can_split(self, count: int) -> bool:
        group = envs_per_group(self.rollout // self.chunk, self.minibatches)
        return self.n_envs % (group * count) == 0
