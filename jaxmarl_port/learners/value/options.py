"""The options of the value-based methods, and which of them cannot go together."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

from jaxmarl_envs import InputError
from jaxmarl_port.core.config import list_settings
from jaxmarl_port.learners.network_options import NetworkOptions, network_option, optimizer_option
from jaxmarl_port.networks.blocks import Style
from jaxmarl_port.options.options import MAX_COUNT, option
from jaxmarl_port.rl.minibatches import envs_per_group
from jaxmarl_port.rl.replay import sampling_groups

_targets = partial(option, group="Targets")
_exploration = partial(option, group="Exploration", minimum=0, maximum=1)
_replay = partial(option, group="Replay", minimum=1)
_OF_THE_MIXER = ("mixer_width", "hypernet_width", "mixer_gain")


@dataclass(frozen=True, kw_only=True)
class ValueOptions(NetworkOptions):
    mixer: str = network_option(
        "sum",
        "how agents' values make the team's: not at all (IQL), as a sum (VDN), or by a network",
        choices=("none", "sum", "qmix"),
    )
    mixer_width: int | None = network_option(None, "QMIX: the mixer's hidden units", minimum=1)
    hypernet_width: int | None = network_option(
        None, "QMIX: hidden units of the networks that give the mixer's weights", minimum=1
    )
    mixer_gain: float | None = network_option(None, "QMIX: their initial scale", above=0)
    dueling: bool = network_option(False, "split Q into a value and advantages")
    chunk: int = network_option(None, "consecutive steps that are learnt from together", minimum=1)

    optimizer: str = optimizer_option("adam", "or rectified Adam", choices=("adam", "radam"))

    gamma: float = _targets(0.99, "the discount", minimum=0, maximum=1)
    td_lambda: float = _targets(0.0, "the returns' decay; 0 for one step", minimum=0, maximum=1)
    reward_scale: float = _targets(1.0, "multiplies rewards in training", above=0)

    epsilon: float = _exploration(1.0, "an agent's chance of a random action, at first")
    final_epsilon: float = _exploration(0.05, "where that chance falls to")
    epsilon_decay: float = _exploration(0.1, "the share of --schedule-updates over which it falls")

    def applicable(self, wanted: dict[str, Any]) -> dict[str, Any]:
        values = super().applicable(wanted)
        if self.mixer != "qmix":
            values |= dict.fromkeys(_OF_THE_MIXER)
        given = ("n_envs", "rollout", "gru_layers", "chunk")
        values |= {name: getattr(self, name) for name in given if self.is_given(name)}
        if not self.is_given("chunk"):
            values["chunk"] = self.fitting_chunk(values)
        return values

    def fitting_chunk(self, values: dict[str, Any]) -> int:
        """The preset's or, if that does not divide the rollout or serve a GRU, all of it."""
        chunk, rollout = values["chunk"], values["rollout"]
        return rollout if rollout % chunk or (values["gru_layers"] and chunk == 1) else chunk

    def check(self) -> None:
        super().check()
        self.refuse_useless(self.mixer != "qmix", f"--mixer {self.mixer}", *_OF_THE_MIXER)
        if not (self.layers or self.network):
            raise InputError("--layers 0 leaves no dense block. Give 1.")
        self.require_whole_chunks(self.chunk)

    @property
    def style(self) -> Style:
        return replace(super().style, norm_first=True)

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
class ReplayOptions(ValueOptions):
    sizes: ClassVar[tuple[str, ...]] = ("buffer_size", "batch_size", "width")

    buffer_size: int = _replay(100_000, "game steps that it holds, rounded up to whole updates")
    batch_size: int = _replay(32, "sequences in each step of the optimiser")
    gradient_steps: int = _replay(
        None, "in each update; by default in step with --n-envs and --rollout", maximum=65_536
    )
    learning_starts: int = _replay(
        10_000, "game steps before the first of them; by default half a short run", minimum=0
    )
    target_every: int = _targets(
        200, "gradient steps between copies to the target network, in whole updates", minimum=1
    )
    double_q: bool = _targets(True, "the online network picks the action that the target values")

    def applicable(self, wanted: dict[str, Any]) -> dict[str, Any]:
        """More games must not mean fewer gradient steps for each game step."""
        values = super().applicable(wanted)
        growth = values["n_envs"] * values["rollout"] / (wanted["n_envs"] * wanted["rollout"])
        if values["chunk"] == 1:
            values["td_lambda"] = 0.0
        steps = min(max(1, round(wanted["gradient_steps"] * growth)), 65_536)
        return values | {"gradient_steps": steps, "learning_starts": self.fitting_warm_up(values)}

    def fitting_warm_up(self, values: dict[str, Any]) -> int:
        """The preset's, but half the horizon at most. That is unsettled, so `values` give it."""
        size = values["n_envs"] * values["rollout"]
        budget = self.steps if self.is_given("steps") else values.get("steps", self.steps)
        horizon = self.schedule_updates or -(-int(budget) // size)
        return min(values["learning_starts"], horizon * size // 2)

    def check(self) -> None:
        super().check()
        if self.chunk == 1 and self.td_lambda:
            raise InputError("--td-lambda has no use with --chunk 1. Give a longer --chunk.")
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
    epochs: int = optimizer_option(4, "passes over each rollout", minimum=1, maximum=1024)
    minibatches: int = optimizer_option(None, "steps of the optimiser in each pass", minimum=1)

    def applicable(self, wanted: dict[str, Any]) -> dict[str, Any]:
        values = super().applicable(wanted)
        sequences = values["n_envs"] * (values["rollout"] // values["chunk"])
        return values | {"minibatches": math.gcd(values["minibatches"], sequences)}

    def fitting_chunk(self, values: dict[str, Any]) -> int:
        return super().fitting_chunk(values) if values["gru_layers"] else 1

    def check(self) -> None:
        super().check()
        if self.chunk > 1 and not self.gru_layers:
            raise InputError("--chunk has no use with --gru-layers 0. Leave it out.")
        self.require_even_minibatches(self.minibatches, self.chunk)

    @property
    def steps_of_optimizer(self) -> int:
        return self.epochs * self.minibatches

    def can_split(self, count: int) -> bool:
        group = envs_per_group(self.rollout // self.chunk, self.minibatches)
        return self.n_envs % (group * count) == 0
