"""Numbers that change as a run goes."""

from typing import Any

import optax


def ramp(start: float, final: float | None, updates: int) -> Any:
    """`start` if there is no `final`, or else a function of the update that moves it there."""
    return start if final is None else optax.linear_schedule(start, final, updates)


def ramped(start: float, final: float | None, updates: int, updates_done: int) -> float:
    """The value of that `ramp`, on the host."""
    share = min(updates_done / updates, 1)
    return start if final is None else (1 - share) * start + share * final
