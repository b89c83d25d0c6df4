"""`smax/<scenario>`: jaxmarl's StarCraft-like battles, against its heuristic enemy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from PIL import Image, ImageDraw

from jaxmarl_envs.errors import InputError, require_choice
from jaxmarl_envs.from_jaxmarl.games import JaxMarlGame, JaxMarlState, import_jaxmarl, make_game

_PIXELS = 384
_ALLY, _ENEMY, _HEALTH = "#2b6cb0", "#c53030", "#38a169"

canonical_member = str.lower


def find_factory(scenario: str) -> Callable[..., JaxMarlGame]:
    import_jaxmarl(f"smax/{scenario}")
    from jaxmarl.environments.smax.smax_env import MAP_NAME_TO_SCENARIO

    require_choice("SMAX scenario", scenario, MAP_NAME_TO_SCENARIO)
    return partial(_make, scenario)


def _make(scenario: str, /, **options: Any) -> JaxMarlGame:
    for name in sorted(options.keys() & {"scenario", "num_allies", "num_enemies"}):
        raise InputError(f"The name smax/{scenario} sets {name}. Leave that option out.")
    return make_game(Smax, "HeuristicEnemySMAX", scenario=scenario, **options)


class Smax(JaxMarlGame):
    family, version = "smax", 1
    return_convention = "the team's: 1 for all the enemy's health, and 1 for a win"
    score_names = ("win_rate",)
    cooperative = True
    frame_seconds = 0.25

    def scores(self, state: JaxMarlState) -> dict[str, Array]:
        """A battle that kills both sides is a draw."""
        allies, enemies = jnp.split(state.game.state.unit_alive, [self.n_agents])
        return {"win_rate": jnp.float32(allies.any() & ~enemies.any())}

    def render(self, state: JaxMarlState) -> np.ndarray:
        """Each living unit has its type's letter, its health, and a line to what it attacked."""
        units, rules = state.game.state, self._game
        scale = _PIXELS / max(rules.map_width, rules.map_height)
        places = np.asarray(units.unit_positions) * [scale, -scale] + [0, _PIXELS]
        kinds, attacks = np.asarray(units.unit_types), np.asarray(units.prev_attack_actions)
        health = np.asarray(units.unit_health / rules.unit_type_health[kinds])
        radii = np.asarray(rules.unit_type_radiuses)[kinds] * scale + 2
        image = Image.new("RGB", (_PIXELS, _PIXELS), "#f7f4ec")
        pen = ImageDraw.Draw(image)
        for unit in np.flatnonzero(units.unit_alive):
            (x, y), radius, is_ally = places[unit], radii[unit], unit < self.n_agents
            colour, shot = _ALLY if is_ally else _ENEMY, attacks[unit] - rules.num_movement_actions
            if shot >= 0:  # the enemy counts its targets from the last ally
                target = self.n_agents + shot if is_ally else self.n_agents - 1 - shot
                pen.line([x, y, *places[target]], colour)
            left, top = x - radius, y - radius
            pen.ellipse([left, top, x + radius, y + radius], colour)
            pen.line([left, top - 3, left + 2 * radius * health[unit], top - 3], _HEALTH, 2)
            pen.text((x, y), rules.unit_type_shorthands[kinds[unit]], "white", anchor="mm")
        return np.asarray(image)
