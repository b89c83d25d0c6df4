"""The options of every actor-critic, and which of them cannot go together."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from jaxmarl_envs import InputError
from jaxmarl_port.learners.network_options import NetworkOptions, network_option, optimizer_option
from jaxmarl_port.networks.channels import Talk
from jaxmarl_port.options.options import option
from jaxmarl_port.rl.minibatches import envs_per_group

_loss = partial(option, group="Loss")
_returns = partial(option, group="Returns")
channel_option = partial(option, group="Channel")


@dataclass(frozen=True, kw_only=True)
class ActorCriticOptions(NetworkOptions):
    """The defaults are the paper's, and None is left to the preset or the game.

    An option stays None where it does not apply, so that a value given there can be refused.
    """

    algo: str = _loss("ppo", "the policy's loss", choices=("ppo", "a2c"))
    epochs: int = _loss(None, "passes over each rollout", minimum=1, maximum=1024)
    minibatches: int = _loss(None, "steps of the optimiser in each pass", minimum=1)
    clip: float | None = _loss(None, "PPO: how far from 1 a ratio still pays", above=0)
    component_ratios: bool = _loss(
        False, "MultiDiscrete: a ratio for each component of an action, and their mean entropy"
    )
    value_clip: float | None = _loss(
        None, "PPO: how far a value may move, in normalised units", above=0
    )
    entropy: float = _loss(0.01, "the weight of the policy's entropy", minimum=0)
    value_weight: float = _loss(1.0, "the weight of the critic's loss", minimum=0)
    huber: float = _loss(10.0, "the error beyond which the critic's loss is linear", above=0)
    normalize_advantages: bool = _loss(True, "standardise each rollout's advantages")
    extra_loss: str | Callable[..., Any] | None = _loss(
        None, "module:function of your own, added to the loss", names_code=True
    )
    extra_loss_weight: float = _loss(1.0, "the weight of --extra-loss")
    delayed_gradient: bool | None = _loss(
        None,
        "overlap: work out each step at the weights that played, and add it to the current ones; "
        "by default for A2C, as PPO's ratios allow for the lag",
    )
    lagged_values: bool = _loss(
        False, "overlap: take advantages from the lagged critic, as a delayed gradient always does"
    )

    gamma: float = _returns(0.99, "the discount", minimum=0, maximum=1)
    gae: bool = _returns(True, "generalised advantage estimation, or plain returns")
    gae_lambda: float | None = _returns(None, "GAE's decay", minimum=0, maximum=1)
    proper_time_limits: bool = _returns(True, "bootstrap at a time limit, or treat it as the end")
    mask_dead: str = _returns(
        "all", "which losses leave out agents that are not alive", choices=("all", "policy", "none")
    )
    value_norm: bool = _returns(None, "train values against standardised returns")
    popart: bool = _returns(False, "the same, and keep the values as the statistics move")

    critic_lr: float | None = optimizer_option(None, "a separate critic's own rate", minimum=0)

    share_params: bool = network_option(True, "one actor and critic for all agents, or a pair each")
    critic: str = network_option(
        "central",
        "reads the global state (MAPPO), the agent's observation (IPPO), or both for each agent",
        choices=("central", "local", "agent"),
    )
    shared_trunk: bool = network_option(
        False, "actor and critic share a layer, the GRU and the optimiser"
    )
    critic_head: str = network_option(
        "value", "a state value, Q-values, or dueling Q-values", choices=("value", "q", "dueling")
    )
    actor_value_weight: float = network_option(
        0.0, "above 0, the actor has a value head with this weight in its loss", minimum=0
    )
    chunk: int | None = network_option(
        None, "train the GRU on pieces of this many steps; by default on whole rollouts", minimum=1
    )
    influence_layers: int = network_option(
        0, "blocks from the raw observation to after the actor's GRU", minimum=0, maximum=64
    )
    head_layers: int = network_option(
        0, "blocks between the GRU and each output", minimum=0, maximum=64
    )
    standardize_inputs: bool = network_option(
        False, "scale each number of a vector or an image by its running mean and deviation"
    )
    gain: float = network_option(0.01, "the scale of the action layer's initial weights", minimum=0)
    max_std: float | None = network_option(
        None, "Box: the Gaussian's deviation is this times a sigmoid; by default unbounded", above=0
    )

    def applicable(self, wanted: dict[str, Any]) -> dict[str, Any]:
        """A preset's `wanted` values, changed where they would clash with the options given."""
        values: dict[str, Any] = {"clip": 0.2, "gae_lambda": 0.95, "value_norm": not self.popart}
        values |= super().applicable(wanted)
        if self.algo == "a2c":
            values |= {"epochs": 1, "minibatches": 1, "clip": None, "value_clip": None}
        if not self.share_params:
            values["agent_id"] = False
        if self.schedule == "sync" or self.popart:
            values.pop("lagged_values", None)
        if self.is_given("agent_id") and self.agent_id:
            values.pop("share_params", None)
        if not self.gae:
            values["gae_lambda"] = None
        given = ("n_envs", "rollout", "gru_layers", "chunk")
        values |= {name: getattr(self, name) for name in given if self.is_given(name)}
        rollout, chunk = values["rollout"], values.get("chunk")
        if not values["gru_layers"] or rollout % (chunk or 1):
            values["chunk"] = chunk = None
        sequences = values["n_envs"] * (
            rollout // (chunk or rollout) if values["gru_layers"] else rollout
        )
        return values | {"minibatches": math.gcd(values["minibatches"], sequences)}

    def check(self) -> None:
        super().check()
        if self.popart and self.value_norm:
            raise InputError("--popart replaces --value-norm. Give only one of them.")
        if self.agent_id and not self.share_params:
            raise InputError("--agent-id has no use with --no-share-params. Leave it out.")
        if not (self.layers or self.shared_trunk or self.network):
            raise InputError("--layers 0 leaves no dense block without --shared-trunk. Give 1.")
        self.refuse_useless(self.algo == "a2c", "--algo a2c", "clip", "value_clip")
        self.refuse_useless(not self.gae, "--no-gae", "gae_lambda")
        self.refuse_useless(
            self.shared_trunk, "--shared-trunk, which has one optimiser", "critic_lr"
        )
        self.refuse_useless(not self.gru_layers, "--gru-layers 0", "chunk")
        if self.extra_loss is None and self.extra_loss_weight != 1:
            raise InputError("--extra-loss-weight has no use without --extra-loss. Leave it out.")
        if self.schedule == "sync" and self.delayed_gradient:
            raise InputError("--delayed-gradient has no use with --schedule sync. Leave it out.")
        if self.schedule == "overlap" and self.delays_gradient and self.popart:
            raise InputError(
                "--popart rescales weights, which a delayed gradient cannot follow. "
                "Add --no-delayed-gradient, or leave it out."
            )
        if self.lagged_values and (self.schedule == "sync" or self.popart):
            raise InputError(
                "--lagged-values needs --schedule overlap, and no --popart. Leave it out."
            )
        if self.algo == "a2c" and (self.epochs, self.minibatches) != (1, 1):
            raise InputError(
                "--algo a2c takes one step on each rollout, so --epochs and --minibatches must "
                "be 1. Leave them out, or use --algo ppo."
            )
        self.require_whole_chunks(self.sequence_length)
        self.require_even_minibatches(self.minibatches, self.sequence_length)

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
class HearingOptions(ActorCriticOptions):
    """Of agents whose actions may depend on what the others see."""

    channel: str = channel_option(
        "broadcast",
        "the game says who hears whom, or each agent hears every other; limited if the game says",
        choices=("limited", "broadcast"),
    )

    @property
    def game_says_who_hears(self) -> bool:
        task = self.task  # an opponent's weights may have gone, and its games have no channel
        return not (task.spec.on_host or task.opponent) and hasattr(task.eval_env, "hears")

    def applicable(self, wanted: dict[str, Any]) -> dict[str, Any]:
        is_limited = not self.is_given("channel") and self.game_says_who_hears
        return super().applicable(wanted) | ({"channel": "limited"} if is_limited else {})

    def require_ready(self) -> None:
        if self.channel == "limited" and not self.game_says_who_hears:
            raise InputError(f"{self.env} does not say who hears whom. Use --channel broadcast.")
        super().require_ready()

    @classmethod
    def defaults_by_game(cls) -> set[str]:
        return super().defaults_by_game() | {"channel"}


@dataclass(frozen=True, kw_only=True)
class MatOptions(HearingOptions):
    blocks: int = network_option(1, "of the encoder, and of the decoder", minimum=1, maximum=32)
    heads: int = network_option(1, "of each attention among the agents", minimum=1)


@dataclass(frozen=True, kw_only=True)
class ChannelOptions(HearingOptions):
    learns_turns: ClassVar[bool] = False  # only the mover is alive, so nobody would hear it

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
