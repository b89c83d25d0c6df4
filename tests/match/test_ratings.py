import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from jaxmarl_port.match.ratings import fit_ratings
from jaxmarl_port.match.wins import Tally, rate


def expected_points(ratings):
    return 1 / (1 + 10 ** ((ratings - ratings[:, None]) / 400))


def test_ratings_are_recovered_from_elos_expected_scores():
    ratings = np.array([900.0, 1450, 1550, 2100])
    assert fit_ratings(expected_points(ratings), 10**9) == pytest.approx(ratings, abs=0.01)


def test_a_player_that_never_loses_has_the_rating_of_one_more_drawn_game():
    first, second = fit_ratings(np.array([[0.5, 1], [0, 0.5]]), 50)
    assert first - second == pytest.approx(400 * np.log10(50.5 / 0.5))


def test_the_interval_is_that_of_the_share_of_wins():
    won = np.arange(1000)[None, None] < 600
    shares = 0.6 + np.array([-1.96, 1.96]) * np.sqrt(0.6 * 0.4 / 1000)
    wanted = 1500 + 200 * np.log10(shares / (1 - shares))
    _, intervals = rate(Tally(won, ~won, 0 * won), rows=[0], columns=[1])
    assert intervals[0] == pytest.approx(wanted, abs=2)


def most_likely(points, n_games):
    """By SciPy's optimiser, with the extra drawn game of each pair that met."""
    won = n_games * points + 0.5 * (n_games > 0)

    def loss(strength):
        lead = strength[:, None] - strength
        slope = won * expit(-lead)
        return -(won * log_expit(lead)).sum(), slope.sum(axis=0) - slope.sum(axis=1)

    found = minimize(loss, np.zeros(len(won)), jac=True, method="BFGS", options={"gtol": 1e-9}).x
    return 1500 + 400 / np.log(10) * (found - found.mean())


@pytest.mark.parametrize(("count", "n_games"), [(40, 512), (64, 512), (64, 20_000)])
def test_a_ladder_whose_higher_player_always_wins_is_fitted(count, n_games):
    points = (1 + np.sign(np.arange(count)[:, None] - np.arange(count))) / 2
    wanted = most_likely(points, n_games * (1 - np.eye(count)))
    assert fit_ratings(points, n_games) == pytest.approx(wanted, abs=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_rows_and_columns_are_rated_on_the_games_between_them_alone(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_columns = rng.integers(1, 7, 2)
    won = rng.random((n_rows, n_columns, 20)) < rng.beta(0.3, 0.3, (n_rows, n_columns, 1))
    points, n_games = np.zeros((2, n_rows + n_columns, n_rows + n_columns))
    points[:n_rows, n_rows:], points[n_rows:, :n_rows] = won.mean(axis=-1), (~won).mean(axis=-1).T
    n_games[:n_rows, n_rows:] = n_games[n_rows:, :n_rows] = 40
    ratings, _ = rate(Tally(won, ~won, 0 * won), range(n_rows), range(n_rows, len(points)))
    assert ratings == pytest.approx(most_likely(points, n_games), abs=0.01)
