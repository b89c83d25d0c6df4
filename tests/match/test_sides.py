"""Matches that follow a game's sides, and `--against`, where each seed names known numbers."""

import json
import re
import shutil
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_envs import register
from jaxmarl_envs.matrix import Halves
from jaxmarl_port import IppoConfig, load_policy, train
from jaxmarl_port.cli import main
from jaxmarl_port.match.output import draw_match, format_match
from jaxmarl_port.match.players import MatchOptions, open_players
from jaxmarl_port.match.summary import run_match
from jaxmarl_port.storage.checkpoint import read_checkpoint, write_checkpoint
from tests.report.runs import texts_of

SIGNS = np.array([1, -1, 1, -1])


class Sums(Halves):
    """Partners sit apart. Each names a number. A side earns its lead or, if fair, its sign."""

    cooperative = False

    def __init__(self, fair=True, lower_wins=False, says=True):
        super().__init__(4)
        self.action_space, self.fair = type(self.action_space)(9), fair
        self.sides = (0, 1, 0, 1) if says else None
        if lower_wins:
            self.winner = lambda state: jnp.where(state.cues[0] == 0, -1, state.cues[0] > 0)

    def _play(self, cues, action):
        lead = action @ SIGNS
        return cues + lead, jnp.sign(lead) if self.fair else 100 + lead

    def _observe(self, state, reward):
        return super()._observe(state, reward * SIGNS)


def trained(folder, seeds, **options):
    sizes = {"steps": 1, "n_envs": 4, "rollout": 2, "epochs": 1, "minibatches": 1, "width": 8}
    sizes |= {"seeds": seeds, "n_devices": 1, "eval_episodes": 2, "final_episodes": 2}
    train(IppoConfig(env="sums", greedy=True, out=folder, **sizes, **options), quiet=True)
    return folder


def numbers_of(folder, seeds):
    """What each seed names in each seat, [seeds, A]."""
    policies, step = (
        [load_policy(folder, seed) for seed in seeds],
        Sums().reset(jax.random.key(0))[1],
    )
    return np.array([policy.act(policy.start(), step)[1] for policy in policies])


def leads(first, second):
    """Of the first side, [first, second]."""
    return first[:, ::2].sum(axis=1)[:, None] - second[:, 1::2].sum(axis=1)


def edited(folder, copy, **options):
    shutil.copytree(folder, copy)
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(config | options))
    for path in copy.rglob("*.safetensors"):  # which would disown that config
        write_checkpoint(path, replace(read_checkpoint(path), identity=None))
    return copy


def match(*rows, against=(), **options):
    return run_match(rows, MatchOptions(episodes=2, **options), against=against)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    register("sums", Sums)
    return trained(tmp_path_factory.mktemp("sums"), seeds=5)


@pytest.fixture(scope="module")
def named(run):
    numbers = numbers_of(run, range(5))
    assert len(np.unique(leads(numbers, numbers))) > 5
    return numbers


@pytest.fixture(scope="module")
def second_side(run, tmp_path_factory):
    return trained(tmp_path_factory.mktemp("second"), 2, seed=7, side=1, opponent=f"{run}:0-1")


def test_partners_that_sit_apart_stay_together(run, named):
    table, lead = match(run), leads(named, named)
    assert (table["kind"], table["row_agents"]) == ("competitive", [[0, 2], [1, 3]])
    assert table["wins"] == np.mean([lead > 0, lead.T < 0], axis=0).tolist()
    assert table["side_returns"] == (np.sign(lead)[..., None] * [1, -1]).tolist()


def test_the_better_player_is_rated_higher_though_one_side_always_earns_more(run, named):
    table, strength = match(run, env_options="fair=false"), named.sum(axis=1)
    assert np.min(np.array(table["side_returns"]) @ [1, -1]) > 0
    is_better, ratings = strength[:, None] > strength, np.array(table["ratings"])
    assert table["wins"] == is_better.tolist()
    assert np.min((ratings[:, None] - ratings)[is_better]) > 50
    assert "by its margin" in format_match(table)
    counted = match(run, env_options="fair=false", rate_by="wins")
    assert counted["ratings"] == pytest.approx([1500] * 5)


def test_the_game_names_the_winner(run, named):
    table, lead = match(run, env_options="lower_wins=true"), leads(named, named)
    assert table["wins"] == np.mean([lead < 0, lead.T > 0], axis=0).tolist()


def test_each_of_three_sides_is_held_in_turn(run, named):
    table = match(f"{run}:0-1", sides="0,1,0,2", env_options="fair=false")
    assert table["row_agents"] == [[0, 2], [1], [3], [1, 3], [0, 2, 3], [0, 1, 2]]
    lead = np.where([False, False, False, True], named[0], named[1]) @ SIGNS
    assert table["row_returns"][0][1][2] == -100 - lead
    assert table["returns"][0][1] != table["returns"][1][0]


