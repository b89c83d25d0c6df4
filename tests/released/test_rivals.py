"""Runs of games with rivals, from a release that knew no sides and showed waiting players zeros."""

import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxmarl_envs import Pool
from jaxmarl_port import MappoConfig, evaluate, load_policy
from jaxmarl_port.cli import main
from jaxmarl_port.runner.resume import reconcile
from jaxmarl_port.storage.folder import RunFolder
from tests.released.rows import assert_goes_on_from

STORED = Path(__file__).parent / "rivals"


def copied(name, tmp_path):
    """With its opponent's folder, which a run names by its whole path, where it is now."""
    pytest.importorskip({"tag": "jaxmarl", "tictactoe": "pettingzoo"}.get(name, "jax"))
    copy = shutil.copytree(STORED / name, tmp_path / name)
    options = json.loads((copy / "config.json").read_text())
    if options["opponent"]:
        options["opponent"] = str(STORED / Path(options["opponent"]).name)
        (copy / "config.json").write_text(json.dumps(options))
    return copy, json.loads((copy / "summary.json").read_text())


def test_a_recurrent_player_makes_the_moves_that_it_made(tmp_path):
    """The file has the squares of random games, and the one that it then chose at each turn."""
    policy = load_policy(copied("tictactoe", tmp_path)[0])
    act = jax.jit(policy.act)
    with Pool(policy.env, 1) as pool:
        step = pool.reset([0])
        for played, chosen in json.loads((STORED / "tictactoe-moves.json").read_text()).items():
            memory = policy.start()
            for square, choice in zip(played, chosen, strict=True):
                seen = jax.tree.map(lambda x: x[0], step)
                assert not seen.obs[~seen.alive].any()
                assert seen.action_mask[~seen.alive].all()
                memory, action = act(memory, seen)
                assert action[seen.alive.argmax()] == int(choice)
                step = pool.step([[int(square)] * 2], [0]).upcoming


def test_the_same_command_means_the_run_whose_waiting_players_saw_zeros(tmp_path):
    copy, _ = copied("tictactoe", tmp_path)
    command = MappoConfig(env="pettingzoo/classic.tictactoe", out=copy, resume=True)
    resumed = reconcile(command, RunFolder(copy))
    assert (command.env_options, resumed.env_options) == ("observe_waiting=True", None)
    assert resumed.spec.sides == (0, 1)


@pytest.mark.slow
def test_tic_tac_toe_scores_as_it_did_against_other_random_moves(tmp_path):
    copy, stored = copied("tictactoe", tmp_path)
    scores = evaluate(copy)["final"]
    for name, (before,) in stored["final"].items():
        error = np.sqrt(2) * stored["standard_error"][name][0]  # of a difference
        assert scores[name] == pytest.approx([before], abs=3 * error)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tag", "pong-self-play", "pong-against-a-run"])
def test_a_game_without_turns_scores_as_it_did(name, tmp_path):
    copy, stored = copied(name, tmp_path)
    scores = evaluate(copy)["final"]
    for name, before in stored["final"].items():
        assert scores[name] == pytest.approx(before, abs=1e-3)


@pytest.mark.slow
def test_against_an_opponent_it_gets_the_sides_of_its_game(tmp_path):
    result = evaluate(copied("tag", tmp_path)[0], opponent="random", episodes=8)
    assert result["final"]["side_0_return"][0] >= 0 > result["final"]["side_1_return"][0]
    assert "each side in turn" in result["return_convention"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tictactoe", "tag", "pong-self-play", "pong-against-a-run"])
def test_it_trains_on(name, tmp_path):
    copy, stored = copied(name, tmp_path)
    assert main(["resume", str(copy), "--steps", str(2 * stored["env_steps"])]) == 0
    summary = json.loads((copy / "summary.json").read_text())
    assert (summary["updates"], summary["failed"]) == (2 * stored["updates"], [])
    # The last row may be an extra one, for the end of the stored budget.
    assert_goes_on_from(STORED / name / "metrics.csv", copy / "metrics.csv", but_the_last=True)
