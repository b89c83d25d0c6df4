"""--keep, --checkpoint, --init-from and `resume`."""

import json
import shutil

import numpy as np
import pytest

from jaxmarl_port import InputError, evaluate, load_policy, train
from jaxmarl_port.cli import main
from jaxmarl_port.options.keep import Keep
from jaxmarl_port.runner.keeper import Keeper
from jaxmarl_port.runner.origin import transplant
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.identity import Identity
from jaxmarl_port.storage.metrics import read_initial, read_metrics
from tests.processes import contents
from tests.toy import GOAL, ToyConfig

# With one episode an evaluation is noisy, so each seed is at its best at another update.
OPTIONS = {"seeds": 3, "n_devices": 1, "eval_every": 4, "eval_episodes": 1, "final_episodes": 50}
KEPT = {"updates": 42, "schedule_updates": 42, "keep": "best,2"}


def toy(out, **options):
    return train(ToyConfig(out=out, **OPTIONS | options), quiet=True)


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    return toy(tmp_path_factory.mktemp("kept"), **KEPT)


def test_the_best_weights_are_those_of_each_seeds_highest_evaluation(kept):
    columns, updates = read_metrics(kept.folder / "metrics.csv"), kept.summary["best"]["updates"]
    assert len(set(updates)) > 1
    for seed, update in enumerate(updates):
        own = columns["seed"] == seed
        assert update == columns["update"][own][columns["eval_return"][own].argmax()]
        best = load_policy(kept.folder, seed, checkpoint="best")
        assert best == load_policy(kept.folder, seed, checkpoint=update)
    scores = evaluate(kept.folder, checkpoint="BEST")
    assert scores["final"] == kept.summary["best"]["final"] != kept.summary["final"]
    assert scores["best_updates"] == updates


def test_a_kept_update_is_the_end_of_a_shorter_run_and_keeping_changes_no_number(kept, tmp_path):
    shorter = toy(tmp_path, updates=6, schedule_updates=42)
    assert load_policy(kept.folder, 1, checkpoint=6) == load_policy(shorter.folder, 1)
    assert load_policy(kept.folder, checkpoint=0) == 0


def test_the_curves_first_point_is_of_the_untrained_weights(kept):
    initial = read_initial(kept.folder / "initial.csv")
    assert (list(initial["seed"]), list(initial["env_steps"])) == ([0, 1, 2], [0] * 3)
    assert initial["eval_return"] == pytest.approx([-(GOAL**2)] * 3, abs=3)


def test_resume_needs_only_the_folder_and_ends_with_the_same_best(kept, tmp_path, capsys):
    toy(tmp_path, **KEPT | {"updates": 22})
    assert main(["resume", str(tmp_path), "--updates", "42"]) == 0
    assert "eval_return of the best weights" in capsys.readouterr().out
    assert json.loads((tmp_path / "summary.json").read_text())["best"] == kept.summary["best"]
    for name in ("metrics.csv", "initial.csv", "kept/update_0000000030.safetensors"):
        assert (tmp_path / name).read_bytes() == (kept.folder / name).read_bytes()


def test_a_seed_that_turned_nan_still_has_its_best(tmp_path):
    run = toy(tmp_path, keep="best", nan_seed=1)
    assert run.summary["final"]["eval_return"][1] is None
    assert run.summary["best"]["updates"][1] < 13
    assert np.isfinite(load_policy(tmp_path, 1, checkpoint="best"))


def test_a_run_starts_from_anothers_weights_and_outlives_it(kept, tmp_path):
    source = shutil.copytree(kept.folder, tmp_path / "source")
    options = {"seed": 2, "init_from": source, "init_checkpoint": 10, "keep": 100, "resume": True}
    run = toy(tmp_path / "run", updates=1, **options)
    for seed, of_source in ((2, 2), (3, 0), (4, 1)):
        first = load_policy(run.folder, seed, checkpoint=0)
        assert first == load_policy(source, of_source, checkpoint=10)
    shutil.rmtree(source)
    assert toy(run.folder, updates=2, **options).summary["updates"] == 2
    origin = json.loads((run.folder / "origin.json").read_text())
    assert (origin["run"], origin["seeds"], origin["updates"]) == (str(source), [2, 0, 1], [10] * 3)