def test_a_player_beside_itself_draws_the_same_actions_however_the_seats_are_parted(run):
    options = {"sides": "0,0,0,0", "env_options": "fair=false", "greedy": False}
    one, three = (match(f"{run}:0", seats=n, **options)["side_returns"][0][0] for n in (1, 3))
    assert one[0] == -three[1]  # the first agent's return, and the last's


def test_a_run_that_stored_no_sides_gets_those_that_play_shows(run, tmp_path):
    earlier = edited(run, tmp_path / "earlier", sides=None, env_options="says=false")
    assert match(f"{earlier}:0")["sides"] == [0, 1, 0, 1]


def test_runs_with_other_sides_meet_only_on_those_that_are_given(run, tmp_path, capsys):
    other = edited(run, tmp_path / "other", sides="0,0,1,1")
    assert main(["match", str(run), "--against", str(other)]) == 2
    assert f"0,1,0,1 in {run}, but 0,0,1,1 in {other}" in capsys.readouterr().err
    table = match(f"{run}:0", against=[f"{other}:0"], sides="0,0,1,1", seats=2)
    assert table["row_agents"] == [[0, 1], [2, 3]]


def test_against_plays_a_part_of_the_whole_table(run, capsys, tmp_path):
    whole = match(run)
    arguments = [f"{run}:0-1", "--against", f"{run}:1", f"{run}:3-4", "--episodes", "2"]
    assert main(["match", *arguments, "--json", "--out", str(tmp_path / "a.svg")]) == 0
    part = json.loads(capsys.readouterr().out)
    for name in ("wins", "draws", "returns", "side_returns"):
        assert part[name] == np.array(whole[name])[:2, [1, 3, 4]].tolist()
    assert part["ratings"][1] == part["against_ratings"][0]
    assert [player["seed"] for player in part["against"]] == [1, 3, 4]
    assert "leave out 1 pairing(s) of a seed with itself" in format_match(part)
    assert "seed 4" in texts_of(tmp_path / "a.svg")


def test_strangers_play_in_both_orders_of_seats(run, named):
    options = {"sides": "0,0,0,0", "seats": 1, "env_options": "fair=false", "kind": "competitive"}
    table = match(f"{run}:0-1", f"{run}:2-3", against=[f"{run}:4"], **options)
    first, rest = named[:, 0], named[:, 1:] @ SIGNS[1:]
    as_first, as_rest = 100 + first[:4] + rest[4], -(100 + first[4] + rest[:4]) / 3
    means = ((as_first + as_rest) / 2).reshape(2, 2).mean(axis=1)
    assert [each["mean"] for each in table["runs"]] == pytest.approx(means)
    assert table["runs"][1]["difference"] == pytest.approx(means[1] - means[0], abs=1e-4)
    assert "minus the first" in format_match(table)


def test_a_run_of_one_side_plays_only_that(run, named, second_side, tmp_path):
    first_side = edited(run, tmp_path / "first", side=0, opponent="RANDOM")
    lead = np.sign(leads(named, numbers_of(second_side, [7, 8])))
    table = match(first_side, against=[second_side])
    assert (table["returns"], table["ratings"]) == (lead.tolist(), None)
    draw_match(table, tmp_path / "a.png")

    table = match(second_side, against=[run])
    assert (table["returns"], table["row_agents"]) == ((-lead.T).tolist(), [[1, 3]])
    assert table["runs"][0]["pool_columns"] == [0, 1]
    assert "they never swap" in format_match(table)
    assert "trained with column(s) 3, 4 in its pool" in format_match(table)


def test_players_that_differ_only_in_their_opponents_share_a_program(run, second_side):
    players = open_players([str(run), str(second_side)], MatchOptions())
    assert len({player.program for player in players}) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("{run} --seats 2", "would split side 0"),
        ("{run} --sides 0,1", "this game has 4"),
        ("{run} {run}:2", "Seed 2 of .* is named twice"),
        ("{run} --against {run}:1-2 {run}:2-3", "named twice"),
        ("{run} --against {run}:4-5", "holds seeds 0 to 4"),
        ("{run}:0-1 --seed 1", "Leave --seed out"),
        ("{run} --kind cooperative --rate-by wins", "no ratings"),
        ("{run} {second}", "has learnt only side 1"),
        ("{second} --against {second}", "has learnt only side 1"),
    ],
)
def test_refusals(run, second_side, capsys, arguments, message):
    assert main(["match", *arguments.format(run=run, second=second_side).split()]) == 2
    assert re.search(message, capsys.readouterr().err)
