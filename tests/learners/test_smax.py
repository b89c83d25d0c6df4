"""The default presets on SMAX, and policies on the engine that they did not train on."""

import statistics

import pytest

from jaxmarl_port import MappoConfig, evaluate, train
from jaxmarl_port.core.methods import config_class

pytestmark = pytest.mark.learning
METHODS = "mappo", "ippo", "happo", "mat", "iql", "vdn", "qmix", "pqn"


@pytest.mark.parametrize(
    ("method", "scenario"),
    [*((method, "2s3z") for method in METHODS), ("mappo", "5m_vs_6m"), ("ippo", "5m_vs_6m")],
)
def test_the_default_preset_wins_four_battles_in_five(method, scenario, tmp_path):
    run = train(config_class(method)(env=f"smax/{scenario}", seeds=3, out=tmp_path), quiet=True)
    assert statistics.mean(run.summary["final"]["win_rate"]) >= 0.8


@pytest.mark.parametrize("engine", ["native", "jaxmarl"])
def test_a_policy_scores_alike_on_either_engine(engine, tmp_path):
    """It stops while it still loses often, so that a difference would show."""
    pytest.importorskip("jaxmarl")
    options = {"env": "smax/2s3z", "engine": engine, "steps": 2.5e5, "greedy": False}
    train(MappoConfig(**options, seeds=1, out=tmp_path), quiet=True)
    ours, theirs = (evaluate(tmp_path, episodes=2000, engine=x) for x in ("native", "jaxmarl"))
    print(engine, ours["final"], theirs["final"])
    assert 0.2 < ours["final"]["win_rate"][0] < 0.98
    for name, (score,) in ours["final"].items():
        error = 2**0.5 * ours["standard_error"][name][0]  # of a difference
        assert abs(score - theirs["final"][name][0]) < 3.5 * error
