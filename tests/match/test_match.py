"""`match`, and the agents' own returns, on games whose outcomes can be worked out."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_envs import register
from jaxmarl_envs.matrix import MatrixGame
from jaxmarl_port import SHIPPED_POLICY, DialConfig, MappoConfig, evaluate, load_policy, train
from jaxmarl_port.cli import main
from jaxmarl_port.match.output import format_match
from jaxmarl_port.storage.checkpoint import read_checkpoint, write_checkpoint
from jaxmarl_port.storage.metrics import read_agents
from tests.report.runs import edit_summary, texts_of

STORED = Path(__file__).parent.parent / "released/format-1"
N_ACTIONS = 9


class Numbers(MatrixGame):
    """Both name a number. The higher wins, or as a team they earn the number of both digits."""

    def __init__(self, cooperative=False, holds_out=False):
        first, second = np.indices((N_ACTIONS, N_ACTIONS))
        super().__init__(10 * first + second if cooperative else np.sign(first - second))
        self.cooperative = cooperative
        if holds_out:
            self.for_evaluation = lambda: Numbers(cooperative=True)

    def _observe(self, state, reward):
        return super()._observe(state, reward * jnp.array([1, 1 if self.cooperative else -1]))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    register("numbers", Numbers)
    sizes = {"steps": 1, "n_envs": 4, "rollout": 2, "epochs": 1, "minibatches": 1, "width": 8}
    sizes |= {"seeds": 4, "n_devices": 1, "eval_episodes": 2, "final_episodes": 2}
    out = tmp_path_factory.mktemp("numbers")
    return train(MappoConfig(env="numbers", keep=1, out=out, **sizes), quiet=True)


@pytest.fixture(scope="module")
def named(run):
    """The number that each seed names in each seat, [seeds, A]."""
    key, policies = jax.random.key(0), [load_policy(run.folder, seed) for seed in range(4)]
    step = Numbers().reset(key)[1]
    numbers = np.array([p.act_as_evaluated(p.start(), step, key)[1] for p in policies])
    assert len(np.unique(numbers)) > 2
    return numbers


def match(capsys, *arguments):
    assert main(["match", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_each_agents_return_is_scored_and_logged(run, named):
    final = evaluate(run.folder, episodes=2000)["final"]
    for agent, against_random in enumerate((2 * named.T + 1 - N_ACTIONS) / N_ACTIONS):
        assert final[f"agent_{agent}_return"] == pytest.approx(against_random, abs=0.1)
    assert {"agent_0_return", "agent_1_return"} <= read_agents(run.folder / "agents.csv").keys()


def test_eval_changes_the_games_options_and_samples(run, named):
    greedy = evaluate(run.folder, env_options="cooperative=true")
    assert greedy["final"]["eval_return"] == list(named @ [10, 1])
    assert "agent_0_return" not in greedy["final"]
    sampled = evaluate(run.folder, env_options="cooperative=true", greedy=False, episodes=200)
    assert sampled["final"]["eval_return"] == pytest.approx([44] * 4, abs=10)


def test_cross_play_gives_the_first_seat_to_the_row(run, named, capsys):
    table = match(capsys, run.folder, "--episodes", 2, "--env-options", "cooperative=true")
    wanted = 10 * named[:, :1] + named[:, 1]
    assert (table["kind"], table["returns"]) == ("cooperative", wanted.tolist())
    assert table["self_play"] == wanted.trace() / 4
    assert table["cross_play"] == pytest.approx((wanted.sum() - wanted.trace()) / 12)
    assert f"Cross-play: {table['cross_play']:.3f}, with episode_length 1.000." in format_match(
        table
    )


def test_cross_play_against_others_is_the_mean_of_both_orders(run, named, capsys):
    rows, columns = f"{run.folder}:0-2", f"{run.folder}:2-3"
    options = "--episodes", 2, "--env-options", "cooperative=true"
    table = match(capsys, rows, "--against", columns, *options)
    ordered = 10 * named[:, :1] + named[:, 1]
    wanted = (ordered + ordered.T)[:3, 2:] / 2
    assert (table["returns"], table["self_play"]) == (wanted.tolist(), wanted[2, 0])
    assert table["runs"][0]["mean"] == pytest.approx(np.mean([*wanted[:2].mean(1), wanted[2, 1]]))


def test_a_match_plays_the_held_out_game(run, named, capsys):
    options = ("--env-options", "holds_out=true", "--kind", "cooperative")
    table = match(capsys, run.folder, "--episodes", 2, *options)
    assert table["returns"] == (10 * named[:, :1] + named[:, 1]).tolist()


def test_wins_are_over_both_seats(run, named, capsys, tmp_path):
    table = match(capsys, run.folder, "--episodes", 2, "--out", tmp_path / "table.png")
    lead = named[:, :1] - named[:, 1]
    wins = np.mean([lead > 0, lead.T < 0], axis=0)
    assert (table["kind"], table["wins"]) == ("competitive", wins.tolist())
    assert table["draws"] == (1 - wins - wins.T).tolist()
    assert (tmp_path / "table.png").stat().st_size

    assert main(["match", str(run.folder), "--episodes", "2"]) == 0
    first_row = capsys.readouterr().out.splitlines()[1]
    assert f" {max(table['ratings']):.0f} " in first_row


@pytest.mark.parametrize("in_training", [{"team_reward": True}, {"shaping": 0.1}])
def test_runs_that_were_paid_otherwise_in_training_can_meet(in_training):
    plain, other = (MappoConfig(env="matrix/climbing", **own) for own in ({}, in_training))
    assert plain.make_pairing(other).sides == (0, 0)


def test_lost_seeds_and_sampled_play_show_in_the_table_and_the_picture(run, capsys, tmp_path):
    other = shutil.copytree(run.folder, tmp_path / "other")
    config = json.loads((other / "config.json").read_text())
    (other / "config.json").write_text(json.dumps(config | {"greedy": False}))
    for path in other.rglob("*.safetensors"):  # which would disown that config
        write_checkpoint(path, replace(read_checkpoint(path), identity=None))
    edit_summary(other, lambda summary: summary["failed"].append({"seed": 3, "update": 1}))
    picture = tmp_path / "table.svg"
    table = match(capsys, run.folder, other, "--episodes", 2, "--seed", 0, "--out", picture)
    assert [player["greedy"] for player in table["players"]] == [True, False]
    assert table["lost"] == [{"run": str(other), "setting": None, "lost_seeds": 1, "of": 4}]
    table["players"][1] |= {"name": "long", "env_steps": 80}
    assert "long (sampled, 80 steps)" in format_match(table)
    assert "other: 1 of 4 seeds lost" in format_match(table)
    assert all(any(word in x for x in texts_of(picture)) for word in ("sampled", "lost"))


def test_checkpoints_are_players(run, capsys):
    table = match(capsys, run.folder, "--episodes", 2, "--seed", 2, "--checkpoint", "all")
    assert [player["name"] for player in table["players"]] == ["update 0", "update 1"]


@pytest.mark.parametrize(
    ("others", "message"),
    [
        (["--seats", 2], "at most 1"),
        (["--seed", 9], "9"),
        (["--checkpoint", "best"], "has not kept its best"),
        (["--out", "table.txt"], "png"),
        ([STORED / "mappo"], "different games"),
        ([STORED / "dial"], "cannot play with a dial run"),
    ],
)
def test_refusals(run, capsys, others, message):
    assert main(["match", str(run.folder), *map(str, others)]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_the_shipped_policy_beats_an_untrained_one_in_both_roles(capsys):
    table = match(capsys, SHIPPED_POLICY, STORED / "dmc", "--episodes", 32)
    assert table["wins"][0][1] > 0.7
    assert table["side_returns"][0][1][0] > 0 > table["side_returns"][1][0][0]


@pytest.mark.learning
def test_prisoners_of_different_seeds_do_not_all_share_a_protocol(tmp_path, capsys):
    # Either bit can stand for either meaning, so a few seeds may well agree by chance.
    run = train(DialConfig(preset="fast", seeds=12, n_devices=1, out=tmp_path), quiet=True)
    table = match(capsys, tmp_path, "--episodes", 4000)
    assert np.diag(table["returns"]) == pytest.approx(run.summary["final"]["eval_return"], abs=0.04)
    assert table["self_play"] > 0.7 > 0.6 > table["cross_play"]
    assert np.min(table["returns"]) < 0.1
