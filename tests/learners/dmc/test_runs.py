"""DMC through the commands: resuming, devices, evaluation and imported weights."""

import json
import pickle

import numpy as np
import pytest

from jaxmarl_envs import doudizhu as ddz
from jaxmarl_port import SHIPPED_POLICY, DmcConfig, load_policy, train
from jaxmarl_port.cli import main
from jaxmarl_port.storage.checkpoint import Checkpoints
from jaxmarl_port.storage.metrics import read_metrics

TINY = {"tables": 8, "rounds": 2, "width": 8, "layers": 1, "epsilon": 0.2, "eval_every": 20}
TINY |= {"eval_episodes": 8, "final_episodes": 16, "frames": 48 * 50, "seeds": 1, "n_devices": 1}

# The landlord's first move can be all 20 cards, and the peasants have no bomb.
ONE_MOVE_DEAL = ("33445566778899TTJJQQ", "3456789TJQKKAA22B", "3456789TJQKKAA22R")


def train_tiny(out, **changes):
    return train(DmcConfig(**TINY | changes, out=out), quiet=True)


def arrays(run):
    return Checkpoints(run.folder / "checkpoints").load_latest().arrays


def evaluate(capsys, *arguments):
    assert main(["eval", *map(str, arguments), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    return {"episodes": result["episodes"]} | {k: v[0] for k, v in result["final"].items()}


@pytest.fixture(scope="module")
def straight(tmp_path_factory):
    return train_tiny(tmp_path_factory.mktemp("dmc"))


def test_what_a_run_records(straight):
    assert straight.summary["env_steps"] == TINY["frames"]
    final = {name: values[0] for name, values in straight.summary["final"].items()}
    assert final["adp"] == 2 * final["eval_return"]
    assert final["wp"] == (final["wp_landlord"] + final["wp_peasants"]) / 2
    columns = read_metrics(straight.folder / "metrics.csv")
    assert columns["update"].tolist() == [20, 40, 50]
    for name in ("wp", "adp", "wp_rule", "adp_rule", "loss_landlord_up", "idle_share"):
        assert np.isfinite(columns[name]).all()
    assert (columns["return_landlord"] == -columns["return_landlord_up"]).all()


def test_the_footprint_is_near_the_real_state(straight):
    real = sum(array.nbytes for array in arrays(straight).values())
    assert DmcConfig(**TINY).footprint().state_bytes == pytest.approx(real, rel=0.1)


def test_resume_is_exact(straight, tmp_path):
    train_tiny(tmp_path, frames=48 * 23)
    resumed = train_tiny(tmp_path, resume=True)
    assert (tmp_path / "metrics.csv").read_bytes() == (straight.folder / "metrics.csv").read_bytes()
    np.testing.assert_equal(arrays(resumed), arrays(straight))


@pytest.mark.slow
def test_two_devices_share_one_seed(straight, tmp_path):
    shared, alone = arrays(train_tiny(tmp_path, n_devices=2)), arrays(straight)
    for name, array in alone.items():  # so the games are the same, move for move
        np.testing.assert_allclose(shared[name], array, atol=1e-4, err_msg=name)


@pytest.mark.slow
def test_two_devices_take_a_seed_each(straight, tmp_path):
    both = arrays(train_tiny(tmp_path, n_devices=2, seeds=2))
    for name, array in arrays(straight).items():  # XLA fuses otherwise for several devices
        np.testing.assert_allclose(both[name][:1], array, atol=1e-6, rtol=1e-5, err_msg=name)
    assert (both["games/game/hands"][0] != both["games/game/hands"][1]).any()


def test_against_itself_a_policy_breaks_even_on_every_deal(capsys):
    result = evaluate(capsys, SHIPPED_POLICY, "--opponent", "shipped", "--episodes", 100)
    assert (result["wp"], result["adp"]) == (0.5, 0)
    assert 0 < result["wp_landlord"] < 1


@pytest.mark.slow
@pytest.mark.optimised
def test_the_shipped_policy_beats_both_baselines(capsys):
    result = evaluate(capsys, SHIPPED_POLICY, "--episodes", 600)
    assert result["wp"] > 0.95
    assert result["wp_rule"] > 0.65


def test_deals_from_a_file(tmp_path, capsys):
    numbers = dict(zip("3456789TJQKA2BR", [*range(3, 15), 17, 20, 30], strict=True))
    hands = ([numbers[card] for card in hand] for hand in ONE_MOVE_DEAL)
    deals = tmp_path / "deals.pkl"
    deals.write_bytes(pickle.dumps([dict(zip(ddz.SEATS, hands, strict=True))] * 3))
    result = evaluate(capsys, SHIPPED_POLICY, "--opponent", "rule", "--deals", deals)
    # `rule` goes out at once as the landlord, so the policy loses as the peasants.
    assert (result["episodes"], result["wp_peasants"]) == (3, 0)
    assert main(["eval", str(SHIPPED_POLICY), "--deals", str(deals), "--episodes", "4"]) == 2


def test_bad_input_is_refused(straight, tmp_path, capsys):
    (tmp_path / "config.json").write_text('{"format": 1, "method": "dial"}')
    (tmp_path / "deals.txt").write_text("\n" + " ".join(ONE_MOVE_DEAL).replace("R", "B"))
    for arguments, message in (
        (["eval", straight.folder, "--opponent", "rlcard"], "random, rule or a run's folder"),
        (["eval", straight.folder, "--opponent", tmp_path], "is a dial run"),
        (["eval", straight.folder, "--deals", tmp_path / "deals.txt"], "line 2: The card B"),
        (["export", "strong", "--out", tmp_path / "new"], "no place for --hand-shape"),
        (["train", "dmc", "--rmsprop-decay", 0.9], "no effect without --optimizer rmsprop"),
        (["train", "dmc", "--bid-epsilon", 0.3], "no effect without --bidding"),
        (["play", tmp_path], "is a dial run"),
        (["play", straight.folder, "--seed", 3], "holds seed 0"),
        (["play", straight.folder, "--checkpoint", "best"], "has not kept its best"),
        (["import", tmp_path / "absent", "--out", tmp_path / "new"], "Cannot read"),
        (["train", "dmc", "--tables", 2**20, "--rounds", 4096], "Lower --tables"),
    ):
        assert main(list(map(str, arguments))) == 2
        assert message in capsys.readouterr().err
    assert not (tmp_path / "new").exists()


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imported")
    assert main(["export", "--out", str(folder)]) == 0
    assert main(["import", str(folder), "--out", str(folder / "run")]) == 0
    return folder / "run"


def test_weights_that_were_trained_for_wins_are_imported_as_such(imported):
    assert load_policy(imported).objective == load_policy(SHIPPED_POLICY).objective == "wp"


def test_an_imported_policy_gives_the_same_advice_and_nothing_is_overwritten(imported):
    position = ("33556789TJQKA22BR", ["44", ""])
    before = dict(load_policy(SHIPPED_POLICY).advise(*position))
    assert dict(load_policy(imported).advise(*position)) == pytest.approx(before, abs=1e-4)
    assert main(["export", "--out", str(imported.parent)]) == 2
    assert main(["import", str(imported.parent), "--out", str(imported)]) == 2


@pytest.mark.slow
def test_an_imported_policy_is_evaluated_and_trains_on(imported, capsys):
    assert evaluate(capsys, imported, "--opponent", "rule", "--episodes", 200)["wp"] > 0.6
    config = DmcConfig(
        preset="paper", objective="wp", frames=19_200, final_episodes=200, out=imported, resume=True
    )
    assert train(config, quiet=True).summary["final"]["wp"][0] > 0.8


@pytest.mark.learning
def test_three_million_frames_beat_rlcard(tmp_path):
    oracle = pytest.importorskip("tests.envs.doudizhu.oracle")
    run = train(DmcConfig(objective="wp", frames=3e6, seeds=1, out=tmp_path), quiet=True)
    assert run.summary["final"]["wp"][0] >= 0.93
    assert np.mean(oracle.wins_against_rlcard(load_policy(tmp_path).player, 2000)) >= 0.60
