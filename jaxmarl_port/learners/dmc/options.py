"""The options of Deep Monte Carlo, and what follows from them."""

import math
from dataclasses import dataclass
from typing import ClassVar, cast

from jaxmarl_envs.doudizhu import HISTORY_SHAPE, MOVE_FEATURES, SEATS, STATE_FEATURES, Objective
from jaxmarl_envs.doudizhu.auction import Bidding
from jaxmarl_envs.doudizhu.game import OBJECTIVES
from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import Footprint, preset_option
from jaxmarl_port.learners.dmc.agent import Agent
from jaxmarl_port.learners.dmc.selfplay import MAX_ROUNDS
from jaxmarl_port.options.option import BY_PRESET, flag, option
from jaxmarl_port.options.options import describe
from jaxmarl_port.tasks.held_out import MayHoldOut

_TURN_BYTES, _CONTRACT_BYTES = 95, 26
_SHAPE_INPUTS = 192
_OPTIMIZERS = ("adam", "rmsprop", "muon")
# For each value of --bidding, the kinds of deal among which a table draws.
_MIXES: dict[str, tuple[Bidding, ...]] = {
    "points": ("points",),
    "rob": ("rob",),
    "mixed": ("none", "none", "none", "none", "points", "rob"),
}


@dataclass(frozen=True, kw_only=True)
class DmcOptions(MayHoldOut):
    method: ClassVar[str] = "dmc"

    preset: str | None = preset_option(
        "fast",
        "DouZero's, a small network with its inputs, or those that play best",
        *("paper", "fast", "strong"),
    )
    objective: str = option(
        "adp",
        "with b bombs, a game is worth 2**b, 1 or b + 1",
        choices=OBJECTIVES,
    )
    frames: int = option(
        3_000_000,
        "the budget of each seed, in turns of all three seats",
        minimum=1,
        maximum=10**14,
        may_change_on_resume=True,
    )
    tables: int = option(BY_PRESET, "games played at once", minimum=1, maximum=2**20)
    rounds: int = option(
        BY_PRESET,
        "turns of each seat at each table in an update; a seat's batch is this times --tables",
        minimum=1,
        maximum=4096,
    )
    epsilon: float = option(0.01, "the chance of a random move in training", minimum=0, maximum=1)
    td_lambda: float = option(
        BY_PRESET,
        "below 1, targets lean on the seat's later values; 1 is the final reward alone",
        minimum=0,
        maximum=1,
    )
    skip_forced: bool = option(BY_PRESET, "learn only from turns with more than one legal move")
    bidding: str | None = option(
        None,
        "deals begin with this auction, and bids are learned; mixed has each kind in a sixth of "
        "the deals, and none in the rest",
        choices=tuple(_MIXES),
    )
    bid_epsilon: float = option(0.1, "the chance of a random bid in training", minimum=0, maximum=1)

    width: int = option(BY_PRESET, "units in each layer", minimum=1)
    layers: int = option(BY_PRESET, "hidden layers", minimum=1, maximum=32)
    lstm_width: int = option(
        BY_PRESET, "units that read the last 15 turns, or 0 for none", minimum=0
    )
    kept_cards: bool = option(
        BY_PRESET, "the network also sees the cards that a move leaves in hand"
    )
    hand_shape: bool = option(
        BY_PRESET,
        "it sees the chains, leftovers and top cards that a move leaves, and what beats it",
    )
    shared_network: bool = option(
        BY_PRESET, "one network for all seats, which also sees what the others passed on"
    )
    state_width: int = option(
        BY_PRESET,
        "units in one more layer, which runs once for all a turn's moves; 0 for none",
        minimum=0,
    )
    win_head: bool = option(BY_PRESET, "it estimates both the chance to win and the points")

    optimizer: str = option(BY_PRESET, "rmsprop is DouZero's", choices=_OPTIMIZERS)
    rmsprop_decay: float = option(0.99, "of RMSprop's mean square", minimum=0, below=1)
    rmsprop_epsilon: float = option(1e-5, "added to its root", above=0)
    rmsprop_momentum: float | None = option(None, "by default it has none", minimum=0, below=1)
    muon_weight_decay: float = option(0.02, "times the rate, in each step", minimum=0)
    lr: float = option(BY_PRESET, "the learning rate", minimum=0)
    final_lr: float | None = option(
        BY_PRESET, "move the rate linearly to this, over --schedule-updates", minimum=0
    )
    max_grad_norm: float = option(40.0, "the cap on each seat's gradient norm", above=0)
    averaging: float = option(
        BY_PRESET, "play with a running average of the weights, of this decay", minimum=0, below=1
    )
    log_returns: bool = option(True, "log each seat's mean return in self-play")

    @property
    def holds_out(self) -> bool:
        """The curve's deals are the first of the summary's."""
        return True

    @property
    def agent(self) -> Agent:
        other: Objective = "adp" if self.reward == "wp" else "wp"
        return Agent(
            self.width,
            self.layers,
            self.lstm_width,
            self.kept_cards,
            self.hand_shape,
            self.shared_network,
            self.state_width,
            reads_bids=self.bidding is not None,
            objectives=(self.reward, other) if self.win_head else (self.reward,),
        )

    @property
    def biddings(self) -> tuple[Bidding, ...]:
        """The kinds of deal in training, each as often as it is drawn."""
        return _MIXES[self.bidding] if self.bidding else ("none",)

    @property
    def auctions(self) -> tuple[Bidding, ...]:
        """The kinds in which it learns to bid."""
        return tuple(kind for kind in self.biddings if kind != "none")

    @property
    def n_returns(self) -> int:
        """The objectives for which the tables keep λ-returns."""
        return len(self.agent.objectives) if self.win_head or self.td_lambda < 1 else 0

    @property
    def reward(self) -> Objective:
        return cast(Objective, self.objective)

    @property
    def steps_per_update(self) -> int:
        return len(SEATS) * self.tables * self.rounds

    @property
    def total_updates(self) -> int:
        return -(-self.frames // self.steps_per_update)

    @property
    def return_convention(self) -> str:
        return f"the {self.objective} reward, averaged over both sides of a deal"

    def can_split(self, count: int) -> bool:
        return self.tables % count == 0

    def check(self) -> None:
        super().check()
        for name, spec in describe(type(self)).items():
            owner = name.partition("_")[0]
            is_unused = (owner in _OPTIMIZERS and owner != self.optimizer) or (
                owner == "bid" and self.bidding is None
            )
            if is_unused and getattr(self, name) != spec.default:
                needed = "--bidding" if owner == "bid" else f"--optimizer {owner}"
                raise InputError(f"{flag(name)} has no effect without {needed}. Leave it out.")

    def require_learning(self) -> None:
        """A turn is learnt from once its game has ended."""
        super().require_learning()
        # In 24 seeds, the first game took up to 30 rounds at one table, 19 at 16 and 12 at 256.
        updates = math.ceil(max(12, 32 - 2.5 * math.log2(self.tables)) / self.rounds)
        if self.total_updates < updates:
            raise InputError(
                f"--frames {self.frames} may be spent before a game ends, and only finished games "
                f"are learnt from. Give {updates * self.steps_per_update} or more, or lower "
                "--tables."
            )

    def footprint(self) -> Footprint:
        of_state = max(STATE_FEATURES) + self.lstm_width
        of_move = _SHAPE_INPUTS if self.hand_shape else MOVE_FEATURES * (1 + self.kept_cards)
        of_lstm = HISTORY_SHAPE[1] + self.lstm_width
        weights = of_state * self.state_width + 4 * self.lstm_width * of_lstm
        weights += self.width * ((self.state_width or of_state) + of_move)
        weights = len(self.agent.names) * (weights + (self.layers - 1) * self.width**2)
        turns = len(SEATS) * self.tables * (MAX_ROUNDS + self.rounds)
        rings = turns * (_TURN_BYTES + 8 * self.n_returns + _CONTRACT_BYTES * bool(self.bidding))
        # A backward pass keeps two arrays for each layer, and about ten for each step of the LSTM.
        units = self.layers * self.width + self.state_width
        per_frame = of_state + of_move + 2 * units + 60 * self.lstm_width + math.prod(HISTORY_SHAPE)
        frames = max(self.steps_per_update, (4 + 9 * len(self.auctions)) * self.eval_batch)
        return Footprint(
            state_bytes=4 * 4 * weights + rings,  # with the average and the optimiser's moments
            working_bytes=4 * (2 * weights + frames * per_frame) + rings,
            options_to_lower=("tables", "rounds", "width", "eval_episodes"),
        )
