"""The protocol's statistics, by hand and against rliable and marl-eval."""

import json

import numpy as np
import pytest

from jaxmarl_port.report import aggregates
from jaxmarl_port.report.checks import compare
from jaxmarl_port.report.marl_eval import as_marl_eval
from jaxmarl_port.report.results import read_cells
from tests.report.runs import write_run, write_study

# [seeds, games]. Rounding makes ties, and some scores are above 1.
X, Y = np.random.default_rng(0).normal([[[0.6]], [[0.5]]], 0.2, (2, 10, 4)).round(2) + np.array(
    [-0.3, 0, 0.1, 0.3]
)


def test_points_by_hand():
    estimates = aggregates.aggregate([np.array([0.0, 0, 1]), np.array([1.0, 1]), np.array([10.0])])
    points = {name: own.point for name, own in estimates.items()}
    assert points == pytest.approx(
        {"iqm": 2.5, "mean": (1 / 3 + 1 + 10) / 3, "median": 1, "optimality_gap": 2 / 9}
    )
    assert aggregates.aggregate([np.array([0.0, 0, 1, 1, 1, 10])])["iqm"].point == 0.75
    ours, theirs = [np.array([1.0, 2])], [np.array([1.0, 3])]
    assert aggregates.probability_of_improvement(ours, theirs).point == 0.375


def test_a_game_weighs_the_same_however_many_seeds_it_has():
    def points(scores):
        curve = aggregates.sample_efficiency([of_game[None] for of_game in scores])
        estimates = [*aggregates.aggregate(scores).values(), aggregates.performance_profile(scores)]
        return np.hstack([curve.point, *(estimate.point for estimate in estimates)])

    even = list(X[:4].T)
    assert points([np.tile(even[0], 5), *even[1:]]) == pytest.approx(points(even), abs=1e-6)


def test_games_are_never_resampled():
    for estimate in aggregates.aggregate([np.zeros(5), np.ones(5)]).values():
        assert estimate.plain == estimate.widened == (0.5, 0.5, 0.5)


@pytest.mark.slow
def test_every_statistic_is_rliables():
    library = pytest.importorskip("rliable.library")
    from rliable import metrics

    def assert_same(ours, theirs, tolerance):
        (point,), (interval,) = (by_name.values() for by_name in theirs)
        np.testing.assert_allclose(ours.point, np.squeeze(point), atol=1e-6, rtol=0)
        np.testing.assert_allclose(ours.plain[1:], np.squeeze(interval), atol=tolerance, rtol=0)

    def theirs(scores, statistic, reps):
        return library.get_interval_estimates({"x": scores}, statistic, reps=reps)

    np.random.seed(0)  # which rliable draws from
    for name, estimate in aggregates.aggregate(list(X.T)).items():
        assert_same(estimate, theirs(X, getattr(metrics, f"aggregate_{name}"), 2000), 0.006)
    assert_same(
        aggregates.probability_of_improvement(list(X.T), list(Y.T)),
        theirs((X, Y), metrics.probability_of_improvement, 500),
        0.03,
    )
    assert_same(
        aggregates.performance_profile(list(X.T)),
        library.create_performance_profile({"x": X}, aggregates.THRESHOLDS, reps=2000),
        1.01 / X.size,  # one score more or fewer
    )
    curves = np.stack([X, Y], axis=-1)  # [seeds, games, points]
    assert_same(
        aggregates.sample_efficiency(list(curves.transpose(1, 2, 0))),
        theirs(curves, lambda x: np.array([*map(metrics.aggregate_iqm, x.T)]), 1000),
        0.01,
    )


@pytest.mark.slow
def test_marl_evals_reader_finds_our_normalised_scores(tmp_path):
    reader = pytest.importorskip("marl_eval.utils.data_processing_utils")
    from marl_eval.utils.diagnose_data_errors import DiagnoseData

    games = ["mpe/simple_spread", "mpe/simple_reference"]
    write_study(tmp_path, 2, games, n_seeds=3, n_points=5)
    for game in games:  # a name that it refuses, with other evaluations
        curves = np.linspace([-4, -4, -4], [-3.5, -3.4, -3.3], 9).T
        write_run(
            tmp_path / "A, b" / game,
            curves,
            best=curves[:, -1],
            every=50,
            env=game,
            lost=[0],
            greedy=False,
        )
    comparison = compare(read_cells([tmp_path], []), "eval_return", None, [])
    data = json.loads(as_marl_eval(comparison, []))

    assert all(DiagnoseData(data).check_data()["mpe"].values())
    processed = reader.data_process_pipeline(data, ["return"])
    finals, curves = reader.create_matrices_for_rliable(processed, "mpe", ["return"])
    for label, key in {"A, b": "a; b", "method0": "method0", "method1": "method1"}.items():
        ours = np.transpose(comparison.scores[label])
        np.testing.assert_allclose(finals["mean_norm_return"][key], ours, atol=1e-6)
        assert curves["mean_norm_return"][key].shape == (3, 2, 5)
