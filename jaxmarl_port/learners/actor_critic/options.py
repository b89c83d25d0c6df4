"""The options of the actor-critics, in parts that each method lists, and their rules."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from gymnasium.spaces import Box, MultiDiscrete

from jaxmarl_envs import InputError
from jaxmarl_port.core.config import PAPER_OR_FAST, preset_option
from jaxmarl_port.learners.network_options import (
    HANABI_ENCODER,
    NetworkOptions,
    SharedNetworkOptions,
    TrunkOptions,
    network_option,
    optimizer_option,
)
from jaxmarl_port.networks.channels import Talk
from jaxmarl_port.options.option import BY_PRESET, option
from jaxmarl_port.options.options import Resolver
from jaxmarl_port.rl.minibatches import envs_per_group

_loss = partial(option, group="Loss")
_returns = partial(option, group="Returns")
channel_option = partial(option, group="Channel")


class _PlainPpo:
    """What a method has, unless it lists the part that makes it an option, or says otherwise."""

    algo: str = "ppo"
    anneal_entropy_to: float | None = None
    delayed_gradient: bool | None = None
    critic: str = "central"
    death_masking: bool = False
    critic_head: str = "value"
    actor_value_weight: float = 0.0
    share_params: bool = True
    shared_trunk: bool = False
    component_ratios: bool = False
    critic_lr: float | None = None
    chunk: int | None = None
    influence_layers: int = 0
    head_layers: int = 0
    value_gain: float = 1.0
    mask_dead: str = "policy"
    popart: bool = False
    standardize_inputs: bool = False


@dataclass(frozen=True, kw_only=True)
class ActorCriticOptions(_PlainPpo, NetworkOptions):
    """Those that every actor-critic has. An option is None where it does not apply."""

    preset: str | None = preset_option("fast", *PAPER_OR_FAST)

    epochs: int = _loss(BY_PRESET, "passes over each rollout", minimum=1, maximum=1024)
    minibatches: int = _loss(BY_PRESET, "steps of the optimiser in each pass", minimum=1)
    clip: float | None = _loss(BY_PRESET, "PPO: how far from 1 a ratio still pays", above=0)
    value_clip: float | None = _loss(
        BY_PRESET, "PPO: how far a value may move, in normalised units", above=0
    )
    entropy: float = _loss(BY_PRESET, "the weight of the policy's entropy", minimum=0)
    value_weight: float = _loss(BY_PRESET, "the weight of the critic's loss", minimum=0)
    huber: float = _loss(BY_PRESET, "the error beyond which the critic's loss is linear", above=0)
    normalize_advantages: bool = _loss(BY_PRESET, "standardise each rollout's advantages")
    extra_loss: str | Callable[..., Any] | None = _loss(
        None, "module:function of your own, added to the loss", names_code=True
    )
    extra_loss_weight: float = _loss(1.0, "the weight of --extra-loss")
    lagged_values: bool = _loss(
        BY_PRESET, "overlap: take advantages from the lagged critic, as a delayed gradient does"
    )

    gamma: float = _returns(BY_PRESET, "the discount", minimum=0, maximum=1)
    gae: bool = _returns(True, "generalised advantage estimation, or plain returns")
    gae_lambda: float | None = _returns(BY_PRESET, "GAE's decay", minimum=0, maximum=1)
    proper_time_limits: bool = _returns(
        BY_PRESET, "bootstrap at a time limit, or treat it as the end"
    )
    value_norm: bool = _returns(BY_PRESET, "train values against standardised returns")

    gain: float = network_option(
        BY_PRESET, "the scale of the action layer's initial weights", minimum=0
    )
    max_std: float | None = network_option(
        BY_PRESET, "Box: a deviation is this times a sigmoid; if not set, unbounded", above=0
    )

    def apply_rules(self, rules: Resolver) -> None:
        super().apply_rules(rules)
        if self.algo == "a2c":
            rules.require("--algo a2c", clip=None, value_clip=None, epochs=1, minibatches=1)
        if self.component_ratios and not isinstance(self.task.spec.action_space, MultiDiscrete):
            rules.prefer("an action of one component", component_ratios=False)
        if not self.gae:
            rules.require("--no-gae", gae_lambda=None)
        if self.popart:
            rules.require("--popart", value_norm=False, lagged_values=False)
        if self.schedule == "sync":
            rules.require("--schedule sync", lagged_values=False)
        if self.agent_id and not rules.is_open("agent_id"):
            rules.prefer("--agent-id", share_params=True)
        if not self.share_params:
            rules.require("--no-share-params", agent_id=False)
        if self.shared_trunk:
            rules.require("--shared-trunk, which has one optimiser", critic_lr=None)
        if not self.gru_layers:
            rules.require("--gru-layers 0", chunk=None)
        self.fit_chunk(rules, self.chunk, otherwise=None)
        self.fit_minibatches(rules, self.minibatches, self.sequence_length)

    def check(self) -> None:
        super().check()
        if not (self.layers or self.shared_trunk or self.network):
            raise InputError("--layers 0 leaves no dense block without --shared-trunk. Give 1.")
        if self.encoder == HANABI_ENCODER and (self.standardize_inputs or self.critic == "agent"):
            raise InputError(
                "--encoder hanabi reads the game's own observation or global state, so it cannot "
                "go with --standardize-inputs or --critic agent. Use --encoder auto."
            )
        if self.extra_loss is None and self.extra_loss_weight != 1:
            raise InputError("--extra-loss-weight has no use without --extra-loss. Leave it out.")
        if self.schedule == "sync" and self.delayed_gradient:
            raise InputError("--delayed-gradient has no use with --schedule sync. Leave it out.")
        if self.schedule == "overlap" and self.delays_gradient and self.popart:
            raise InputError(
                "--popart rescales weights, which a delayed gradient cannot follow. "
                "Add --no-delayed-gradient, or leave it out."
            )

    def require_learning(self) -> None:
        super().require_learning()
        if self.normalize_advantages and self.steps_per_update == 1:
            raise InputError(
                "An update of one step has no advantages to compare, so standardising them leaves "
                "nothing to learn from. Raise --n-envs or --rollout, or add "
                "--no-normalize-advantages."
            )

    @property
    def reads_global_state(self) -> bool:
        return self.critic != "local"

    @property
    def has_one_critic(self) -> bool:
        """Whether agents with actors of their own share one."""
        return False

    @property
    def delays_gradient(self) -> bool:
        return self.algo == "a2c" if self.delayed_gradient is None else self.delayed_gradient

    @property
    def sequence_length(self) -> int:
        """Consecutive steps that stay together in a minibatch."""
        return (self.chunk or self.rollout) if self.gru_layers else 1

    @property
    def sequences_per_env(self) -> int:
        return self.rollout // self.sequence_length

    def can_split(self, count: int) -> bool:
        return self.n_envs % (envs_per_group(self.sequences_per_env, self.minibatches) * count) == 0


@dataclass(frozen=True, kw_only=True)
class VariantOptions(ActorCriticOptions):
    """Other losses and critics. Agents that take their steps in turn have none."""

    algo: str = _loss("ppo", "the policy's loss", choices=("ppo", "a2c"))
    anneal_entropy_to: float | None = _loss(
        BY_PRESET,
        "the share of --entropy left after --schedule-updates, to which it falls geometrically",
        above=0,
        maximum=1,
    )
    delayed_gradient: bool | None = _loss(
        None,
        "overlap: work out each step at the weights that played, and add it to the current ones; "
        "by default for A2C, as PPO's ratios allow for the lag",
    )
    critic: str = network_option(
        BY_PRESET,
        "reads the global state (MAPPO), the agent's observation (IPPO), or both for each agent",
        choices=("central", "local", "agent"),
    )
    death_masking: bool = network_option(
        BY_PRESET, "with --critic agent: the critic of a dead agent reads only zeros"
    )
    critic_head: str = network_option(
        "value", "a state value, Q-values, or dueling Q-values", choices=("value", "q", "dueling")
    )
    actor_value_weight: float = network_option(
        0.0, "above 0, the actor has a value head with this weight in its loss", minimum=0
    )

    def apply_rules(self, rules: Resolver) -> None:
        super().apply_rules(rules)
        has_one_value = self.critic == "central" and self.share_params and not self.is_settled
        if has_one_value and self.spec.has_rivals and not self.spec.takes_turns:
            rules.remarks.append(
                "With --critic central, rivals share one value, which cannot be right for both. "
                "--critic agent gives each its own."
            )

    def check(self) -> None:
        super().check()
        if self.death_masking and self.critic != "agent":
            raise InputError("--death-masking needs --critic agent. Add that, or leave it out.")
        if self.death_masking and self.spec.takes_turns:
            raise InputError(
                "--death-masking would take a waiting player of a game of turns for dead. "
                "Leave it out."
            )


@dataclass(frozen=True, kw_only=True)
class SharingOptions(ActorCriticOptions):
    """Of agents that act each by itself."""

    share_params: bool = network_option(
        BY_PRESET, "one actor and critic for all agents, or a pair each"
    )
    shared_trunk: bool = network_option(
        BY_PRESET, "actor and critic share a layer, the GRU and the optimiser"
    )
    component_ratios: bool = _loss(
        BY_PRESET, "MultiDiscrete: a ratio for each component of an action, and their mean entropy"
    )


@dataclass(frozen=True, kw_only=True)
class TwoNetworkOptions(ActorCriticOptions, TrunkOptions):
    """Of an actor and a critic that are no one transformer."""

    critic_lr: float | None = optimizer_option(None, "a separate critic's own rate", minimum=0)
    chunk: int | None = network_option(
        BY_PRESET, "train the GRU on pieces of this many steps, or else whole rollouts", minimum=1
    )
    influence_layers: int = network_option(
        0, "blocks from the raw observation to after the actor's GRU", minimum=0, maximum=64
    )
    head_layers: int = network_option(
        BY_PRESET, "blocks between the GRU and each output", minimum=0, maximum=64
    )
    value_gain: float = network_option(
        BY_PRESET, "the scale of the critic's last layer's initial weights", minimum=0
    )


@dataclass(frozen=True, kw_only=True)
class JointUpdateOptions(ActorCriticOptions, SharedNetworkOptions):
    """Of agents that all learn in one step."""

    mask_dead: str = _returns(
        BY_PRESET,
        "which losses leave out agents that are not alive",
        choices=("all", "policy", "none"),
    )
    popart: bool = _returns(False, "as --value-norm, and keep the values as the statistics move")
    standardize_inputs: bool = network_option(
        BY_PRESET, "scale each number of a vector or an image by its running mean and deviation"
    )


@dataclass(frozen=True, kw_only=True)
class MmdOptions(ActorCriticOptions):
    kl: float = _loss(
        BY_PRESET, "the weight of the policy's divergence from the one that played", minimum=0
    )
    magnet: float | None = _loss(
        BY_PRESET, "the weight of its divergence from an average of its recent weights", minimum=0
    )
    magnet_updates: int | None = _loss(
        BY_PRESET, "the updates by which that average trails", minimum=1
    )
    barrier: float | None = _loss(
        BY_PRESET, "the weight of KL(uniform, policy), which is annealed as --entropy is", minimum=0
    )

    def apply_rules(self, rules: Resolver) -> None:
        super().apply_rules(rules)
        if self.magnet is None:
            rules.require("no --magnet", magnet_updates=None)

    def check(self) -> None:
        super().check()
        if self.magnet is not None and self.magnet_updates is None:
            raise InputError("--magnet needs --magnet-updates. Give a number, such as 50.")
        if self.barrier is not None and isinstance(self.task.spec.action_space, Box):
            raise InputError("--barrier has no use with continuous actions. Leave it out.")


@dataclass(frozen=True, kw_only=True)
class HearingOptions(ActorCriticOptions):
    """Of agents whose actions may depend on what the others see."""

    channel: str = channel_option(
        BY_PRESET,
        "the game says who hears whom, or each agent hears every other; limited if the game says",
        choices=("limited", "broadcast"),
    )

    def require_ready(self) -> None:
        if self.channel == "limited" and not self.task.spec.says_who_hears:
            raise InputError(f"{self.env} does not say who hears whom. Use --channel broadcast.")
        super().require_ready()


@dataclass(frozen=True, kw_only=True)
class MatOptions(HearingOptions):
    critic = "local"
    shared_trunk = True

    blocks: int = network_option(1, "of the encoder, and of the decoder", minimum=1, maximum=32)
    heads: int = network_option(1, "of each attention among the agents", minimum=1)

    def apply_rules(self, rules: Resolver) -> None:
        super().apply_rules(rules)
        rules.prefer("MAT's one embedding", layers=1)

    def check(self) -> None:
        super().check()
        if not self.layers:
            raise InputError("--layers 0 leaves the observation no embedding. Give 1.")
        if self.encoder == HANABI_ENCODER:
            raise InputError(
                "--encoder hanabi names no colour, which MAT's decoder needs for a hint. "
                "Use --encoder auto."
            )
        if self.width % self.heads:
            raise InputError(
                f"--heads {self.heads} does not divide --width {self.width}. Change one of them."
            )


@dataclass(frozen=True, kw_only=True)
class ChannelOptions(HearingOptions):
    rounds: int = channel_option(
        2, "of talk within a step; a GRU also hears the last step's states", minimum=0, maximum=16
    )
    silent: bool = channel_option(False, "the same learner, but nobody hears anything")

    @property
    def talk(self) -> Talk:
        return Talk("silence" if self.silent else "mean", self.rounds)

    def check(self) -> None:
        super().check()
        if not (self.rounds or self.gru_layers):
            raise InputError(
                "--rounds 0 leaves no channel without a GRU. Give 1 or more, or add --gru-layers 1."
            )

    def require_ready(self) -> None:
        if self.task.spec.takes_turns:
            raise InputError(
                f"{self.method}'s agents talk while they act together, but in {self.env} the "
                "players take turns, so nobody would hear the mover. Use mappo or ippo."
            )
        super().require_ready()
