"""--wandb, on the real client. What counts is what reaches a server."""

import json
import os
import shutil
import sys

import pytest

from jaxmarl_port import InputError, train
from jaxmarl_port.storage.metrics import read_metrics
from tests.processes import TOY, checkpoints, run
from tests.runner.wandb_server import HISTORY, SUMMARY, serving
from tests.toy import ToyConfig

pytest.importorskip("wandb")


class Logged:
    """A run folder, and the server that it is logged to."""

    def __init__(self, folder, server):
        self.out, self.server = folder / "run", server
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("WANDB_")}
        self.env |= {f"WANDB_{x}_DIR": str(folder / x) for x in ("CONFIG", "CACHE", "DATA")}
        self.env |= {"WANDB_BASE_URL": server.url, "WANDB_API_KEY": "0" * 40}
        self.env |= {"WANDB_ERROR_REPORTING": "false", "NO_PROXY": "127.0.0.1"}

    def train(self, mode, updates):
        flags = "--seeds", 1, "--sweep", "lr=0.1,0.2", "--schedule-updates", 30, "--wandb"
        flags += "--resume", "--out", self.out, "--updates", updates
        # The scripts of many clusters set WANDB_RESUME.
        result = run(*TOY, *flags, env=self.env | {"WANDB_MODE": mode, "WANDB_RESUME": "allow"})
        assert result.returncode == 0, result.stderr

    def lose_the_last_checkpoint(self):
        """As if the run was killed after its rows, and before it had saved."""
        checkpoints(self.out)[-1].unlink()
        (self.out / "summary.json").unlink()

    def sync(self):
        pieces = sorted(self.out.glob("wandb/offline-run-*"))
        result = run(sys.executable, "-m", "wandb", "sync", *pieces, env=self.env, cwd=self.out)
        assert result.returncode == 0, result.stderr

    def steps(self):
        curves = (self.server.lines(run_id, HISTORY) for run_id in self.server.runs)
        return sorted([row["env_steps"] for row in curve] for curve in curves)

    def assert_the_server_has_the_folders_curves(self):
        assert self.steps() == [[0, 80, 160, 240]] * 2
        assert len({sent["groupName"] for sent in self.server.runs.values()}) == 1
        columns = read_metrics(self.out / "metrics.csv")
        finals = json.loads((self.out / "summary.json").read_text())["final"]["eval_return"]
        for run_id, sent in self.server.runs.items():
            lr = json.loads(sent["config"])["lr"]["value"]
            for name in ("eval_return", "loss"):
                logged = [row[name] for row in self.server.lines(run_id, HISTORY)[1:]]
                assert logged == pytest.approx(columns[name][columns["setting"] == f"lr={lr}"])
            summary = self.server.lines(run_id, SUMMARY)[-1]
            assert summary["final/eval_return"] == finals[[0.1, 0.2].index(lr)]


@pytest.fixture
def logged(tmp_path):
    with serving() as server:
        yield Logged(tmp_path, server)


@pytest.mark.slow
def test_offline_stretches_make_one_curve_and_a_run_trained_anew_another(logged):
    logged.train("offline", 10)
    logged.sync()
    logged.train("offline", 25)
    logged.lose_the_last_checkpoint()
    logged.train("offline", 30)
    logged.sync()
    logged.assert_the_server_has_the_folders_curves()
    assert "wandb" not in json.loads((logged.out / "config.json").read_text())

    for path in set(logged.out.iterdir()) - {logged.out / "wandb"}:
        shutil.move(path, logged.out.parent)
    logged.train("offline", 10)
    logged.sync()
    assert logged.steps() == [[0, 80]] * 2 + [[0, 80, 160, 240]] * 2


@pytest.mark.slow
def test_online_a_resume_adds_the_rows_that_the_server_lacks_and_no_others(logged):
    logged.train("offline", 10)
    logged.train("online", 20)
    logged.lose_the_last_checkpoint()
    logged.train("online", 30)
    logged.assert_the_server_has_the_folders_curves()
    assert not list(logged.out.glob("wandb/offline-run-*"))


def test_too_many_seeds_are_refused_before_the_client_starts(tmp_path):
    with pytest.raises(InputError, match="at most 128 seeds"):
        train(ToyConfig(seeds=129, wandb=True, out=tmp_path / "run"))
    assert not (tmp_path / "run").exists()
