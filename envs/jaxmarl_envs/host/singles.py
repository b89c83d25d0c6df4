"""An engine made of games that are stepped one at a time."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from jaxmarl_envs.host.game import Report


class Single(Protocol):
    """As `Engine`, for one game: its actions and reports have no game axis."""

    def reset(self, seed: int, afresh: bool) -> Report: ...

    def step(self, action: np.ndarray) -> Report: ...

    def render(self) -> np.ndarray: ...

    def close(self) -> None: ...


class Singles:
    def __init__(self, games: Sequence[Single]) -> None:
        self._games = games

    def reset(self, games: np.ndarray, seeds: np.ndarray, afresh: bool) -> Report:
        pairs = zip(games, seeds.tolist(), strict=True)
        return _join([self._games[game].reset(seed, afresh) for game, seed in pairs])

    def step(self, games: np.ndarray, action: np.ndarray) -> Report:
        return _join([self._games[game].step(own) for game, own in zip(games, action, strict=True)])

    def render(self, game: int) -> np.ndarray:
        return self._games[game].render()

    def close(self) -> None:
        for game in self._games:
            game.close()


def stack(parts: Sequence[Any]) -> Any:
    """Arrays, or dicts of arrays, under a new first axis."""
    if isinstance(parts[0], Mapping):
        return {name: stack([part[name] for part in parts]) for name in parts[0]}
    return np.array(parts)


def _join(reports: list[Report]) -> Report:
    """A field that has its default is left so, as only the default broadcasts to any shape."""
    if names := {name for report in reports for name in report.step_metrics}:
        unmeasured = dict.fromkeys(names, np.nan)
        reports = [x._replace(step_metrics={**unmeasured, **x.step_metrics}) for x in reports]
    given = {
        name: stack(parts)
        for name, parts in zip(Report._fields, zip(*reports, strict=True), strict=True)
        if any(part is not Report._field_defaults.get(name) for part in parts)
    }
    return Report(**given)
