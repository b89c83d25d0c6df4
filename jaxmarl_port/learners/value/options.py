"""The options of the value-based methods, in parts that each method lists, and their rules."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from jaxmarl_envs import InputError
from jaxmarl_port.core.config import PAPER_OR_FAST, list_settings, preset_option
from jaxmarl_port.learners.network_options import (
    SharedNetworkOptions,
    TrunkOptions,
    network_option,
    optimizer_option,
)
from jaxmarl_port.options.option import BY_PRESET, MAX_COUNT, option
from jaxmarl_port.options.options import Resolver
from jaxmarl_port.rl.minibatches import envs_per_group
from jaxmarl_port.rl.replay import sampling_groups

_targets = partial(option, group="Targets")
_exploration = partial(option, group="Exploration", minimum=0, maximum=1)
_replay = partial(option, group="Replay", minimum=1)
_MOST_GRADIENT_STEPS = 65_536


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

    @property
    def reads_global_state(self) -> bool:
        return self.mixer == "qmix"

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


@dataclass(frozen=True, kw_only=True)
class ReplayOptions(ValueOptions):
    sizes: ClassVar[tuple[str, ...]] = ("buffer_size", "batch_size", "width")

    buffer_size: int = _replay(BY_PRESET, "game steps that it holds, rounded up to whole updates")
    batch_size: int = _replay(BY_PRESET, "sequences in each step of the optimiser")
    gradient_steps: int = _replay(
        BY_PRESET,
        "in each update; by default in step with --n-envs and --rollout",
        maximum=_MOST_GRADIENT_STEPS,
    )
    learning_starts: int = _replay(
        BY_PRESET, "game steps before the first of them; by default half a short run", minimum=0
    )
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
        if rules.is_open("gradient_steps"):  # more games must not mean fewer for each game step
            usual = rules.of_presets["n_envs"] * rules.of_presets["rollout"]
            steps = round(self.gradient_steps * (self.steps_per_update / usual))
            reason = f"is for updates of {usual} steps"
            rules.fit("gradient_steps", min(max(1, steps), _MOST_GRADIENT_STEPS), reason)
        half = self.horizon * self.steps_per_update // 2
        rules.fit("learning_starts", min(self.learning_starts, half), "is over half of this run")

    def check(self) -> None:
        super().check()
        if self.n_envs * self.slots > MAX_COUNT:
            raise InputError(f"A buffer has at most {MAX_COUNT:_} sequences. Lower --buffer-size.")

    def require_learning(self) -> None:
        super().require_learning()
        warm_up = max(each.learning_starts for each in list_settings(self))
        if warm_up > (played := self.total_updates * self.steps_per_update):
            raise InputError(
                f"This run would end after {played:,} steps, before --learning-starts {warm_up}, "
                "with no weight changed. Raise --steps, or lower --learning-starts."
            )

    @property
    def slots(self) -> int:
        """Sequences that the buffer holds for each environment."""
        return -(-self.buffer_size // self.steps_per_update) * (self.rollout // self.chunk)

    @property
    def doubles_q(self) -> bool:
        return self.double_q

    @property
    def steps_of_optimizer(self) -> int:
        return self.gradient_steps

    def can_split(self, count: int) -> bool:
        return sampling_groups(self.n_envs, self.batch_size) % count == 0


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
        if self.mixer != "qmix":
            sizes = dict.fromkeys(("mixer_width", "hypernet_width", "mixer_gain"))
            rules.require(f"--mixer {self.mixer}", **sizes)
        self.fit_minibatches(rules, self.minibatches, self.chunk)

    @property
    def steps_of_optimizer(self) -> int:
        return self.epochs * self.minibatches

    def can_split(self, count: int) -> bool:
        group = envs_per_group(self.rollout // self.chunk, self.minibatches)
        return self.n_envs % (group * count) == 0
