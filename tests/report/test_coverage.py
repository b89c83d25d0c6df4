"""A 95% interval holds the truth about that often, even with few seeds."""

import numpy as np
import pytest
import scipy.stats
from matplotlib.figure import Figure

from jaxmarl_port.report import aggregates
from jaxmarl_port.report.curves import Curve, curve_of, read_curves
from jaxmarl_port.report.drawing import draw_panels
from jaxmarl_port.report.scales import Scale
from jaxmarl_port.report.score_table import list_rows
from jaxmarl_port.report.statistics import STATISTICS
from tests.report.runs import compared, write_run

TRIALS = 300  # so a true 95% shows as 91% or more, at three standard errors
# Each game's standard deviation, about a mean of 0.5. They are small, so no interval is cut.
GAMES = {"one": [0.01], "alike": [0.01] * 4, "one noisy": [0.01, 0.002, 0.001]}
with_few_seeds = pytest.mark.parametrize("n_seeds", [2, 3, 5, 10])
on_games = pytest.mark.parametrize("games", GAMES)


@pytest.fixture
def few_resamples(monkeypatch):
    for name in ("_AGGREGATE_RESAMPLES", "_CURVE_RESAMPLES", "_RESAMPLES"):
        monkeypatch.setattr(aggregates, name, 200)


def trials(games, n_seeds, seed=0):
    """[trials, games, seeds]"""
    deviations = np.c_[GAMES[games]]
    return np.random.default_rng(seed).normal(0.5, deviations, (TRIALS, len(deviations), n_seeds))


def coverage(estimates, truth):
    return np.mean([(x.low <= truth) & (truth <= x.high) for x in estimates])


@with_few_seeds
@pytest.mark.parametrize("statistic", STATISTICS)
def test_a_curves_band(statistic, n_seeds):
    points = np.repeat(np.arange(2000), n_seeds)
    values = np.random.default_rng(0).normal(size=len(points))
    assert 0.935 < coverage([curve_of(points, values, STATISTICS[statistic], Scale())], 0) < 0.98


@on_games
@with_few_seeds
def test_the_aggregates_and_sample_efficiency(few_resamples, games, n_seeds):
    scores = trials(games, n_seeds)
    estimates = [aggregates.aggregate(list(each)) for each in scores]
    for name in estimates[0]:
        assert coverage([each[name] for each in estimates], 0.5) >= 0.91, name
    assert coverage([aggregates.sample_efficiency(list(scores.swapaxes(0, 1)))], 0.5) >= 0.91


@on_games
@with_few_seeds
def test_the_profile(few_resamples, games, n_seeds):
    thresholds = np.array([0.49, 0.5, 0.515])
    truth = scipy.stats.norm.sf(thresholds, 0.5, np.c_[GAMES[games]]).mean(axis=0)
    profiles = [
        aggregates.performance_profile(list(each), thresholds) for each in trials(games, n_seeds)
    ]
    for place, share in enumerate(truth):
        at_place = [aggregates.Estimate(*np.array(each)[:, place]) for each in profiles]
        assert coverage(at_place, share) >= 0.91


@with_few_seeds
@pytest.mark.parametrize(("games", "lead"), [("one", 0), ("one", 2), ("alike", 1)])
def test_the_probability_of_improvement(few_resamples, games, lead, n_seeds):
    ours, theirs = trials(games, n_seeds) + 0.01 * lead, trials(games, n_seeds, seed=1)
    estimates = map(aggregates.probability_of_improvement, ours, theirs)
    assert coverage(estimates, scipy.stats.norm.cdf(lead / np.sqrt(2))) >= 0.91


def test_on_one_game_the_means_interval_is_students():
    scores = trials("one", 3)[0]
    expected = scipy.stats.ttest_1samp(scores[0], 0).confidence_interval()
    assert aggregates.aggregate(list(scores))["mean"].widened[1:] == pytest.approx(expected)


def test_with_ten_seeds_on_several_games_little_is_widened():
    ours, theirs = np.random.default_rng(0).normal(np.c_[0.3:0.7:8j], 0.1, (2, 8, 10))
    improvement = aggregates.probability_of_improvement(ours, theirs)
    for x in [*aggregates.aggregate(list(ours)).values(), improvement]:
        assert 1 <= (x.high - x.low) / (x.percentile_high - x.percentile_low) < 1.25


def test_five_seeds_that_all_beat_five_are_better_but_not_for_certain():
    chance = aggregates.probability_of_improvement([np.arange(5.0) + 5], [np.arange(5.0)])
    assert 0.5 < chance.low < 0.75
    assert chance.complement().widened == (0, 0, 1 - chance.low)


def test_intervals_stay_within_their_range(tmp_path):
    declared = {"score_scales": {"eval_return": {"low": -5}}}
    folder = write_run(tmp_path / "a", [[0, 1], [0, 30]], summary=declared)
    rate, own = (read_curves(folder, x, "update", "mean")[""] for x in ("win_rate", "eval_return"))
    assert (rate.low[-1], rate.high[-1], own.low[-1]) == (0, 1, -5)
    _, *rows = list_rows(compared(tmp_path)[0])
    assert [row.entries["mappo"][1:] for row in rows] == [(0, 1)] * 4


def test_a_game_with_one_seed_leaves_the_aggregates_no_interval(tmp_path):
    write_run(tmp_path / "a", [[0, 1], [0, 2], [0, 3]])
    write_run(tmp_path / "b", [[0, 1]], env="mpe/simple_reference")
    rows = list_rows(compared(tmp_path)[0])
    assert [row.interval("mappo") for row in rows if row.statistic] == [""] * 4


def test_a_wide_band_does_not_flatten_its_curve():
    figure, x = Figure(), np.array([0.0, 1])
    draw_panels(figure, {"": [(0, Curve(x, x, x - 0.1, x + 100))]}, 1, "update", "return", 10)
    assert figure.axes[0].get_ylim() == (-1, 2)
