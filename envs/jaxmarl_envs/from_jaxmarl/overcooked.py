"""`overcooked/<layout>`: two cooks make and deliver onion soup, in jaxmarl's first version."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from PIL import Image, ImageDraw

from jaxmarl_envs.core import TimeStep
from jaxmarl_envs.errors import InputError, require_choice
from jaxmarl_envs.from_jaxmarl.games import JaxMarlGame, JaxMarlState, import_jaxmarl, make_game

_CELL = 56  # pixels
# By the channel of an observation that shows each.
_FURNITURE = {11: "#a1887f", 10: "#424242", 12: "#fff59d", 14: "#e0e0e0", 15: "#66bb6a"}
_ONIONS_IN_POT, _COOKING_TIME, _SOUP, _PLATE, _ONION = 16, 20, 21, 22, 23
_ITEMS = {_ONION: "#fbc02d", _PLATE: "white", _SOUP: "#ef6c00"}
_COOKS = ("#2b6cb0", "#c53030")

canonical_member = str.lower


def find_factory(layout: str) -> Callable[..., JaxMarlGame]:
    layouts = import_jaxmarl(f"overcooked/{layout}").environments.overcooked_layouts
    require_choice("Overcooked layout", layout, layouts)
    return partial(_make, layout)


def _make(layout: str, /, **options: Any) -> JaxMarlGame:
    if "layout" in options:
        raise InputError(f"The name overcooked/{layout} sets layout. Leave that option out.")
    return make_game(Overcooked, "overcooked", layout=layout, **options)


class Overcooked(JaxMarlGame):
    family, version = "overcooked", 1
    return_convention = "the team's deliveries, at 20 each, without shaping"
    cooperative = True

    def reset(self, key: Array) -> tuple[JaxMarlState, TimeStep]:
        state, shown = super().reset(key)
        return state._replace(shaping=jnp.zeros(self.n_agents)), shown

    def last_shaping(self, state: JaxMarlState) -> Array:
        """[A]: 3 for an onion put in a pot, 3 for a useful plate, and 5 for taking a soup."""
        return state.shaping

    def render(self, state: JaxMarlState) -> np.ndarray:
        """From the first cook's view, which has the whole kitchen."""
        grid = np.asarray(state.shown.obs[0])
        image = Image.new("RGB", (_CELL * grid.shape[1], _CELL * grid.shape[0]), "#f7f4ec")
        pen = ImageDraw.Draw(image)

        def box(centre: np.ndarray, radius: float) -> list[float]:
            return [*(centre - radius * _CELL), *(centre + radius * _CELL)]

        def centres(channel: int) -> np.ndarray:
            return (np.argwhere(grid[..., channel])[:, ::-1] + 0.5) * _CELL

        for channel, colour in _FURNITURE.items():
            for centre in centres(channel):
                pen.rectangle(box(centre, 0.5), colour, "#6d4c41")
        for cook, colour in enumerate(_COOKS):
            (centre,), facing = centres(cook), np.asarray(state.game.agent_dir[cook])
            pen.ellipse(box(centre, 0.36), colour)
            pen.ellipse(box(centre + 0.36 * _CELL * facing, 0.1), colour)
        for channel, colour in _ITEMS.items():
            for centre in centres(channel):
                pen.ellipse(box(centre, 0.18), colour, "black")
        for channel, colour in ((_ONIONS_IN_POT, _ITEMS[_ONION]), (_COOKING_TIME, "white")):
            counts = grid[..., channel][grid[..., channel] > 0]
            for centre, count in zip(centres(channel), counts, strict=True):
                pen.text(tuple(centre), f"{count:g}", colour, anchor="mm", font_size=24)
        return np.asarray(image)

    def _show(self, game: Any, obs: Any) -> TimeStep:
        shown = super()._show(game, obs)
        return shown._replace(global_state=shown.obs[0])
