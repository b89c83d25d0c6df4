"""SMAX on the engine of the jaxmarl package."""

from typing import Any

import numpy as np
from jax import Array

from jaxmarl_envs.errors import require_choice
from jaxmarl_envs.from_jaxmarl.games import JaxMarlGame, JaxMarlState, import_jaxmarl, make_game
from jaxmarl_envs.smax.game import OnEitherEngine
from jaxmarl_envs.smax.picture import draw


def make_on_jaxmarl(scenario: str, /, **options: Any) -> Any:
    import_jaxmarl(f"smax/{scenario} on the engine jaxmarl")
    from jaxmarl.environments.smax.smax_env import MAP_NAME_TO_SCENARIO

    require_choice("SMAX scenario", scenario, MAP_NAME_TO_SCENARIO)
    return make_game(JaxMarlSmax, "HeuristicEnemySMAX", scenario=scenario, **options)


class JaxMarlSmax(OnEitherEngine, JaxMarlGame):
    engine = "jaxmarl"

    def living(self, state: JaxMarlState) -> Array:
        return state.game.state.unit_alive

    def render(self, state: JaxMarlState) -> np.ndarray:
        units, rules = state.game.state, self._game
        kinds = np.asarray(units.unit_types)
        return draw(
            self.n_agents,
            max(rules.map_width, rules.map_height),
            units.unit_positions,
            units.prev_attack_actions,
            units.unit_health / np.asarray(rules.unit_type_health)[kinds],
            np.asarray(rules.unit_type_radiuses)[kinds],
            [rules.unit_type_shorthands[kind] for kind in kinds],
        )