def test_copies_of_the_weights_follow_them_and_an_optimisers_zeros_do_not():
    kernel, zero = np.array([[1.0, 2.0]]), np.zeros((1, 2))
    layer = {"kernel": kernel, "bias": zero}
    fresh = {f"state/{part}/{k}": x for part in ("params/net", "target") for k, x in layer.items()}
    fresh |= {f"state/adam/net/{name}": zero for name in layer}
    weights = {"state/params/net/kernel": kernel + 5, "state/params/net/bias": zero + 7}
    state = {name: x[0, 0] for name, x in transplant(weights, fresh).items()}
    assert list(state.values()) == [6, 7, 6, 7, 0, 0]


@pytest.mark.parametrize(
    ("given", "text"),
    [("BEST", "best"), (5, "5"), ("1e2, best", "best,100"), (["best", 3, "3"], "best,3")],
)
def test_keep_as_people_write_it(given, text):
    assert str(Keep.read(given)) == text


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (
            "eval RUN --checkpoint 3",
            "no weights of update 3. Choose from: 0, 1, 2, 4, 6, 8, ..., 42",
        ),
        ("eval RUN --checkpoint bets", "--checkpoint must be best, last or a number"),
        ("eval RUN --checkpoint 2 --checkpoint 4", "not '2,4'"),
        ("eval RUN --no-greedy", "has only one way to play"),
        ("eval RUN --env-options a=1", "no use for --env-options"),
        ("resume RUN --lr 0.2", "--lr cannot change on a resume"),
        ("resume RUN --update 50", "Did you mean --updates?"),
        ("resume RUN --updates 5", "has done 42 updates"),
        ("resume nowhere", "not a run folder"),
        ("train dial --keep 0", "--keep must be best or a number of updates, from 1"),
        ("train dial --keep 2 --keep 3", "one count"),
        ("train dial --init-checkpoint best", "needs --init-from"),
        ("train dial --init-from nowhere", "not a run folder"),
        ("train dial --init-from RUN", "do not fit this run's networks"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(
    kept, tmp_path, monkeypatch, capsys, command, message
):
    monkeypatch.chdir(tmp_path)
    before = contents(kept.folder)
    assert main(command.replace("RUN", str(kept.folder)).split()) == 2
    assert message in capsys.readouterr().err
    assert (contents(kept.folder), list(tmp_path.iterdir())) == (before, [])


def test_best_weights_that_are_damaged_or_were_never_kept(kept, tmp_path):
    best = shutil.copytree(kept.folder, tmp_path / "run") / "kept/best.safetensors"
    best.write_bytes(best.read_bytes()[:-3])
    with pytest.raises(InputError, match=r"best\.safetensors is damaged"):
        load_policy(tmp_path / "run", checkpoint="best")
    best.unlink()
    with pytest.raises(InputError, match="Train with --keep best"):
        load_policy(tmp_path / "run", checkpoint="best")


def test_the_best_outlasts_a_resume_that_asks_for_other_weights(kept, tmp_path):
    for updates, keep in ((12, "best"), (28, 50), (42, "best")):
        run = toy(tmp_path, **KEPT | {"updates": updates, "keep": keep, "resume": True})
    assert run.summary["best"] == kept.summary["best"]


def test_a_best_that_was_asked_for_late_says_since_when(tmp_path):
    toy(tmp_path, updates=12)
    assert toy(tmp_path, updates=20, keep="best", resume=True).summary["best"]["since"] == 12


def test_untrained_weights_are_never_the_best(tmp_path):
    """The first trial is still warming up at update 1, and the second is lost before it scores."""
    keeper = Keeper(ToyConfig(keep="best"), RunFolder(tmp_path), Identity("toy", {}), writes=False)

    def at(update, *params):
        counts = {"update": np.full(2, update), "failed": np.array([False, update > 0])}
        return lambda: {"state/params": np.array(params), **counts}

    keeper.begin(0, at(0, 1.0, 1.0))
    keeper.consider(np.array([8.0, 8.0]), at(0, 1.0, 1.0))
    keeper.consider(np.array([8.0, np.nan]), at(1, 1.0, 5.0))
    keeper.consider(np.array([2.0, np.nan]), at(2, 2.0, 5.0))
    keeper.consider(np.array([1.0, np.nan]), at(3, 3.0, 5.0))
    assert (keeper.best["update"][0], keeper.best["failed"].tolist()) == (2, [False, True])
