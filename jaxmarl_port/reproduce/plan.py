"""A figure as data: its runs, and the panels that show them."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

_NOTHING: Mapping[str, Any] = MappingProxyType({})


class Run(NamedTuple):
    name: str  # of its folder
    label: str
    method: str
    budget: tuple[str, int]  # the option that sets it, and the paper's value
    options: Mapping[str, Any] = _NOTHING  # under either preset
    paper: Mapping[str, Any] = _NOTHING  # beyond the method's preset of the same name
    fast: Mapping[str, Any] = _NOTHING

    def options_under(self, preset: str) -> dict[str, Any]:
        return {"preset": preset, **self.options, **getattr(self, preset)}


class Panel(NamedTuple):
    title: str
    metric: str
    x: str = "env_steps"
    levels: Mapping[str, float] = _NOTHING  # to compare with, by label
    runs: tuple[str, ...] = ()  # by default all
    lowest: float | None = None  # the vertical axis then runs from here to the highest level


class Histogram(NamedTuple):
    """A panel that shows how something is spread at the end of each run."""

    title: str
    count_in: Callable[[Path], np.ndarray]  # from a run's folder, [bins]
    edges: np.ndarray  # [bins + 1]
    runs: tuple[str, ...]


class Figure(NamedTuple):
    seeds: int
    runs: list[Run]
    panels: Sequence[Panel | Histogram]
    # More results of a finished run's folder, by metric and then seed. A lost seed's is None.
    score_further: Callable[[Path], dict[str, list[float | None]]] = lambda folder: {}
