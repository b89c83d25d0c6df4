import json
import shlex
from importlib.util import find_spec

import numpy as np
import pytest
from scipy import stats

from jaxmarl_port.cli import main
from jaxmarl_port.study.by_seed import BySeed
from jaxmarl_port.study.papers import FIGURES
from jaxmarl_port.study.strangers import STRANGERS
from tests.processes import contents

# To import it would take the output away from `capsys`.
needs_jaxmarl = pytest.mark.skipif(not find_spec("jaxmarl"), reason="needs jaxmarl")

TINY = {"env": "matrix/climbing", "width": 4, "layers": 1, "n_envs": 512, "final_episodes": 8}


def run(command):
    return main(shlex.split(command))


def read(path):
    return json.loads(path.read_text())


@pytest.fixture
def on_a_matrix(monkeypatch, tmp_path):
    runs = [x._replace(options=x.options | TINY | {"greedy": False}) for x in STRANGERS.runs]
    monkeypatch.setitem(FIGURES, "strangers", STRANGERS._replace(runs=runs))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("seed", range(5))
def test_the_intervals_are_students_and_welchs(seed):
    rng = np.random.default_rng(seed)
    samples = [rng.normal(100, rng.uniform(1, 50), rng.integers(2, 9)) for _ in range(3)]
    groups = {label: dict(enumerate(x)) for label, x in zip("abc", samples, strict=True)}
    result = BySeed("", "score", groups, ()).as_json()
    for group, x in zip(result["groups"].values(), samples, strict=True):
        assert group["interval"] == pytest.approx(stats.ttest_1samp(x, 0).confidence_interval())
    welch = stats.ttest_ind(samples[2], samples[1], equal_var=False)
    assert result["difference"]["interval"] == pytest.approx(welch.confidence_interval())


def test_one_seed_has_no_interval():
    *_, one, difference = BySeed("", "", {"a": {0: 1, 1: 2}, "b": {7: 4}}, ()).format().splitlines()
    assert one.split() == ["b", "1", "4.000", "-"]
    assert difference.split()[-2:] == ["2.500", "-"]


@needs_jaxmarl
def test_a_dry_run_needs_no_pool(capsys, tmp_path):
    assert run(f"reproduce strangers --dry-run --budget 0.1 --seeds 2 --out {tmp_path}/f") == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[1:]]
    assert [(row[0], row[-2]) for row in rows] == [("self", "16"), ("fcp", "2")]
    assert list(tmp_path.iterdir()) == []


def test_a_run_waits_for_its_pool(on_a_matrix, capsys, tmp_path):
    assert run("reproduce strangers --shard 1/2 --out f") == 1
    assert "self, has not finished" in capsys.readouterr().err
    assert not (tmp_path / "f/fcp").exists()


@pytest.mark.slow
def test_the_figure_is_what_its_commands_and_a_match_give(
    on_a_matrix, monkeypatch, capsys, tmp_path
):
    command = "reproduce strangers --seeds 2 --n-devices 1"
    assert run(f"{command} --budget 0.02 --out f") == 0
    assert "The last minus the one before" in capsys.readouterr().out
    results, out = read(tmp_path / "f/strangers.json"), tmp_path / "moved"
    assert str(tmp_path) not in json.dumps(results)

    (tmp_path / "f").rename(out)
    trained = contents(out / "self"), contents(out / "fcp")
    assert run(f"{command} --budget 0.02 --out moved") == 0
    assert run(f"{command} --budget 0.02 --out moved --only self") == 0
    assert (contents(out / "self"), contents(out / "fcp")) == trained
    assert read(out / "strangers.json") == results
    assert run(f"{command} --budget 0.04 --out moved --dry-run") == 0
    assert capsys.readouterr().out.count("to train anew") == 2

    monkeypatch.chdir(out)
    assert run("match self:0-1 fcp --against self:8-15 --episodes 32 --json") == 0
    alone, pooled = json.loads(capsys.readouterr().out)["runs"]
    _, *groups = results["comparison"]["groups"].values()
    assert [x["seeds"] for x in groups] == [[0, 1], [100, 101]]
    assert [x["mean"] for x in groups] == pytest.approx([alone["mean"], pooled["mean"]])
    interval = results["comparison"]["difference"]["interval"]
    assert interval == pytest.approx(pooled["difference_interval"])
    assert pooled["pool_columns"] == []

    again = results["fcp"]["command"].removeprefix("jaxmarl-port")
    assert run(f"{again} --n-devices 1 --out again") == 0
    assert read(out / "again/summary.json")["final"] == results["fcp"]["final"]


@pytest.mark.learning
@needs_jaxmarl
def test_a_pool_beats_self_play_with_strangers(tmp_path):
    assert run(f"reproduce strangers --out {tmp_path}") == 0
    comparison = read(tmp_path / "strangers.json")["comparison"]
    assert comparison["groups"]["Self-play, with itself"]["mean"] >= 180  # so it has converged
    assert comparison["difference"]["interval"][0] > 0
