"""`score_scales`: the range of each score, and which way is better, as plain data."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from jaxmarl_envs.errors import InputError, is_number, suggest

Scales = dict[str, dict[str, Any]]  # by score: any of `better`, `low` and `high`

DIRECTIONS = ("higher", "lower")
OF_EVERY_GAME = ("eval_return", "episode_length")
_NO_BOUND = {"low": -math.inf, "high": math.inf}
_EXAMPLE = '{"crashes": {"better": "lower", "low": 0}}'


def read_scales(declared: object, names: Collection[str] | None = None) -> Scales:
    """Checked, and fit for JSON: None is no bound. `names` are the scores, if they are known."""
    if declared is None:
        return {}
    if not isinstance(declared, Mapping) or not all(
        isinstance(name, str) and isinstance(scale, Mapping) for name, scale in declared.items()
    ):
        raise InputError(f"score_scales must be a dict such as {_EXAMPLE}, not {declared!r}.")
    for name in declared:
        if names is not None and name not in names:
            raise InputError(
                f"score_scales has {name!r}, which is not in score_names. {suggest(name, names)}"
            )
    return {name: _read_scale(name, dict(scale)) for name, scale in declared.items()}


def _read_scale(name: str, scale: dict[str, Any]) -> dict[str, Any]:
    place = f"score_scales[{name!r}]"
    for key, value in scale.items():
        if key == "better":
            if value not in (*DIRECTIONS, None):
                raise InputError(f'In {place}, better must be "higher" or "lower", not {value!r}.')
        elif key not in _NO_BOUND:
            raise InputError(f"{place} has the key {key!r}. Choose from: better, low, high.")
        elif value is None or (is_number(value) and value == _NO_BOUND[key]):
            scale[key] = None
        elif is_number(value) and abs(value) < 1e308:
            scale[key] = float(value)
        else:
            raise InputError(f"In {place}, {key} must be a number, not {value!r}.")
    if None not in (scale.get("low"), scale.get("high")) and scale["low"] >= scale["high"]:
        raise InputError(f"In {place}, low must be below high.")
    if name == "eval_return" and scale.get("better", "higher") != "higher":
        raise InputError(f"In {place}, better must be higher, as training raises the return.")
    return scale
