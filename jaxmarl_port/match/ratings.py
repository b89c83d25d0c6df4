"""Ratings on Elo's scale, as the most likely under the model of Bradley and Terry."""

import numpy as np

MEAN_RATING = 1500
_SCALE = 400 / np.log(10)  # a lead of 400 gives odds of ten to one
_TOLERANCE = 1e-5  # of a step, in log odds


def fit_ratings(
    points: np.ndarray, n_games: int | np.ndarray, start: float | np.ndarray = MEAN_RATING
) -> np.ndarray:
    """[..., P], from each row's mean points against each column, [..., P, P], a draw being half.

    `n_games`, [P, P], is zero for a pair that never met. Every other pair also gets one drawn game,
    or a player that never lost would have no finite rating. A good `start`, [P], only saves time.
    """
    count, have_met = points.shape[-1], np.greater(n_games, 0)
    wanted = (n_games * points + 0.5) / (n_games + 1)
    strength = np.zeros(points.shape[:-1]) + (start - MEAN_RATING) / _SCALE
    while True:
        expected = 0.5 + 0.5 * np.tanh((strength[..., None] - strength[..., None, :]) / 2)
        slope, surplus = have_met * expected * (1 - expected), have_met * (wanted - expected)
        # The constant fixes the mean, which the likelihood leaves free.
        curvature = np.eye(count) * slope.sum(axis=-1)[..., None] - slope + 1 / count
        step = np.linalg.solve(curvature, surplus.sum(axis=-1)[..., None])[..., 0]
        reach = np.ptp(step, axis=-1, keepdims=True).clip(min=_TOLERANCE)
        # A pair's curvature changes at most e-fold as its gap changes by one. So Newton's step,
        # shortened thus, always raises the likelihood.
        strength += step * np.log1p(reach) / reach
        if not (reach > _TOLERANCE).any():
            return MEAN_RATING + _SCALE * strength
