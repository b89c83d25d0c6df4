"""The dense reward on which the authors of MAT trained (Wen et al. 2022)."""

from typing import Any

import numpy as np

View = dict[str, Any]  # gfootball's state, with the agent's side on the left

_GOAL, _SHAPING = 5.0, 0.003
# Where each zone starts, and its half width: most of a half, and within that the penalty area.
_ZONES = ((0.2, 0.42), (0.64, 0.27))


def cards_ahead(view: View) -> int:
    """The other side's yellow cards, less one's own."""
    return int(np.sum(view["right_team_yellow_card"])) - int(np.sum(view["left_team_yellow_card"]))


def mat_reward(view: View, goals: float, cards_before: int) -> float:
    """After a step that paid `goals`, and before which `cards_ahead` was `cards_before`."""
    ours, theirs = view["score"]
    final_lead = max(ours - theirs, 0) if view["steps_left"] == 0 else 0
    x, y = ball = np.asarray(view["ball"][:2])
    depth = sum(start < abs(x) <= 1 and abs(y) < half_width for start, half_width in _ZONES)
    outfield = np.asarray(view["left_team"])[1:]
    must_chase = view["ball_owned_team"] != 0 and len(outfield)
    distance = np.linalg.norm(outfield - ball, axis=1).min() if must_chase else 0
    shaping = _SHAPING * (np.sign(x) * depth - distance)
    return float(_GOAL * (goals + final_lead) + shaping + cards_ahead(view) - cards_before)
