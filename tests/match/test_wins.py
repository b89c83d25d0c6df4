"""Who counts as the better player, from returns that are written out."""

import numpy as np
import pytest

from jaxmarl_port.match.play import Results
from jaxmarl_port.match.seating import Seating
from jaxmarl_port.match.wins import Tally, margins_matter, rate


def results_of(first, second):
    """From the two sides' returns, [P, P, E], where the row holds the first."""
    row = np.stack([first, second.swapaxes(0, 1)], axis=2)
    column = np.stack([second, first.swapaxes(0, 1)], axis=2)
    seating = Seating((0, 1), np.array([[True, False]]), swaps=True)
    return Results(seating, np.float32([row, column]), np.sign(row - column), {}, False)


def ratings_of(tally):
    players = range(len(tally.won))
    return rate(tally, players, players)[0]


@pytest.mark.parametrize("pay", [(-1, 0, 1), (0, 0.5, 1)])
@pytest.mark.parametrize("cost", [0, 0.01])
def test_games_of_win_draw_and_loss_are_counted(pay, cost):
    rng = np.random.default_rng(0)
    outcome, moves = rng.choice(3, (3, 3, 50), p=[0.2, 0.3, 0.5]), rng.integers(5, 10, (3, 3, 50))
    results = results_of(*(np.take(pay, own) - cost * moves for own in (outcome, 2 - outcome)))
    assert not margins_matter(results)
    wins, draws = Tally.of_games(results).shares()
    assert wins == pytest.approx(
        ((outcome == 2).mean(axis=-1) + (outcome == 0).mean(axis=-1).T) / 2
    )
    assert draws == pytest.approx(1 - wins - wins.T)


def test_a_player_that_wins_more_hands_and_loses_more_chips_is_rated_lower():
    hands = np.tile([1] * 9 + [-13], 10)
    chips = np.array([[0 * hands, hands], [-hands, 0 * hands]])
    results = results_of(chips, -chips)
    assert margins_matter(results)
    assert Tally.of_games(results).shares()[0][0, 1] == pytest.approx(0.9)
    tally = Tally.of_margins(results)
    assert tally.shares()[0][0, 1] == pytest.approx(9 / (9 + 13))
    assert ratings_of(tally)[0] < ratings_of(tally)[1]


@pytest.mark.parametrize("seed", range(5))
def test_neither_a_stronger_side_nor_the_luck_of_the_deal_moves_a_rating(seed):
    rng = np.random.default_rng(seed)
    skill = rng.permutation(4)
    lead = (skill[:, None] - skill)[..., None] + rng.normal(0, 2, (4, 4, 200))
    lopsided = lead + 100 + rng.normal(0, 10, 200)
    fair, unfair = (ratings_of(Tally.of_margins(results_of(x, -x))) for x in (lead, lopsided))
    assert unfair == pytest.approx(fair, abs=0.5)
    assert list(np.argsort(unfair)) == list(np.argsort(skill))
