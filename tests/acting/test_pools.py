"""Runs with --opponent and --partner, from the command line."""

import json
import shutil

import chex
import numpy as np
import pytest

from jaxmarl_port import IppoConfig, Split, evaluate, load_policy, train
from jaxmarl_port.cli import main
from jaxmarl_port.report.finding import RunFinder
from jaxmarl_port.report.naming import name_games, name_methods
from jaxmarl_port.storage import players
from jaxmarl_port.storage.checkpoint import Checkpoints
from tests.processes import ROOT

TINY = {"env": "bids", "n_envs": 16, "rollout": 4, "width": 8, "layers": 1, "epochs": 1, "lr": 0.05}
TINY |= {"minibatches": 1, "steps": 64 * 12, "schedule_updates": 12, "eval_every": 4}
TINY |= {"eval_episodes": 64, "final_episodes": 2048, "seeds": 1, "n_devices": 1}


def run(out, **options):
    return train(IppoConfig(**TINY | options, out=out), quiet=True)


def arrays(trained):
    return Checkpoints(trained.folder / "checkpoints").load_latest().arrays


@pytest.fixture(scope="module")
def self_play(tmp_path_factory):
    """Two seeds that learn to name 2, with their weights of updates 0, 6 and 12."""
    return run(tmp_path_factory.mktemp("pools") / "self", seeds=2, keep="best,6")


def test_self_play_of_a_zero_sum_game_is_scored_against_random_play(self_play):
    final = self_play.summary["final"]
    for name in ("eval_return", "side_0_return", "side_1_return"):
        np.testing.assert_allclose(final[name], 2, atol=0.12)  # 1 a step
    assert min(final["win_rate"]) > 0.93
    np.testing.assert_allclose(np.add(final["win_rate"], final["draw_rate"]), 1)
    assert min(self_play.summary["best"]["final"]["eval_return"]) > 1.85


def test_eval_meets_other_players(self_play):
    itself = evaluate(self_play.folder, opponent=self_play.folder)["final"]
    assert (itself["eval_return"], itself["draw_rate"]) == ([0, 0], [1, 1])
    helped = evaluate(self_play.folder, partner="random")["final"]
    np.testing.assert_allclose(helped["eval_return"], 1, atol=0.1)


def test_a_pool_has_each_seed_at_each_checkpoint(self_play):
    def pool(*names, **options):
        learner = IppoConfig(env="bids", opponent=names, **options).make_learner(Split())
        return learner.league.seats.pools["opponent"]

    folder = self_play.folder
    assert [x.size for x in pool(folder)] == [2]
    assert [x.size for x in pool("random", folder, pool_checkpoint="all")] == [6, 1]
    (joined,) = pool(f"{folder}:1", f"{folder}:0", pool_checkpoint="6")
    second = load_policy(folder, 1, checkpoint=6).params
    chex.assert_trees_all_equal(players.take(joined.weights, 0), second)


@pytest.mark.slow
def test_a_resume_with_pools_is_exact_on_shared_devices(self_play, tmp_path):
    options = {"opponent": ["past", self_play.folder], "partner": ["past", "random"]}
    options |= {"pool_draw": "hard", "pool_size": 2, "pool_every": 2, "gru_layers": 1, "chunk": 4}
    whole = run(tmp_path / "whole", **options, n_devices=2)
    run(tmp_path / "parts", **options, n_devices=2, steps=64 * 5)
    parts = run(tmp_path / "parts", **options, n_devices=2, resume=True)
    chex.assert_trees_all_equal(arrays(whole), arrays(parts))
    assert (whole.folder / "metrics.csv").read_text() == (parts.folder / "metrics.csv").read_text()
    alone = arrays(run(tmp_path / "alone", **options))
    for name in ("state/league/chances/opponent", "state/league/extremes"):
        np.testing.assert_allclose(alone[name], arrays(whole)[name], 1e-4)


@pytest.mark.slow
def test_the_past_of_a_warm_start_begins_with_its_weights(self_play, tmp_path):
    stored = arrays(run(tmp_path, opponent="past", init_from=self_play.folder, pool_every=100))
    for name, array in arrays(self_play).items():
        if name.startswith("state/params/"):
            past = stored[name.replace("params", "league/past")]
            np.testing.assert_array_equal(past[0, 0], array[0])


def test_a_pool_is_part_of_the_run(self_play, tmp_path, capsys):
    rival, out = shutil.copytree(self_play.folder, tmp_path / "rival"), tmp_path / "run"
    trained = run(out, opponent=[rival, "random"], side=1, steps=64 * 8)
    assert trained.summary["final"]["eval_return"][0] == pytest.approx(2 / 3, abs=0.15)
    assert "side_0_return" not in trained.summary["final"]

    moved = rival.rename(tmp_path / "moved")
    assert load_policy(out).params  # which needs no pool
    assert main(["resume", str(out)]) == 2
    assert f"For the opponent {rival}" in capsys.readouterr().err
    for other in ([moved], [f"{moved}:0", "random"]):
        with pytest.raises(ValueError, match="the weights of its opponent have changed"):
            run(out, opponent=other, side=1, resume=True)
    run(out, opponent=[moved, "random"], side=1, resume=True)
    assert json.loads((out / "config.json").read_text())["opponent"] == [str(moved), "RANDOM"]

    max((moved / "checkpoints").iterdir()).unlink()
    for command in ("resume", "eval"):
        assert main([command, str(out)]) == 2
        assert "weights of its opponent have changed" in capsys.readouterr().err

    assert main(["train", "vdn", "--env", "bids", "--opponent", str(out), "--dry-run"]) == 2
    assert "only side 1, and here it would play another. Add --side 0" in capsys.readouterr().err
    others = ["--sides", "0,0,1,1", "--side", "0", "--dry-run"]
    assert main(["train", "vdn", "--env", "bids", "--opponent", str(out), *others]) == 2
    assert "only one of the sides 0,1,0,1" in capsys.readouterr().err


