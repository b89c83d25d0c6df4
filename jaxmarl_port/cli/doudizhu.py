"""`jaxmarl-port play`, `advise` and `import`."""

from dataclasses import dataclass
from pathlib import Path
from typing import cast

from jaxmarl_envs.doudizhu import SEATS, Objective
from jaxmarl_envs.doudizhu.auction import BIDDINGS, Bidding
from jaxmarl_envs.doudizhu.game import OBJECTIVES
from jaxmarl_envs.errors import InputError
from jaxmarl_port.api.options import checkpoint_option
from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.doudizhu.douzero import import_douzero
from jaxmarl_port.doudizhu.terminal import ADVICE_ROWS, play_deals, print_advice
from jaxmarl_port.learners.dmc.policy import DmcPolicy
from jaxmarl_port.learners.dmc.stored import STRONG_POLICY, find_run, open_policy
from jaxmarl_port.options.keep import read_choice
from jaxmarl_port.options.option import option
from jaxmarl_port.options.options import Options
from jaxmarl_port.runner.compilation import enable_compilation_cache, mending_cache

_POSITION = {
    "hand": ("CARDS", "all that the player to move now holds, such as 33556789TJQKA22BR"),
    "history": ("MOVES", 'every move so far, from the landlord\'s first, such as "44 pass 77"'),
    "bids": ("BIDS", 'with --bidding: every bid so far, such as "1 pass" or "call rob"'),
    "kitty": ("CARDS", "with --bidding: the three cards that the landlord took"),
}


@dataclass(frozen=True, kw_only=True)
class DmcPolicyOptions(Options):
    bidding: str | None = option(None, "the deal begins with this auction", choices=BIDDINGS[1:])
    search: bool = option(False, "the policy also plays out its best moves before it chooses")
    objective: str | None = option(
        None, "play for wins (wp) or points (adp); by default as trained", choices=OBJECTIVES
    )
    seed: int | None = option(None, "whose policy; by default the first seed's", minimum=0)
    checkpoint: str = checkpoint_option()

    def open(self, folder: Path) -> DmcPolicy:
        enable_compilation_cache()
        policy = open_policy(folder, self.seed, read_choice(self.checkpoint))
        if self.bidding is not None:
            policy.require_bidding(self.bidding)
        if self.objective is not None:
            policy = policy.playing_for(cast(Objective, self.objective))
        return policy.with_search() if self.search else policy


@dataclass(frozen=True, kw_only=True)
class PlayOptions(DmcPolicyOptions):
    """Play DouDizhu in the terminal, deal after deal. A stored policy takes the other two seats."""

    seat: str | None = option(
        None, "yours, without bidding; they play in this order (default: landlord)", choices=SEATS
    )
    deal: int | None = option(None, "the first; the same number gives the same cards", minimum=0)
    hints: bool = option(False, "show the best moves on every turn, unasked")

    def check(self) -> None:
        if self.seat and self.bidding:
            raise InputError("With --bidding, the auction decides the seats. Leave --seat out.")


def play(arguments: list[str]) -> int:
    parser = Parser("jaxmarl-port play", PlayOptions.__doc__)
    _add_folder(parser)
    given, options = parser.read_with(PlayOptions, arguments)
    policy = options.open(given["folder"])
    bidding = cast(Bidding, options.bidding or "none")
    try:
        with mending_cache():
            play_deals(policy, options.deal, bidding, options.seat or SEATS[0], options.hints)
    except EOFError:
        print("\nYou left the game.")
    return 0


@dataclass(frozen=True, kw_only=True)
class AdviseOptions(DmcPolicyOptions):
    """Ranks the moves, or the bids, of a position in DouDizhu."""

    json: bool = option(False, f"print every move as JSON, not a table of the best {ADVICE_ROWS}")


def advise(arguments: list[str]) -> int:
    parser = Parser("jaxmarl-port advise", AdviseOptions.__doc__)
    _add_folder(parser)
    for name, (placeholder, text) in _POSITION.items():
        parser.add_argument(f"--{name}", required=name == "hand", metavar=placeholder, help=text)
    given, options = parser.read_with(AdviseOptions, arguments)
    with mending_cache():
        advice = options.open(given.pop("folder")).advise(**given, bidding=options.bidding)
    print_advice(advice, options.json)
    return 0


@dataclass(frozen=True, kw_only=True)
class ImportOptions(Options):
    """Makes a run folder from DouZero's weights, to evaluate, play against or train further."""

    objective: str | None = option(
        None,
        "what they were trained for; by default as model.tar or their values show",
        choices=OBJECTIVES,
    )


def import_weights(arguments: list[str]) -> int:
    parser = Parser("jaxmarl-port import", ImportOptions.__doc__)
    parser.add_argument(
        "source", type=Path, metavar="SOURCE", help="a folder of three .ckpt files, or model.tar"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new run folder")
    given, options = parser.read_with(ImportOptions, arguments)
    print(f"Wrote {import_douzero(**given, objective=options.objective)}")
    return 0


def _add_folder(parser: Parser) -> None:
    parser.add_argument(
        "folder",
        type=find_run,
        nargs="?",
        default=STRONG_POLICY,
        metavar="DIR",
        help="a dmc run, or the package's shipped or strong policy (default: strong)",
    )
