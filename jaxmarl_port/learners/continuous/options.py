"""The options of the methods for continuous actions, and their rules."""

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, cast

from gymnasium.spaces import Box

from jaxmarl_envs import InputError
from jaxmarl_envs.bounds import has_range
from jaxmarl_port.core.config import preset_option
from jaxmarl_port.learners.network_options import (
    SharedNetworkOptions,
    network_option,
    optimizer_option,
)
from jaxmarl_port.learners.replay import ReplayConfig
from jaxmarl_port.options.option import BY_PRESET, option
from jaxmarl_port.options.options import Resolver

_targets = partial(option, group="Targets")
_exploration = partial(option, group="Exploration", minimum=0)
_NOISE_CLIP = 0.5


@dataclass(frozen=True, kw_only=True)
class ContinuousOptions(ReplayConfig, SharedNetworkOptions):
    sizes: ClassVar[tuple[str, ...]] = ("buffer_size", "batch_size", "width")

    preset: str | None = preset_option("fast", "those that learn most per second", "fast")

    critic: str = network_option(
        BY_PRESET,
        "central: one for each side, of its mean reward; agent: one for each agent, of its own; "
        "local: likewise, but it sees only that agent's observation and action",
        choices=("central", "agent", "local"),
    )
    twin_critics: bool = network_option(BY_PRESET, "two of each critic, and the lower is believed")
    share_params: bool = network_option(
        BY_PRESET, "one actor and critic for all agents, or their own for each"
    )
    layer_norm: bool = network_option(BY_PRESET, "LayerNorm in each block")

    critic_lr: float = optimizer_option(BY_PRESET, "the critics' rate", minimum=0)
    actor_every: int = optimizer_option(
        BY_PRESET, "steps of the critics for each of the actors and the targets", minimum=1
    )
    teammates: str = optimizer_option(
        "current",
        "the others' actions in an actor's loss: their policies', the buffer's, or their policies' "
        "as the actors step in a random order, as in HASAC",
        choices=("current", "replayed", "in_turn"),
    )

    gamma: float = _targets(BY_PRESET, "the discount", minimum=0, maximum=1)
    tau: float = _targets(
        BY_PRESET, "the share of the way that target networks move in a step", above=0, maximum=1
    )
    return_steps: int = _targets(
        BY_PRESET, "rewards in a return, unless the episode or the rollout ends first", minimum=1
    )
    reward_scale: float = _targets(1.0, "multiplies rewards in training", above=0)

    def apply_rules(self, rules: Resolver) -> None:
        super().apply_rules(rules)
        self._require_continuous_actions()
        if self.teammates == "in_turn":
            rules.require("--teammates in_turn", share_params=False)
        if not self.share_params:
            rules.require("--no-share-params", agent_id=False)
        if self.network is not None:  # a critic reads the actions after that network
            rules.prefer("--network", layers=rules.of_presets.get("layers", self.layers))
        whole = -(-self.gradient_steps // self.actor_every) * self.actor_every
        rules.fit("gradient_steps", whole, f"is no multiple of --actor-every {self.actor_every}")
        reason = f"is longer than --rollout {self.rollout}"
        rules.fit("return_steps", min(self.return_steps, self.rollout), reason)

    def _require_continuous_actions(self) -> None:
        spec = self.task.spec
        if not isinstance(spec.action_space, Box):
            has_them = "continuous_actions" in self.game_parameters.declared
            fix = "Add --env-options continuous_actions=true, or use" if has_them else "Use"
            raise InputError(
                f"{self.method} needs continuous actions, but those of {self.env} are discrete: "
                f"{spec.action_space}. {fix} a method such as mappo or qmix."
            )

    def check(self) -> None:
        super().check()
        if not self.layers:
            raise InputError("--layers 0 leaves the critics linear in the actions. Give 1 or more.")
        if self.gradient_steps % self.actor_every:
            raise InputError(
                f"--actor-every {self.actor_every} does not divide --gradient-steps "
                f"{self.gradient_steps}. Change one of them."
            )
        if self.return_steps > self.rollout:
            raise InputError(
                f"A return stops at the end of a rollout, so --return-steps {self.return_steps} "
                f"needs a longer --rollout than {self.rollout}. Change one of them."
            )
        if self.critic == "local" and self.teammates != "current":
            raise InputError("--critic local sees no teammate's action. Leave out --teammates.")

    @property
    def reads_global_state(self) -> bool:
        return self.critic != "local"


@dataclass(frozen=True, kw_only=True)
class SoftOptions(ContinuousOptions):
    alpha: float = _exploration(BY_PRESET, "the weight of each agent's entropy, at first")
    alpha_lr: float = _exploration(BY_PRESET, "the rate at which it is learnt; 0 holds it fixed")
    target_entropy: float = option(
        BY_PRESET,
        "what alpha steers to, for each component of an action that runs from -1 to 1",
        group="Exploration",
    )

    def apply_rules(self, rules: Resolver) -> None:
        super().apply_rules(rules)
        if not (self.alpha_lr or self.is_settled):
            rules.require("--alpha-lr 0", target_entropy=rules.of_presets["target_entropy"])

    def check(self) -> None:
        super().check()
        space = cast(Box, self.task.spec.action_space)
        if self.target_entropy >= math.log(2) and has_range(space.low, space.high).all():
            raise InputError(
                f"--target-entropy {self.target_entropy:g} is beyond even a uniform action's, "
                "which is ln 2, so alpha would grow for ever. Lower it; -1 is usual."
            )
        if self.alpha_lr and not self.alpha:
            raise InputError("--alpha 0 cannot be learnt from. Raise it, or add --alpha-lr 0.")


@dataclass(frozen=True, kw_only=True)
class DeterministicOptions(ContinuousOptions):
    algo: str = _targets(
        "maddpg",
        "matd3 makes --twin-critics, --actor-every 2 and --target-noise 0.2 the defaults",
        choices=("maddpg", "matd3"),
    )
    target_noise: float = _targets(
        BY_PRESET, "the deviation of the noise on the target's actions", minimum=0
    )
    target_noise_clip: float = _targets(_NOISE_CLIP, "the most that it changes one by", above=0)
    noise: float = _exploration(
        BY_PRESET, "the deviation of the noise on each action, which runs from -1 to 1"
    )
    logit_penalty: float = _exploration(
        BY_PRESET, "the weight of an actor's squared outputs before tanh, which could saturate"
    )

    def apply_rules(self, rules: Resolver) -> None:
        super().apply_rules(rules)
        if not self.target_noise:
            rules.require("--target-noise 0", target_noise_clip=_NOISE_CLIP)
