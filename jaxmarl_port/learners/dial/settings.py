"""The options of DIAL and RIAL, and what follows from them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self, cast

from gymnasium.spaces import Discrete, flatdim

from jaxmarl_envs import Env, InputError
from jaxmarl_envs.core import OptionalMembers
from jaxmarl_port.core.config import Footprint
from jaxmarl_port.networks.encoders import form_of
from jaxmarl_port.options.options import ENVIRONMENT, describe, flag, option
from jaxmarl_port.tasks.env_options import read_env_options, write_env_options
from jaxmarl_port.tasks.held_out import MayHoldOut, has_held_out_data
from jaxmarl_port.tasks.options import (
    env_option,
    env_options_option,
    given_env_options,
    with_stored_numbers,
)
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
class DialSettings(MayHoldOut):
    method: ClassVar[str] = "dial"

    preset: str | None = option(
        None,
        "values for the options left out: the paper's, those that learn most per second, or the "
        "recipe for messages of several bits",
        choices=("paper", "fast", "rising-noise"),
        may_change_on_resume=True,
    )
    algo: str = option(
        "dial",
        "messages carry gradients, or are actions, or do not exist",
        choices=("dial", "rial", "nocomm"),
    )
    env: str = env_option("switch", "a game written in JAX, or module:factory for one of your own")
    env_options: str | None = env_options_option()
    n_agents: int | None = _game(None, "prisoners in the switch riddle", minimum=2, maximum=256)
    max_steps: int | None = _game(
        None, "days in the switch riddle, 4 n - 6 unless given", minimum=1, maximum=4096
    )
    updates: int = option(1000, "the budget of each seed", minimum=1, may_change_on_resume=True)
    batch_size: int = option(32, "fresh episodes in an update", minimum=1)
    population: int = option(
        1, "teams that each seed trains; the best is tested and kept", minimum=1, maximum=256
    )
    select_every: int = option(
        _SELECT_EVERY, "updates until a population's best team replaces its worst", minimum=1
    )

    channel: str = _channel(
        "limited",
        "the game says who hears whom, or each agent hears every other",
        choices=("limited", "broadcast"),
    )
    message_bits: int = _channel(1, "bits in a message", minimum=1, maximum=16)
    noise: float = _channel(
        2.0, "DIAL: the standard deviation added to a message's logit", minimum=0, symbol="sigma"
    )
    final_noise: float | None = _channel(
        None, "move the noise linearly to this, over --schedule-updates", minimum=0
    )

    logit_penalty: float | None = _channel(
        None, "DIAL: the weight of a penalty on squared logits, against saturation", minimum=0
    )
    listening_loss: float | None = _channel(
        None, "DIAL: the weight of a penalty on ignoring what was heard when speaking", minimum=0
    )
    penalties_from: float | None = _channel(
        None,
        "those two are zero until this share of --schedule-updates, then rise to its end",
        minimum=0,
        below=1,
    )

    encoder: str = _network(
        "linear",
        "of observations: one matrix, the paper's two layers for images, or convolutions first",
        choices=("linear", "mlp", "cnn"),
    )
    share_params: bool = _network(True, "one network for all agents, or one each")
    action_input: bool = _network(True, "an agent sees its previous action")
    layers: int = _network(2, "GRU layers", minimum=1, maximum=32)
    width: int = _network(128, "units in each layer", minimum=1)
    gru_init: float = _network(0.08, "GRU weights start uniform within this of zero", above=0)
    batch_norm: bool = _network(True, "normalise heard messages, images and the output layer")
    output_norm: bool = _network(True, "let batch normalisation reach the output layer")
    dueling: bool = _network(False, "Q-values as a state value plus advantages")

    epsilon: float = option(0.05, "the chance of a random choice in training", minimum=0, maximum=1)
    epsilon_decay: float = option(1.0, "multiplies epsilon each update", minimum=0, maximum=1)
    gamma: float = option(1.0, "the discount", minimum=0, maximum=1)
    target_network: bool = option(True, "bootstrap from an older copy of the network")
    target_every: int = option(100, "updates between copies to the target network", minimum=1)
    average_q: bool = option(True, "RIAL: bootstrap from the mean of action and message values")

    optimizer: str = _optimizer(
        "rmsprop",
        "centered is the RMSprop of Graves 2013",
        choices=tuple(_OPTIMIZER_DEFAULTS),
    )
    lr: float = _optimizer(5e-4, "the learning rate", minimum=0)
    final_lr: float | None = _optimizer(
        None, "move the rate linearly to this, over --schedule-updates", minimum=0
    )
    rms_decay: float | None = _optimizer(
        None,
        "of the mean squared gradient; 0.99 for rmsprop, 0.95 for centered, 0.999 for adam",
        minimum=0,
        below=1,
    )
    momentum: float | None = _optimizer(
        None, "0.05 for rmsprop, 0 for centered, 0.9 for adam", minimum=0, below=1
    )
    max_grad_norm: float = _optimizer(10.0, "the cap on the gradient's norm", above=0)
    max_grad_value: float | None = _optimizer(
        None, "cap each of the gradient's numbers at this, before its norm", above=0
    )

    def derived_values(self) -> dict[str, Any]:
        usual = _OPTIMIZER_DEFAULTS[self.optimizer]
        values: dict[str, Any] = {
            name: value for name, value in usual.items() if getattr(self, name) is None
        }
        given = given_env_options(self, self.env, self.env_options)
        others = {name: value for name, value in given.items() if name not in _SIZES}
        if self.is_complete and self.algo != "dial":  # a copy of a config that had DIAL's preset
            values |= dict.fromkeys(("logit_penalty", "listening_loss", "penalties_from"))
        return values | self.sizes | {"env_options": write_env_options(others)}

    def readings(self, stored: Mapping[str, Any]) -> Iterator[Self]:
        return (with_stored_numbers(reading, stored) for reading in super().readings(stored))

    def check(self) -> None:
        super().check()
        if self.batch_norm and self.batch_size < 2:
            raise InputError(
                "Batch normalisation needs --batch-size 2 or more, or --no-batch-norm."
            )
        for name in ("logit_penalty", "listening_loss"):
            if self.algo != "dial" and getattr(self, name) is not None:
                raise InputError(f"--algo {self.algo} has no use for {flag(name)}. Leave it out.")
        has_penalty = self.listening_loss is not None or self.logit_penalty is not None
        if self.penalties_from is not None and not has_penalty:
            raise InputError("--penalties-from needs --logit-penalty or --listening-loss.")
        if self.population == 1 and self.select_every != _SELECT_EVERY:
            raise InputError("--select-every needs --population 2 or more.")

    @property
    def sizes(self) -> dict[str, int]:
        """Those of `n_agents` and `max_steps` that are set, as flags or in --env-options."""
        sizes = {name: size for name in _SIZES if (size := getattr(self, name)) is not None}
        for name, size in read_env_options(self.env_options).items():
            if name in _SIZES:
                size = describe(type(self))[name].read(size)
                # An evaluation lays its --env-options over a stored run's flags.
                if sizes.get(name, size) != size and not self.is_complete:
                    raise InputError(f"{flag(name)} and --env-options disagree. Give {name} once.")
                sizes[name] = size
        return sizes

    @property
    def task(self) -> Task:
        options = write_env_options(read_env_options(self.env_options) | self.sizes)
        task = self.built_task(Task(self.env, options))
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
        if self.channel == "limited" and not OptionalMembers.of(game).hears:
            raise InputError(f"{self.env} does not say who hears whom. Use --channel broadcast.")
        if game.max_steps == 1 and self.algo != "nocomm" and not hasattr(game, "hears"):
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
    def holds_out(self) -> bool:
        return has_held_out_data(self.task)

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
    def message_size(self) -> int:
        """Numbers in a message: DIAL's bits, or one for each message that RIAL can choose."""
        return {"dial": self.message_bits, "rial": 2**self.message_bits, "nocomm": 0}[self.algo]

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
