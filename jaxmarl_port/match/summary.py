"""What `match --json` prints."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxmarl_envs.errors import InputError
from jaxmarl_port.match.over_seeds import compare_runs
from jaxmarl_port.match.play import Results, play_all
from jaxmarl_port.match.players import (
    MatchOptions,
    Player,
    name_players,
    open_players,
    without_seeds,
)
from jaxmarl_port.match.seating import Seating
from jaxmarl_port.match.wins import Tally, margins_matter, rate
from jaxmarl_port.report.finding import RunFinder, read_lost_seeds
from jaxmarl_port.report.plot import settings_of

Folders = Sequence[str | os.PathLike[str]]
_RATINGS = "ratings", "rating_intervals", "against_ratings", "against_rating_intervals"


def run_match(
    folders: Folders, options: MatchOptions | None = None, *, against: Folders = ()
) -> dict[str, Any]:
    """`folders` give the rows, and `against` the columns, which are by default the same."""
    options = options or MatchOptions()
    named, opposite = ([os.fspath(x) for x in each] for each in (folders, against))
    rows = open_players(named, options)
    columns = open_players(opposite, options) if against else rows
    seating = Seating.plan(rows, columns, options)
    kind = options.kind or ("competitive" if seating.has_rivals else "cooperative")
    if options.rate_by and not (kind == "competitive" and seating.swaps):
        raise InputError("This match has no ratings, so it has no use for --rate-by. Leave it out.")
    results = play_all(rows, columns, seating, options.episodes)
    if kind == "competitive":
        table, returns = _wins(results, options.rate_by, rows, columns), results.returns[0]
    else:
        returns = results.team_returns
        # Without --against, the other order of seats has a cell of its own.
        shown = slice(None if against else len(seating.held))
        table = _cross_play(results, shown, rows, columns)
    everyone = [*rows, *columns]
    players = [
        {"name": name} | player.as_json()
        for name, player in zip(name_players(everyone), everyone, strict=True)
    ]
    by_seating = results.returns.mean(axis=-1, dtype=float)  # [2, R, C, G]
    return {
        "kind": kind,
        "episodes": options.episodes,
        "sides": list(seating.sides),
        "seats": int(seating.held[0].sum()),
        "swaps": seating.swaps,
        "row_agents": [np.flatnonzero(held).tolist() for held in seating.of_row],
        "players": players[: len(rows)],
        "against": players[len(rows) :] if against else None,
        "lost": list(_lost_seeds([*named, *opposite], options.setting)),
        **table,
        "side_returns": np.moveaxis(by_seating[..., 0], 0, -1).tolist(),
        "row_returns": by_seating[0].tolist(),
        "runs": compare_runs(returns.mean(axis=(-2, -1), dtype=float), rows, columns),
    }


def _lost_seeds(folders: Sequence[str], setting: str | None) -> Iterator[dict[str, Any]]:
    finder = RunFinder()
    for folder in dict.fromkeys(map(without_seeds, folders)):
        run = finder.open(Path(folder).expanduser())
        (lost, n_seeds), wanted = read_lost_seeds(run), settings_of(run, setting)
        for own, n_lost in lost.items():
            if wanted is None or own in wanted:
                yield {"run": folder, "setting": own or None, "lost_seeds": n_lost, "of": n_seeds}


def _cross_play(
    results: Results, games: slice, rows: Sequence[Player], columns: Sequence[Player]
) -> dict[str, Any]:
    team = results.team_returns[:, :, games].mean(axis=2, dtype=float)  # [R, C, E]
    means = team.mean(axis=-1)
    is_self = np.array([[x.identity == y.identity for y in columns] for x in rows])
    scores = {name: x[..., games].mean(axis=-1) for name, x in results.scores.items()}

    def mean_of(cells: np.ndarray, counted: np.ndarray) -> float | None:
        return float(cells[counted].mean()) if counted.any() else None

    return {
        "returns": means.tolist(),
        "standard_error": (team.std(axis=-1, ddof=1) / np.sqrt(team.shape[-1])).tolist(),
        "self_play": mean_of(means, is_self),
        "cross_play": mean_of(means, ~is_self),
        "scores": {name: x.tolist() for name, x in scores.items()},
        "self_play_scores": {name: mean_of(x, is_self) for name, x in scores.items()},
        "cross_play_scores": {name: mean_of(x, ~is_self) for name, x in scores.items()},
    }


def _wins(
    results: Results, rate_by: str | None, rows: Sequence[Player], columns: Sequence[Player]
) -> dict[str, Any]:
    """Players that never change places cannot be compared in like seats, and get no ratings."""
    swaps = results.seating.swaps
    by_margin = rate_by == "margin" if rate_by else swaps and margins_matter(results)
    tally = Tally.of_margins(results) if by_margin else Tally.of_games(results)
    wins, draws = tally.shares()
    return {
        "returns": results.returns[0].mean(axis=(-2, -1), dtype=float).tolist(),
        "by_margin": by_margin,
        "wins": wins.tolist(),
        "draws": draws.tolist(),
        **(_ratings(tally, rows, columns) if swaps else dict.fromkeys(_RATINGS)),
    }


def _ratings(tally: Tally, rows: Sequence[Player], columns: Sequence[Player]) -> dict[str, Any]:
    everyone = list(dict.fromkeys(x.identity for x in (*rows, *columns)))
    ours, theirs = ([everyone.index(x.identity) for x in each] for each in (rows, columns))
    ratings, intervals = rate(tally, ours, theirs)
    parts = ratings[ours], intervals[ours], ratings[theirs], intervals[theirs]
    return {name: part.tolist() for name, part in zip(_RATINGS, parts, strict=True)}
