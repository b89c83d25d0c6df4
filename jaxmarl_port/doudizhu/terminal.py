"""A policy at the terminal: a person plays against it, or reads its advice."""

import copy
import io
import itertools
import json
import secrets
import sys
from collections.abc import Sequence

import jax

from jaxmarl_envs import doudizhu
from jaxmarl_envs.doudizhu import SEATS
from jaxmarl_envs.doudizhu.auction import Bidding
from jaxmarl_envs.doudizhu.cards import half_width
from jaxmarl_envs.doudizhu.transcript import Game, spaced
from jaxmarl_envs.errors import InputError
from jaxmarl_port.learners.dmc.policy import Advice, DmcPolicy, format_advice
from jaxmarl_port.report.table import align

ADVICE_ROWS = 10
_HELP = (
    "Type cards to play them, such as 33 or 10 j q k a; the jokers are B and R, or X and D.\n"
    "Or type pass, hint (the best moves), moves (all of them), history, unseen, undo, help or quit."
)
_HINTS = 5


def print_advice(advice: Sequence[Advice], as_json: bool) -> None:
    rows = [(each.move or "pass", each.value, each.win_chance) for each in advice]
    header = ("move", "value", "win_chance")
    if as_json:
        print(json.dumps([dict(zip(header, row, strict=True)) for row in rows]))
        return
    table = [(move, f"{x:+.2f}", "-" if p is None else f"{p:.1%}") for move, x, p in rows]
    print(*align([header, *table[:ADVICE_ROWS]], n_texts=1), sep="\n")
    if len(rows) > ADVICE_ROWS:
        print(f"{len(rows) - ADVICE_ROWS} more with --json.")


def play_deals(
    policy: DmcPolicy, first: int | None, bidding: Bidding, seat: str, always_hint: bool
) -> None:
    """Until the person leaves, which raises EOFError. With bidding, the auction gives the seat."""
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")  # a stray byte is then one more bad card
    print(_HELP)
    results: list[int] = []
    for number in itertools.count(secrets.randbelow(10**6) if first is None else first):
        game = Game(jax.random.key(number), bidding)
        # The first bid goes round the table from deal to deal.
        person = SEATS.index(seat) if bidding == "none" else -number % 3
        print(f"\nDeal {number}. You are {game.name_of(person)}.")
        game = _play_deal(game, person, policy, always_hint)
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
            move = game.play(policy.advise(**game.information_state)[0].move)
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
    advice = policy.advise(**game.information_state)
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
