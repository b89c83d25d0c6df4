"""A run of SMAX, from a release that played it on the jaxmarl package and named no engine."""

import json
import shutil
from pathlib import Path

import pytest

from jaxmarl_envs import make
from jaxmarl_port import InputError, IppoConfig, evaluate
from jaxmarl_port.cli import main
from jaxmarl_port.runner.resume import reconcile
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.migrations import restore
from jaxmarl_port.study.standing import State, _Assessor
from tests.released.rows import assert_goes_on_from

pytest.importorskip("jaxmarl")
pytestmark = pytest.mark.slow

STORED = RunFolder(Path(__file__).parent / "engines" / "ippo-smax")


def own_battle(**options):
    game = make("smax/3m", **options)
    game.return_convention = "our own"
    return game


class WrappedBattle:
    def __init__(self, **options):
        self.game = own_battle(**options)

    def __getattr__(self, name):
        return getattr(self.game, name)


def test_it_scores_as_it_did_and_can_be_scored_on_our_engine():
    summary = STORED.read_summary()
    scores = evaluate(STORED.path)["final"]
    for name, before in summary["final"].items():
        assert scores[name] == pytest.approx(before, abs=1e-3)
    (ours,), (theirs,) = (
        x["eval_return"] for x in (evaluate(STORED.path, engine="native")["final"], scores)
    )
    assert 0 < abs(ours - theirs) < 4 * summary["standard_error"]["eval_return"][0]
    with pytest.raises(InputError, match=r"has no --engine host\. Choose native or jaxmarl"):
        evaluate(STORED.path, engine="host")


def test_it_trains_on(tmp_path):
    copy = shutil.copytree(STORED.path, tmp_path / "run")
    assert main(["resume", str(copy), "--steps", "64"]) == 0
    summary = json.loads((copy / "summary.json").read_text())
    assert (summary["updates"], summary["failed"]) == (4, [])
    assert_goes_on_from(STORED.metrics, copy / "metrics.csv")


def test_the_same_command_means_the_packages_engine():
    command = {"env": "smax/3m", "out": STORED.path, "resume": True}
    for engine in (None, "jaxmarl"):
        assert reconcile(IppoConfig(**command, engine=engine), STORED).task.env.engine == "jaxmarl"
    with pytest.raises(InputError, match="--engine is native but was"):
        reconcile(IppoConfig(**command, engine="native"), STORED)


@pytest.mark.parametrize("factory", ["own_battle", "WrappedBattle"])
def test_so_does_the_run_of_a_users_factory(factory):
    name = f"{__name__}:{factory}"
    new = restore(IppoConfig, IppoConfig(env=name).as_json())
    old = restore(IppoConfig, {**STORED.read_identity().options, "env": name})
    assert (new.task.env.engine, old.task.env.engine) == ("native", "jaxmarl")
    assert new.spec.return_convention == old.spec.return_convention == "our own"


@pytest.mark.parametrize(
    ("engine", "state"),
    [
        ({}, State.FINISHED),
        ({"engine": "jaxmarl"}, State.FINISHED),
        ({"engine": "native"}, State.STALE),
    ],
)
def test_it_counts_in_a_study_unless_that_asks_for_our_engine(engine, state):
    options = {k: x for k, x in STORED.read_identity().options.items() if x is not None}
    assert _Assessor().standing_of(IppoConfig(**options, **engine), STORED).state == state
