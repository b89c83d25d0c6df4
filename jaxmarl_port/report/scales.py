"""A score's range, and which way is better."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

ROUNDING = 2e-6  # relative: scores are float32, and metrics.csv has seven digits of them


class Scale(NamedTuple):
    better: str | None = None  # higher or lower, if that is known
    low: float = -math.inf
    high: float = math.inf

    @property
    def is_rate(self) -> bool:
        return (self.low, self.high) == (0, 1)

    def clip(self, interval: tuple[float, float]) -> tuple[float, float]:
        low, high = np.clip(interval, self.low, self.high)
        return low, high


# The built-in scores, by a pattern for the name. The first that fits counts.
_BUILT_IN = {
    r"eval_return|(agent|side)_\d+_return|adp(_rule)?|(points|rob)_v_\w+": Scale("higher"),
    r"normalized_return|exact_return": Scale("higher", high=1),
    r"win_rate|success_rate|wp(_landlord|_peasants|_rule)?": Scale("higher", 0, 1),
    r"arrivals": Scale("higher", 0),
    r"exploitability": Scale("lower", 0),
    r"episode_length": Scale(None, 0),  # long is good where agents survive, and bad in a race
    # Such a word hints at a range, but not at a direction: think of collision_rate.
    r"(?i)(.*_)?(wp|rate|share|fraction|accuracy|success|win|won)(_.*)?": Scale(None, 0, 1),
}


def scale_of(name: str, declared: Mapping[str, Any], values: np.ndarray) -> Scale:
    """What is `declared` wins over the name. A bound that the `values` pass is none."""
    usual = next((x for names, x in _BUILT_IN.items() if re.fullmatch(names, name)), Scale())
    if usual.is_rate and not _holds(usual, values):
        usual = Scale(usual.better)
    better, low, high = usual._replace(**declared)
    return Scale(
        better,
        low if low is not None and _holds(Scale(low=low), values) else -math.inf,
        high if high is not None and _holds(Scale(high=high), values) else math.inf,
    )


def _holds(scale: Scale, values: np.ndarray) -> bool:
    low = scale.low - ROUNDING * max(abs(scale.low), 1)  # rewards that cancel may round past 0
    high = scale.high + ROUNDING * max(abs(scale.high), 1)
    return not ((values < low) | (values > high)).any()
