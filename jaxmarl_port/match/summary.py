"""What `match --json` prints."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxmarl_port.match.play import Results, play_all
from jaxmarl_port.match.players import MatchOptions, name_players, open_players
from jaxmarl_port.match.ratings import fit_ratings, rating_intervals
from jaxmarl_port.report.finding import RunFinder, read_lost_seeds
from jaxmarl_port.report.plot import settings_of


def run_match(folders: Sequence[str], options: MatchOptions) -> dict[str, Any]:
    players = open_players(folders, options)
    results = play_all(players, options.episodes, options.seats)
    is_competitive = options.kind == "competitive" if options.kind else results.is_competitive
    if is_competitive is None:
        is_competitive = _returns_cancel(results)
    return {
        "kind": "competitive" if is_competitive else "cooperative",
        "episodes": options.episodes,
        "seats": results.seats[0],
        "players": [
            {"name": name} | player.as_json()
            for name, player in zip(name_players(players), players, strict=True)
        ],
        "lost": list(_lost_seeds(folders, options.setting)),
        **(_wins(results) if is_competitive else _cross_play(results)),
        "side_returns": results.returns.mean(axis=-1, dtype=float).tolist(),
    }


def _lost_seeds(folders: Sequence[str], setting: str | None) -> Iterator[dict[str, Any]]:
    finder = RunFinder()
    for folder in folders:
        run = finder.open(Path(folder).expanduser())
        (lost, n_seeds), wanted = read_lost_seeds(run), settings_of(run, setting)
        for own, n_lost in lost.items():
            if wanted is None or own in wanted:
                yield {"run": folder, "setting": own or None, "lost_seeds": n_lost, "of": n_seeds}


def _returns_cancel(results: Results) -> bool:
    """Whether one side's gain is always the other's loss, for each agent or in all."""
    first, second = np.moveaxis(results.returns, 2, 0)
    weights = ((1, 1), results.seats)
    return bool(first.any()) and any(
        np.allclose(a * first, -b * second, atol=1e-4) for a, b in weights
    )


def _cross_play(results: Results) -> dict[str, Any]:
    team = np.average(results.returns, axis=2, weights=results.seats)  # [P, P, E]
    means, is_self = team.mean(axis=-1), np.eye(len(team), dtype=bool)
    return {
        "returns": means.tolist(),
        "standard_error": (team.std(axis=-1, ddof=1) / np.sqrt(team.shape[-1])).tolist(),
        "self_play": float(means[is_self].mean()),
        "cross_play": float(means[~is_self].mean()) if len(team) > 1 else None,
        "scores": {k: v.tolist() for k, v in results.scores.items() if k != "eval_return"},
    }


def _wins(results: Results) -> dict[str, Any]:
    first, second = np.moveaxis(results.returns, 2, 0)

    def over_both_seats(as_first: np.ndarray, as_second: np.ndarray) -> np.ndarray:
        """The row's, [P, P, E]."""
        return (as_first.astype(np.float32) + as_second.swapaxes(0, 1)) / 2

    wins = over_both_seats(first > second, second > first)
    draws = over_both_seats(first == second, first == second)
    points = wins + draws / 2
    return {
        "returns": over_both_seats(first, second).mean(axis=-1, dtype=float).tolist(),
        "wins": wins.mean(axis=-1, dtype=float).tolist(),
        "draws": draws.mean(axis=-1, dtype=float).tolist(),
        "ratings": fit_ratings(points.mean(axis=-1, dtype=float), 2 * points.shape[-1]).tolist(),
        "rating_intervals": rating_intervals(points).tolist(),
    }
