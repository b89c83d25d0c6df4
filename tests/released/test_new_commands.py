"""Commands that came after a run was stored work on it."""

import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxmarl_port import Split
from jaxmarl_port.cli import main
from jaxmarl_port.options.options import changed
from jaxmarl_port.runner.origin import origin_of
from jaxmarl_port.storage.stored import StoredRun

HERE = Path(__file__).parent
FOLDERS = sorted(HERE.glob("format-*/*"))


@pytest.mark.slow
def test_report_takes_them_all(tmp_path, caplog):
    assert main(["report", *map(str, FOLDERS), "--out", str(tmp_path)]) == 0
    assert "Left out" not in caplog.text
    table = (tmp_path / "table.csv").read_text()
    for folder in FOLDERS:
        for score in json.loads((folder / "summary.json").read_text())["final"]["eval_return"]:
            assert f",mean,{score:.7g}," in table


@pytest.mark.slow
@pytest.mark.parametrize("name", ["format-1/dial", "format-1/hts", "format-2/mappo-sweep"])
def test_match(name, capsys):
    assert main(["match", str(HERE / name), "--episodes", "2", "--json"]) == 0
    table, summary = json.loads(capsys.readouterr().out), (HERE / name / "summary.json").read_text()
    assert len(table["returns"]) == len(json.loads(summary)["final"]["eval_return"])
    assert table["kind"] == ("competitive" if "hts" in name else "cooperative")


@pytest.mark.slow
def test_resume_keeps_the_best_from_then_on(tmp_path):
    copy = shutil.copytree(HERE / "format-2/mappo-sweep", tmp_path / "run")
    assert main(["resume", str(copy), "--steps", "800", "--keep", "best"]) == 0
    assert min(json.loads((copy / "summary.json").read_text())["best"]["updates"]) > 4


@pytest.mark.slow
@pytest.mark.parametrize("name", ["format-1/mappo", "format-2/mappo-sweep"])
def test_another_run_starts_from_its_weights(name):
    stored = StoredRun.open(HERE / name)
    config = changed(stored.config, init_from=HERE / name, out=None, sweep=None, seed=7)
    weights = origin_of(config, config.make_learner(Split())).weights
    assert len(weights) == len(jax.tree.leaves(stored.all_params()))
    for array, values in weights.items():
        np.testing.assert_array_equal(values, stored.checkpoint.arrays[array][:1])
