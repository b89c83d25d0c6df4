"""`jaxmarl-port play [DIR]`."""

import copy
import io
import itertools
import secrets
import sys
from dataclasses import dataclass
from typing import cast

import jax

from jaxmarl_envs import doudizhu
from jaxmarl_envs.doudizhu import SEATS
from jaxmarl_envs.doudizhu.auction import Bidding
from jaxmarl_envs.doudizhu.cards import half_width
from jaxmarl_envs.errors import InputError
from jaxmarl_port.cli.dmc_folder import DmcPolicyOptions, add_dmc_folder
from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.learners.dmc import STRONG_POLICY
from jaxmarl_port.learners.dmc.policy import DmcPolicy
from jaxmarl_port.learners.dmc.transcript import Game, format_advice, spaced
from jaxmarl_port.options.option import option
from jaxmarl_port.runner.compilation import mending_cache

_HELP = (
    "Type cards to play them, such as 33 or 10 j q k a; the jokers are B and R, or X and D.\n"
    "Or type pass, hint (the best moves), moves (all of them), history, unseen, undo, help or quit."
)
_HINTS = 5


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


def main(arguments: list[str]) -> int:
    parser = Parser("jaxmarl-port play", PlayOptions.__doc__)
    add_dmc_folder(parser, STRONG_POLICY)
    parser.add_options(PlayOptions)
    flags = parser.read(arguments)
    folder, options = flags.pop("folder"), PlayOptions(**flags)
    policy = options.open(folder)
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")  # a stray byte is then one more bad card
    print(_HELP)
    try:
        with mending_cache():
            _play_deals(policy, options)
    except EOFError:
        print("\nYou left the game.")
    return 0


def _play_deals(policy: DmcPolicy, options: PlayOptions) -> None:
    """Until the person leaves."""
    results: list[int] = []
    for number in itertools.count(
        secrets.randbelow(10**6) if options.deal is None else options.deal
    ):
        game = Game(jax.random.key(number), cast(Bidding, options.bidding or "none"))
        # The first bid goes round the table from deal to deal.
        person = -number % 3 if options.bidding else SEATS.index(options.seat or SEATS[0])
        print(f"\nDeal {number}. You are {game.name_of(person)}.")
        game = _play_deal(game, person, policy, options.hints)
        if not game.history:
            print(game.describe_result())
            continue
        results.append(game.points[person])
        print("", "Cards left:", *game.describe_hands(spaced), game.describe_result(), sep="\n")
        print("You win." if results[-1] > 0 else "You lose.")
        won = sum(points > 0 for points in results)
        print(f"Your score: {sum(results):+d}, with {won} of {len(results)} deals won.")
        while word := _read("Enter for the next deal, or quit> "):
            print(f"The deal is over, so {word!r} means nothing now.")


def _play_deal(game: Game, person: int, policy: DmcPolicy, always_hint: bool) -> Game:
    """The game at its end."""
    earlier: list[Game] = []  # before each of the person's turns
    while not game.finished:
        mover, name, before = game.mover, game.name_of(game.mover), copy.deepcopy(game)
        if mover != person:
            move = game.play(policy.advise(**game.question)[0].move)
            left = "" if before.is_bidding else f" ({len(game.hands[mover])} left)"
            print(f"{name}: {move or 'pass'}{left}")
        elif _ask(game, policy, always_hint):
            earlier.append(before)
        elif earlier:
            game = earlier.pop()
            print("Your last turn is taken back.")
        else:
            print("There is nothing to undo in this deal.")
        if game.kitty and not before.kitty:
            print(
                f"The landlord is {before.name_of(game.standing.landlord)}, at a stake of "
                f"{game.standing.stake}, and takes {spaced(game.kitty)}. "
                f"You are {game.name_of(person)}."
            )
    return game


def _ask(game: Game, policy: DmcPolicy, always_hint: bool) -> bool:
    """Asks until it can play the answer. Returns False if the person wants to undo instead."""
    advice = policy.advise(**game.question)
    if game.is_bidding:
        moves, measure = game.standing.offered, "points"
        prompt = f"Bid ({', '.join(moves)})> "
    else:
        moves = sorted((each.move or "pass" for each in advice), key=doudizhu.parse_move)
        measure = f"{policy.objective} reward"
        prompt = f"Beat {game.to_beat}> " if game.to_beat else "Lead> "
    hint = f"Best, by expected {measure}: {format_advice(advice[:_HINTS])}"
    replies = {
        **dict.fromkeys(("hint", "h", "?"), hint),
        "moves": " ".join(moves),
        "history": _describe_history(game),
        "unseen": f"Unseen: {spaced(game.unseen)}",
        "help": _HELP,
        "": "Type a move, pass or help.",
    }

    print(f"\nYour hand: {spaced(game.hand)}")
    if always_hint:
        print(hint)
    while (word := _read(prompt)) != "undo":
        if word in replies:
            print(replies[word])
            continue
        try:
            game.play(word)
        except InputError as error:
            print(error)
        else:
            return True
    return False


def _describe_history(game: Game) -> str:
    """The bids, then a row for each round of play."""
    bids = ", ".join(f"{game.name_of(player)}: {bid}" for player, bid in game.bids)
    lines = [bids + (f". The kitty was {spaced(game.kitty)}." if game.kitty else ".")] * bool(bids)
    turns = [*SEATS, *(move or "pass" for move in game.history)] if game.history else []
    for first in range(0, len(turns), len(SEATS)):
        lines.append("".join(f"{turn:<22}" for turn in turns[first : first + len(SEATS)]).rstrip())
    return "\n".join(lines) or "Nothing has happened yet."


def _read(prompt: str) -> str:
    """Raises EOFError if the person leaves."""
    word = half_width(input(prompt)).strip(" \t\r,\ufeff").lower()
    if word in ("quit", "exit"):  # not "q", which is a queen
        raise EOFError
    return word
