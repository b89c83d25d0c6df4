"""`play` and `advise`, with the strong policy in the package."""

import io
import json
import pickle

import jax
import pytest

from jaxmarl_envs import doudizhu as ddz
from jaxmarl_envs.doudizhu.transcript import Game, spaced
from jaxmarl_port import SHIPPED_POLICY, STRONG_POLICY, load_policy
from jaxmarl_port.cli import main

HAND = "33556789TJQKA22BR"


@pytest.fixture(scope="module")
def policy():
    return load_policy(STRONG_POLICY)


@pytest.fixture
def play(monkeypatch, capsys):
    def run(typed, *flags):
        lines = b"\r\n".join(line if isinstance(line, bytes) else line.encode() for line in typed)
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(lines), "utf-8"))
        assert main(["play", *map(str, flags)]) == 0
        said = capsys.readouterr()
        assert not said.err
        return said.out

    return run


def finish(game, policy, person):
    """Plays the best moves, and returns those of `person`."""
    own = []
    while not game.finished:
        mover, move = game.mover, policy.advise(**game.information_state)[0].move
        own += [move] * (mover == person)
        game.play(move)
    return own


def test_it_is_under_four_megabytes():
    assert 0 < sum(path.stat().st_size for path in STRONG_POLICY.rglob("*")) < 4_000_000


@pytest.mark.parametrize("seat", range(3))
def test_a_person_plays_any_seat_through_their_mistakes(policy, seat, play):
    game, spellings = Game(jax.random.key(7)), str.maketrans({"T": "10", "B": "x", "R": "大王"})
    moves = finish(game, policy, seat)
    typed = [", ".join(move[::-1]).translate(spellings).lower() or "不出" for move in moves]
    mistakes = ["xyz", b"\xff", "", "3 4", "\uff28int "]
    said = play([*mistakes, *typed], "--seat", ddz.SEATS[seat], "--deal", 7)
    for words in ("'y' in 'xyz' is not a card", "34 is not a move", "Best, by expected"):
        assert said.count(words) == 1
    assert game.describe_result() in said
    assert ("You win." if bool(game.hands[0]) == bool(seat) else "You lose.") in said
    assert f"Your score: {game.points[seat]:+d}," in said


@pytest.mark.parametrize("bidding", ["points", "rob"])
def test_the_score_runs_over_deals_with_bidding(policy, bidding, play):
    typed, points = [], []
    for number in range(3, 5):
        game, person = Game(jax.random.key(number), bidding), -number % 3
        typed += [move or "pass" for move in finish(game, policy, person)]
        if game.history:
            typed.append("")
            points.append(game.points[person])
            assert sum(game.points) == 0
    said = play([*typed, "quit"], "--bidding", bidding, "--deal", 3)
    won = sum(each > 0 for each in points)
    assert f"Your score: {sum(points):+d}, with {won} of {len(points)} deals won." in said
    assert said.count("and takes") >= len(points) == 2


def test_undo_history_and_unseen(policy, play):
    game = Game(jax.random.key(7))
    dealt, unseen, lowest = spaced(game.hand), spaced(game.unseen), game.hand[0]
    assert sorted(game.unseen) == sorted("".join(game.hands[1:]))
    game.play(lowest)
    while game.mover:
        game.play(policy.advise(**game.information_state)[0].move)
    said = play(["undo", "unseen", lowest, "history", "unseen", "undo", "history"], "--deal", 7)
    assert said.count(f"Your hand: {dealt}\n") == 3
    assert said.index("nothing to undo") < said.index(f"Unseen: {unseen}\n")
    assert f"Unseen: {spaced(game.unseen)}\n" in said
    assert [move or "pass" for move in game.history] in [line.split() for line in said.split("\n")]
    assert "Nothing has happened yet." in said.partition("taken back")[2]


@pytest.mark.parametrize("typed", [[], ["moves", "quit", "3"]])
def test_leaving_is_clean(typed, play):
    said = play(typed, "--hints")
    assert said.count("Best, by expected") == 1
    assert said.endswith("You left the game.\n")


def advised(capsys, *flags):
    assert main(["advise", *flags, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_advice_as_json_and_as_a_table(policy, capsys):
    rows = advised(capsys, "--hand", HAND, "--history", "44 pass")
    assert rows == advised(capsys, "--hand", HAND, "--history", "4 4\uff0c不出")
    assert rows == [
        {"move": each.move or "pass", "value": each.value, "win_chance": each.win_chance}
        for each in pickle.loads(pickle.dumps(policy.advise(HAND, ["44", ""])))
    ]
    assert {row["move"] for row in rows} == {"pass", "55", "22", "BR"}
    assert all(row["win_chance"] == pytest.approx((row["value"] + 1) / 2) for row in rows)
    assert main(["advise", "--hand", HAND + "444"]) == 0
    assert capsys.readouterr().out.endswith("more with --json.\n")


def test_a_fine_hand_bids_and_a_poor_one_passes(policy, capsys):
    best, *_ = rows = advised(capsys, "--hand", HAND, "--bidding", "points", "--bids", "pass pass")
    assert (best["move"], best["win_chance"] > 0.7) == ("3", True)
    assert {"move": "pass", "value": 0, "win_chance": None} in rows
    assert policy.advise("3344668899JJQ7KK3", bidding="rob")[0].move == "pass"
    doubling = {"bidding": "rob", "bids": "call pass pass", "kitty": "322"}
    assert policy.advise(HAND + "322", **doubling)[0].move == "x4"


def test_it_plays_for_points_on_request(policy):
    """The landlord leads with a 3 and the top bomb left. Either order wins 4, after the rocket."""
    history = ["3456789TJQKA", "", "", "BR", "", "", "4", "", ""]
    best = policy.playing_for("adp").advise("32222", history)[0]
    assert best.move in ("3", "2222")
    assert best.win_chance > 0.9
    assert best.value == pytest.approx(4, abs=0.5)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--history", "44 33"], "Move 2 of the history: 33 does not beat 44"),
        (["--history", "44,,77"], "Turn 2 of the history is empty"),
        (["--history", "B"], "The card B occurs 2 times"),
        (["--bids", "1"], "need the kind of bidding"),
        (["--bidding", "points", "--bids", "2 2"], "Bid 2: '2' cannot be bid now"),
        (["--bidding", "points", "--bids", "1", "--history", "4"], "has not ended after 1 bids"),
        (["--bidding", "rob", "--bids", "call pass pass", "--kitty", "335"], "holds 20 cards"),
        (["--bidding", "rob", "--bids", "call pass pass x2", "--kitty", "R44"], "card R occurs 2"),
        (
            ["--bidding", "points", "--bids", "3", "--kitty", "333", "--history", "4"],
            "3 of the card 3",
        ),
        (["--objective", "logadp"], "estimates only wp and adp"),
        ([str(SHIPPED_POLICY), "--bidding", "rob"], "has not learned to bid"),
    ],
)
def test_what_is_impossible_is_named(flags, message, capsys):
    assert main(["advise", "--hand", HAND, *flags]) == 2
    assert message in capsys.readouterr().err
