"""Recordings against `eval`, the games' rules, and NumPy's own reader."""

import sys

import numpy as np
import pytest

from jaxmarl_port import MappoConfig, evaluate, train
from jaxmarl_port.cli import main
from jaxmarl_port.export import spool
from tests.export.runs import store_run
from tests.processes import run

TWINS = "tests.learners.twins:"


def record(folder, out, *flags):
    assert main(["record", str(folder), "--out", str(out), *map(str, flags)]) == 0
    return dict(np.load(out, allow_pickle=False))


def mean_return(rows, n_episodes):
    return rows["reward"].mean(axis=-1, where=rows["by_policy"]).sum() / n_episodes


@pytest.mark.parametrize("game", ["OnDevice", "OnHost"])
def test_rows_follow_the_rules_and_earn_what_eval_does(game, tmp_path, capsys):
    options = {"seeds": 2, "seed": 3, "n_devices": 1, "n_envs": 4, "rollout": 4, "steps": 16}
    options |= {"eval_episodes": 4, "final_episodes": 30, "minibatches": 1, "epochs": 1, "width": 8}
    config = MappoConfig(env=TWINS + game, greedy=False, out=tmp_path / "run", **options)
    trained = train(config, quiet=True)
    rows = record(trained.folder, tmp_path / "new" / "episodes.npz", "--seed", 4)

    score = trained.summary["final"]["eval_return"][1]
    assert mean_return(rows, 30) == pytest.approx(score)
    assert f"eval_return {score:.6g}" in capsys.readouterr().out
    assert {len(x) for x in rows.values()} == {len(rows["episode"])}
    ends = rows["terminated"] | rows["truncated"]
    assert rows["episode"].tolist() == [0, *np.cumsum(ends)[:-1]]
    assert rows["episode"][-1] == 29
    assert set(rows["step"][rows["terminated"]]) == {1}
    assert set(rows["step"][rows["truncated"]]) == {3}
    for name in ("obs", "action_mask", "alive", "global_state"):
        goes_on = np.flatnonzero(~ends)
        np.testing.assert_array_equal(rows[f"next_{name}"][goes_on], rows[name][goes_on + 1])
    is_right = (rows["action"] == rows["obs"].argmax(axis=-1)) & rows["alive"]
    np.testing.assert_array_equal(rows["reward"][:, 0], is_right.mean(axis=-1))


def test_the_policys_seats_are_marked_among_its_opponents(tmp_path):
    folder = store_run(tmp_path / "run", "mappo", env="poker/kuhn", width=8, eval_episodes=16)
    rows = record(folder, tmp_path / "episodes.npz", "--episodes", 50)
    assert (rows["by_policy"] == np.eye(2, dtype=bool)[rows["episode"] % 2]).all()
    (score,) = evaluate(folder, episodes=50)["final"]["eval_return"]
    assert mean_return(rows, 50) == pytest.approx(score)


@pytest.mark.parametrize("seed", range(20))
def test_a_spool_sorts_any_mixture_of_episodes(seed, tmp_path, monkeypatch):
    generator = np.random.default_rng(seed)
    monkeypatch.setattr(spool, "_BYTES_AT_ONCE", generator.integers(1, 600))
    lengths = generator.integers(1, 6, size=12)
    episode = np.repeat(np.arange(12), lengths)
    step = np.concatenate(list(map(np.arange, lengths)))
    is_last, is_cut = step == lengths[episode] - 1, episode % 3 == 0
    rows = {"episode": episode, "step": step, "obs": generator.random((len(step), 2, 3), "f")}
    rows |= {"terminated": is_last & ~is_cut, "truncated": is_last & is_cut}
    starts = np.arange(12) + generator.normal(0, seed % 4, 12)
    arrival = np.argsort(starts[episode] + step * generator.random(12)[episode], kind="stable")

    with spool.Spool(tmp_path) as held, (tmp_path / "rows.npz").open("wb") as file:
        for part in np.split(arrival, np.sort(generator.integers(len(step), size=15))):
            held.add({name: array[part] for name, array in rows.items()})
        held.write_npz(file)
    np.testing.assert_equal(dict(np.load(tmp_path / "rows.npz")), rows)


@pytest.mark.slow
def test_memory_is_flat_at_ten_times_the_episodes(tmp_path):
    folder = store_run(tmp_path / "run", "mappo", env="mpe/simple_spread", width=8)
    program = (
        "import pathlib, sys; from jaxmarl_port.cli import main; assert not main(sys.argv[1:]); "
        "print(pathlib.Path('/proc/self/status').read_text())"
    )

    def peak_megabytes(n_episodes):
        flags = "--episodes", n_episodes, "--out", tmp_path / "episodes.npz"
        status = run(sys.executable, "-c", program, "record", folder, *flags, check=True).stdout
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    # 125 MB of rows. The long run goes second, as only the first may have to compile.
    short = peak_megabytes(512)
    assert peak_megabytes(5120) < short + 25


def test_bad_input_is_refused_by_name(tmp_path, capsys):
    mappo = store_run(tmp_path / "mappo", "mappo", env="mpe/simple_spread", width=8)
    dial = store_run(tmp_path / "dial", "dial", width=8)
    out = tmp_path / "episodes.npz"
    for arguments, words in [
        ([dial, "--out", out], "is a dial run"),
        ([mappo, "--out", tmp_path / "episodes.csv"], "End its name with .npz"),
        ([mappo, "--out", out, "--episodes", 0], "--episodes"),
        ([mappo, "--out", out, "--seed", 1], "not seed 1"),
        ([mappo, "--out", mappo / "config.json" / "episodes.npz"], "Cannot write"),
    ]:
        assert main(["record", *map(str, arguments)]) == 2
        assert words in capsys.readouterr().err
    assert sorted(x.name for x in tmp_path.iterdir()) == ["dial", "mappo"]