def test_other_partners_leave_an_evaluation_its_opponents(self_play):
    def sizes(**choices):
        learner = config.make_evaluation(**choices).evaluate.__self__
        return [x.size for x in learner.scored_actor.pools["opponent"]]

    config = IppoConfig(env="bids", opponent=self_play.folder, pool_checkpoint="all")
    assert (sizes(partner="random"), sizes(opponent=self_play.folder)) == ([6], [2])


def test_a_report_compares_a_run_of_its_past_with_self_play(self_play, tmp_path):
    other = shutil.copytree(self_play.folder, tmp_path / "past")
    stored = json.loads((other / "config.json").read_text())
    (other / "config.json").write_text(json.dumps(stored | {"opponent": "PAST"}))
    runs = list(map(RunFinder().open, (self_play.folder, other)))
    games = name_games(runs)
    assert games == ["bids", "bids"]
    assert len(set(name_methods(runs, games))) == 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("ippo --env matrix/climbing --opponent random", "one side, so it has no use for --opp"),
        ("ippo --env bids --env-options sides=[0,1] --partner past", "no seat for --partner"),
        ("ippo --env bids --opponent weak", "bids has no built-in opponent WEAK"),
        ("ippo --env bids --opponent pastt", "Did you mean PAST?"),
        ("ippo --env bids --opponent past --opponent PAST", "names PAST twice"),
        ("ippo --env bids --opponent {run} --opponent {run}:1", "seed 1 of {run} twice"),
        ("ippo --env bids --opponent {run}:1-2", "holds seeds 0 to 1"),
        ("ippo --env bids --opponent {run} --pool-checkpoint 5", "no weights of update 5"),
        ("ippo --env bids --env-options longest=2 --opponent {run}", "{run} is of another game"),
        ("ippo --env matrix/climbing --partner {run}", "--env is matrix/climbing here and bids"),
        ("ippo --env switch --partner {released}/format-1/dial", "is a dial run"),
        ("ippo --env bids --opponent random --side 2", "--side must be at most 1"),
        ("ippo --env pong --opponent random --side 1", "pong is evaluated on side 0"),
        ("ippo --env bids --side 0", "--side needs --opponent"),
        ("ippo --env bids --opponent past --side 0", "has not learnt the other sides"),
        ("ippo --env bids --opponent past --pool-checkpoint all", "needs a run's folder"),
        ("ippo --env bids --opponent random --pool-size 4", "--pool-size needs --opponent past"),
        ("ippo --env bids --opponent random --pool-draw latest", "latest needs --opponent past"),
        ("ippo --env bids --pool-draw hard", "--pool-draw needs --opponent or --partner"),
        ("ippo --env bids --opponent past --pool-size 1e6 --width 4096", "Lower --pool-size"),
        ("qmix --env bids", "qmix learns for one team"),
        ("happo --env bids --team-reward", "Add --opponent random"),
    ],
)
def test_what_cannot_be_seated_is_refused(self_play, tmp_path, capsys, flags, message):
    names = {"run": self_play.folder, "released": ROOT / "tests/released"}
    assert main(["train", *flags.format(**names).split(), "--out", str(tmp_path / "run")]) == 2
    assert message.format(**names) in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_pool_too_large_for_a_program_is_refused(self_play, monkeypatch, capsys):
    monkeypatch.setattr(players, "MOST_POOL_BYTES", 2000)
    flags = ["--env", "bids", "--opponent", str(self_play.folder), "--pool-checkpoint", "all"]
    assert main(["train", "ippo", *flags, "--dry-run"]) == 2
    assert "The pool of --opponent has 6 players" in capsys.readouterr().err


def test_a_side_that_was_not_played_has_no_score(self_play):
    final = evaluate(self_play.folder, episodes=1)["final"]
    assert (final["side_0_return"], "side_1_return" in final) == (final["eval_return"], False)


def test_a_dry_run_reads_the_pool_that_pong_plays(self_play, capsys):
    flags = ["--env", "pong", "--opponent", str(self_play.folder), "--dry-run"]
    assert main(["train", "ippo", *flags]) == 2
    assert "run on bids" in capsys.readouterr().err


def test_an_evaluation_cannot_meet_the_past(self_play, capsys):
    assert main(["eval", str(self_play.folder), "--opponent", "past"]) == 2
    assert "Only training meets a run's past" in capsys.readouterr().err


def test_a_study_reads_a_pool_at_once_unless_it_is_to_train_that_too(self_play, tmp_path, capsys):
    def check(text):
        (tmp_path / "study.toml").write_text(text)
        return main(["study", str(tmp_path / "study.toml"), "--out", str(tmp_path), "--dry-run"])

    answer = f"[methods.ippo]\nopponent = '{tmp_path}/mappo/bids'\nsweep = {{lr = [0.1, 0.2]}}"
    assert check(f"games = ['bids']\n[methods.mappo]\n{answer}") == 0
    assert check(f"games = ['poker/kuhn']\n[methods.ippo]\nopponent = '{self_play.folder}'") == 2
    assert "is of another game" in capsys.readouterr().err
