"""Checks of the options that several host games have."""

import os
import sys
from collections.abc import Collection

from jaxmarl_envs.errors import InputError, find_spelling, no_such
from jaxmarl_envs.host.game import Placement


def spelled(kind: str, typed: object, valid: Collection[str]) -> str:
    """The one of `valid` that is `typed` in any letter case. Any other is refused."""
    if (name := find_spelling(str(typed), valid)) is None:
        raise no_such(kind, typed, valid)
    return name


def shown_game(render: bool, placement: Placement) -> int | None:
    """The number of the game that is to open a window, if this engine holds it."""
    if not (render and placement.may_show and 0 in placement.games):
        return None
    has_display = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
    if sys.platform == "linux" and not has_display:
        raise InputError(
            "--render opens a window, but there is no display (DISPLAY is not set). "
            "Leave it out, and watch an episode afterwards with `replay`."
        )
    return 0
