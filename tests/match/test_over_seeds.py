"""The runs' means and intervals, against SciPy's tests and simulated seeds."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from jaxmarl_port import MappoConfig
from jaxmarl_port.match.over_seeds import compare_runs
from jaxmarl_port.match.players import Player

CONFIG = MappoConfig(env="matrix/climbing")


def players(run, seeds, checkpoint="last"):
    return [Player(run, None, x, checkpoint, 1, run, Path(run), CONFIG, None, None) for x in seeds]


def ends(test):
    return pytest.approx(list(test.confidence_interval()))


@pytest.mark.parametrize("seed", range(3))
def test_other_runs_have_students_intervals_and_welchs_difference(seed):
    returns = np.random.default_rng(seed).normal(size=(8, 4)) * np.arange(1, 9)[:, None]
    rows = players("a", range(3)) + players("b", range(5))
    first, second = compare_runs(returns, rows, players("b", range(16, 20)))
    ours, theirs = np.split(returns.mean(axis=1), [3])
    assert (first["mean"], first["difference"]) == (pytest.approx(ours.mean()), None)
    assert second["interval"] == ends(stats.ttest_1samp(theirs, 0))
    assert second["difference"] == pytest.approx(theirs.mean() - ours.mean())
    assert second["difference_interval"] == ends(stats.ttest_ind(theirs, ours, equal_var=False))


def test_checkpoints_of_the_same_seeds_are_compared_seed_by_seed():
    returns = np.random.default_rng(0).normal(size=(10, 2))
    rows = players("a", range(5), 0) + players("a", range(5))
    _, later = compare_runs(returns, rows, players("b", range(2)))
    before, after = np.split(returns.mean(axis=1), 2)
    assert later["difference_interval"] == ends(stats.ttest_rel(after, before))


def test_a_seed_is_no_stranger_to_itself_at_any_checkpoint():
    rows = players("a", range(3))
    returns = np.tile(1 + 99 * np.eye(3), 2)
    (run,) = compare_runs(returns, rows, rows + players("a", range(3), 0))
    assert (run["mean"], run["interval"], run["own_pairings"]) == (1, [1, 1], 6)


@pytest.mark.parametrize(("count", "mean"), [(1, None), (2, 1)])
def test_too_few_seeds_have_no_interval(count, mean):
    rows = players("a", range(count))
    (run,) = compare_runs(np.ones((count, count)), rows, rows)
    assert (run["mean"], run["interval"]) == (mean, None)


def test_the_interval_of_cross_play_holds_the_truth_though_pairings_share_seeds():
    rng, rows, held = np.random.default_rng(0), players("a", range(8)), []
    for _ in range(400):
        own = rng.normal(size=(8, 1)) + rng.normal(0, 0.3, (8, 8))
        low, high = compare_runs(own + own.T, rows, rows)[0]["interval"]
        held.append(low < 0 < high)
    assert 0.92 < np.mean(held) < 0.98
