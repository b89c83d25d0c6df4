"""The options of DIAL and RIAL, and what follows from them."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, cast

from gymnasium.spaces import Discrete, flatdim

from jaxmarl_envs import Env, InputError
from jaxmarl_envs.core import OptionalMembers
from jaxmarl_port.core.config import Footprint, preset_option
from jaxmarl_port.learners.dial.channel import MAX_NUMBERED, Alphabet
from jaxmarl_port.networks.encoders import form_of
from jaxmarl_port.options.option import BY_PRESET, ENVIRONMENT, flag, option
from jaxmarl_port.options.options import Resolver, describe
from jaxmarl_port.tasks.env_options import write_env_options
from jaxmarl_port.tasks.options import GameOptions
from jaxmarl_port.tasks.task import Task

_game = partial(option, group=ENVIRONMENT)
_channel = partial(option, group="Channel")
_network = partial(option, group="Network")
_optimizer = partial(option, group="Optimiser")

_SIZES = ("n_agents", "max_steps")
_SELECT_EVERY = 1000
TRIAL_EPISODES = 16  # that each team of a population plays after an update, to be ranked
_OPTIMIZER_DEFAULTS = {
    "rmsprop": {"rms_decay": 0.99, "momentum": 0.05},
    "centered": {"rms_decay": 0.95, "momentum": 0.0},
    "adam": {"rms_decay": 0.999, "momentum": 0.9},
}


@dataclass(frozen=True, kw_only=True)
class DialOptions(GameOptions):
    method: ClassVar[str] = "dial"

    preset: str | None = preset_option(
        None,
        "the paper's, those that learn most per second, or the recipe for messages of several bits",
        *("paper", "fast", "rising-noise"),
    )
    algo: str = option(
        "dial",
        "messages carry gradients, or are actions, or do not exist",
        choices=("dial", "rial", "nocomm"),
    )
    env: str = "switch"
    n_agents: int | None = _game(
        BY_PRESET, "prisoners in the switch riddle", auto=True, minimum=2, maximum=256
    )
    max_steps: int | None = _game(
        BY_PRESET,
        "days in the switch riddle, 4 n - 6 unless given",
        auto=True,
        minimum=1,
        maximum=4096,
    )
    updates: int = option(
        BY_PRESET, "the budget of each seed", minimum=1, may_change_on_resume=True
    )
    batch_size: int = option(BY_PRESET, "fresh episodes in an update", minimum=1)
    population: int = option(
        BY_PRESET,
        "teams that each seed trains; the best is tested and kept",
        minimum=1,
        maximum=256,
    )
    select_every: int = option(
        _SELECT_EVERY, "updates until a population's best team replaces its worst", minimum=1
    )

    channel: str = _channel(
        BY_PRESET,
        "the game says who hears whom, or each agent hears every other",
        choices=("limited", "broadcast"),
    )
    message_bits: int = _channel(1, "bits in a message", minimum=1, maximum=16)
    vocabulary: int | None = _channel(
        BY_PRESET, "send symbols in place of bits, each one of so many", minimum=2, maximum=1024
    )
    message_length: int | None = _channel(BY_PRESET, "symbols in a message", minimum=1, maximum=32)
    temperature: float | None = _channel(
        BY_PRESET, "DIAL: of the Gumbel-softmax that sends symbols in training", above=0
    )
    noise: float = _channel(
        BY_PRESET,
        "DIAL: the standard deviation added to a bit's logit, or the scale of a symbol's noise",
        minimum=0,
        symbol="sigma",
    )
    final_noise: float | None = _channel(
        BY_PRESET, "move the noise linearly to this, over --schedule-updates", minimum=0
    )

    logit_penalty: float | None = _channel(
        BY_PRESET, "DIAL: the weight of a penalty on squared logits, against saturation", minimum=0
    )
    listening_loss: float | None = _channel(
        BY_PRESET,
        "DIAL: the weight of a penalty on ignoring what was heard when speaking",
        minimum=0,
    )
    penalties_from: float | None = _channel(
        BY_PRESET,
        "those two are zero until this share of --schedule-updates, then rise to its end",
        minimum=0,
        below=1,
    )

    encoder: str = _network(
        BY_PRESET,
        "of observations: one matrix, the paper's two layers for images, or convolutions first",
        choices=("linear", "mlp", "cnn"),
    )
    share_params: bool = _network(True, "one network for all agents, or one each")
    action_input: bool = _network(BY_PRESET, "an agent sees its previous action")
    layers: int = _network(BY_PRESET, "GRU layers", minimum=1, maximum=32)
    width: int = _network(BY_PRESET, "units in each layer", minimum=1)
    gru_init: float = _network(BY_PRESET, "GRU weights start uniform within this of zero", above=0)
    batch_norm: bool = _network(BY_PRESET, "normalise heard messages, images and the output layer")
    output_norm: bool = _network(BY_PRESET, "let batch normalisation reach the output layer")
    dueling: bool = _network(False, "Q-values as a state value plus advantages")

    epsilon: float = option(
        BY_PRESET, "the chance of a random choice in training", minimum=0, maximum=1
    )
    epsilon_decay: float = option(BY_PRESET, "multiplies epsilon each update", minimum=0, maximum=1)
    gamma: float = option(BY_PRESET, "the discount", minimum=0, maximum=1)
    target_network: bool = option(BY_PRESET, "bootstrap from an older copy of the network")
    target_every: int = option(BY_PRESET, "updates between copies to the target network", minimum=1)
    average_q: bool = option(True, "RIAL: bootstrap from the mean of action and message values")

    optimizer: str = _optimizer(
        BY_PRESET,
        "centered is the RMSprop of Graves 2013",
        choices=tuple(_OPTIMIZER_DEFAULTS),
    )
    lr: float = _optimizer(BY_PRESET, "the learning rate", minimum=0)
    final_lr: float | None = _optimizer(
        BY_PRESET, "move the rate linearly to this, over --schedule-updates", minimum=0
    )
    rms_decay: float | None = _optimizer(
        BY_PRESET,
        "of the mean squared gradient; 0.99 for rmsprop, 0.95 for centered, 0.999 for adam",
        auto=True,
        minimum=0,
        below=1,
    )
    momentum: float | None = _optimizer(
        BY_PRESET, "0.05 for rmsprop, 0 for centered, 0.9 for adam", auto=True, minimum=0, below=1
    )
    max_grad_norm: float = _optimizer(BY_PRESET, "the cap on the gradient's norm", above=0)
    max_grad_value: float | None = _optimizer(
        BY_PRESET, "cap each of the gradient's numbers at this, before its norm", above=0
    )

    def apply_rules(self, rules: Resolver) -> None:
        super().apply_rules(rules)
        options = self.game_options
        for name in options.keys() & _SIZES:
            size = describe(type(self))[name].read(options.pop(name))
            # An evaluation lays its --env-options over a stored run's flags.
            if self.given_options.get(name) not in (None, size) and not self.is_settled:
                raise InputError(f"{flag(name)} and --env-options disagree. Give {name} once.")
            rules.complete("--env-options", **{name: size})
        rules.complete(None, env_options=write_env_options(options))
        if not self.is_settled and self.task.spec.has_rivals:
            rules.remarks.append(
                f"{self.env} has rivals, but {self.method} scores the mean return of all agents, "
                "as if they were one team. To play sides, use a method such as mappo or ic3net."
            )
        if self.algo != "dial":
            unused = dict.fromkeys(("logit_penalty", "listening_loss", "temperature"))
            rules.require(f"--algo {self.algo}", **unused)
        if self.algo == "nocomm":
            rules.require("--algo nocomm", vocabulary=None, message_length=None)
        if self.vocabulary:  # a symbol has no opposite, which that loss needs
            rules.require("--vocabulary", message_bits=1, listening_loss=None)
        if self.algo == "nocomm" and self.preset != "paper" and not rules.is_open("lr"):
            rules.prefer("a tenth of --lr", final_lr=self.lr / 10)
        for name, usual in _OPTIMIZER_DEFAULTS[self.optimizer].items():
            if getattr(self, name) is None:
                rules.complete(f"--optimizer {self.optimizer}", **{name: usual})

    def check(self) -> None:
        super().check()
        if self.batch_norm and self.batch_size < 2:
            raise InputError(
                "Batch normalisation needs --batch-size 2 or more, or --no-batch-norm."
            )
        has_penalty = self.listening_loss is not None or self.logit_penalty is not None
        if self.penalties_from is not None and not has_penalty:
            raise InputError("--penalties-from needs --logit-penalty or --listening-loss.")
        if self.population == 1 and self.select_every != _SELECT_EVERY:
            raise InputError("--select-every needs --population 2 or more.")
        self._check_symbols()

    def _check_symbols(self) -> None:
        for name in ("message_length", "temperature"):
            value, is_used = getattr(self, name), name == "message_length" or self.algo == "dial"
            if value is not None and not self.vocabulary:
                raise InputError(
                    f"{flag(name)} is for messages of symbols. Add --vocabulary, or leave it out "
                    "to send --message-bits."
                )
            if value is None and self.vocabulary and is_used:
                raise InputError(f"--vocabulary needs {flag(name)}. Give it a number.")
        if self.algo == "rial" and self.alphabet.n_messages > MAX_NUMBERED:
            raise InputError(
                f"RIAL has a Q-value for each of at most {MAX_NUMBERED:,} messages. Lower "
                "--vocabulary or --message-length, or use --algo dial."
            )

    @property
    def task(self) -> Task:
        sizes: dict[str, Any] = {x: size for x in _SIZES if (size := getattr(self, x)) is not None}
        task = self.built_task(Task(self.env, write_env_options(sizes | self.game_options)))
        if task.spec.on_host:
            raise InputError(
                f"DIAL plays whole episodes inside JAX, and {self.env} runs outside it. "
                "Choose a game written in JAX."
            )
        return task

    @property
    def game(self) -> Env:
        """For training."""
        game = cast(Env, self.task.env)
        if not isinstance(game.action_space, Discrete):
            raise InputError(
                f"DIAL needs Discrete actions, and {self.env} has {game.action_space}."
            )
        if self.channel == "limited" and not self.task.spec.says_who_hears:
            raise InputError(f"{self.env} does not say who hears whom. Use --channel broadcast.")
        if game.max_steps == 1 and self.algo != "nocomm" and not self.task.spec.says_who_hears:
            raise InputError(
                f"{self.env} has one step, and a message takes a step to arrive. Use commnet, "
                "whose agents talk within a step."
            )
        if self.encoder != "linear" and form_of(game.observation_space) != "image":
            raise InputError(
                f"--encoder {self.encoder} cannot read {game.observation_space}. Leave it out."
            )
        return game

    @property
    def test_game(self) -> Env:
        return cast(Env, self.task.eval_env)

    @property
    def return_convention(self) -> str | None:
        return OptionalMembers.of(self.game).return_convention

    @property
    def total_updates(self) -> int:
        return self.updates

    @property
    def steps_per_update(self) -> int:
        trials = TRIAL_EPISODES if self.population > 1 else 0
        return self.population * (self.batch_size + trials) * self.game.max_steps

    @property
    def alphabet(self) -> Alphabet:
        length = 0 if self.algo == "nocomm" else self.message_length or self.message_bits
        return Alphabet(self.vocabulary, length, is_one_choice=self.algo == "rial")

    @property
    def message_size(self) -> int:
        return self.alphabet.size

    def can_split(self, count: int) -> bool:
        return self.batch_size % count == 0

    def footprint(self) -> Footprint:
        agents = self.game.n_agents
        heard = self.message_size * (agents if self.channel == "broadcast" else 1)
        ends = flatdim(self.game.observation_space) + agents + 3 * heard
        weights = self.width * ((6 * self.layers + 1) * self.width + ends)
        weights *= self.population * (1 if self.share_params else agents)
        # The backward pass keeps about ten arrays of the layer's width for each layer and step.
        per_step = agents * ((10 * self.layers + 8) * self.width + 2 * ends)
        games = max(self.steps_per_update, self.eval_batch)
        sizes = ("batch_size", "width", "n_agents", "eval_episodes")
        return Footprint(
            state_bytes=4 * 4 * weights,  # with the target and the optimiser's two moments
            working_bytes=4 * (3 * weights + games * per_step),
            options_to_lower=(*sizes, "population") if self.population > 1 else sizes,
        )
