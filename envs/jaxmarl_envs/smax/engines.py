"""`smax/<scenario>`: its options, and which engine plays it."""

import inspect
import logging
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from jaxmarl_envs.errors import InputError, require_choice, spelled, suggest
from jaxmarl_envs.smax.game import OnEitherEngine, Smax
from jaxmarl_envs.smax.on_jaxmarl import make_on_jaxmarl
from jaxmarl_envs.smax.scenarios import SCENARIOS
from jaxmarl_envs.variants import ENGINE_REQUEST, EngineRequest

logger = logging.getLogger(__name__)

_ENGINES = ("native", "jaxmarl")
_OF_BOTH = tuple(inspect.signature(Smax).parameters)[1:]
_OF_THE_PACKAGE = (
    *("map_width", "map_height", "world_steps_per_env_step", "time_per_step"),
    *("observation_type", "action_type", "use_self_play_reward"),
    *("unit_type_names", "unit_type_shorthands", "unit_type_velocities", "unit_type_attacks"),
    *("unit_type_attack_ranges", "unit_type_sight_ranges", "unit_type_radiuses"),
    *("unit_type_health", "unit_type_weapon_cooldowns"),
)
# The package takes these, and then goes by the scenario. Stored runs may have them.
_OVERRULED = ("smacv2_position_generation", "smacv2_unit_type_generation")

canonical_member = str.lower


def find_factory(scenario: str) -> Callable[..., OnEitherEngine]:
    # A program that has imported the package may have registered scenarios with it.
    package = sys.modules.get("jaxmarl.environments.smax.smax_env")
    registered = package.MAP_NAME_TO_SCENARIO if package else {}
    require_choice("SMAX scenario", scenario, SCENARIOS | registered)
    return partial(_make, scenario)


def _make(scenario: str, /, *, engine: str | None = None, **options: Any) -> OnEitherEngine:
    """Without an `engine` it is on ours, if that can do what is asked, and a run may choose."""
    _check_names(scenario, options)
    beyond_ours = [f"option {name}" for name in options if name not in _OF_BOTH]
    beyond_ours += [f"scenario {scenario}"] * (scenario not in SCENARIOS)
    either = _ENGINES[::-1] if beyond_ours else _ENGINES
    engines = either if engine is None else (spelled("SMAX engine", engine, _ENGINES),)
    request = ENGINE_REQUEST.get() or EngineRequest(None, [])
    chosen = request.engine if request.engine in engines else engines[0]
    if chosen == "native" and beyond_ours:
        raise InputError(
            f"The native SMAX has no {' and no '.join(beyond_ours)}. Choose the engine jaxmarl."
        )
    game = (Smax if chosen == "native" else make_on_jaxmarl)(scenario, **options)
    game.engines, game.options = engines, options
    request.games.append(game)
    return game


def _check_names(scenario: str, options: dict[str, Any]) -> None:
    known = (*_OF_BOTH, *_OF_THE_PACKAGE)
    for name in options:
        if name in ("scenario", "num_allies", "num_enemies"):
            raise InputError(f"The name smax/{scenario} sets {name}. Leave that option out.")
        if name in _OVERRULED:
            _say_it_is_overruled(scenario, name)
        elif name not in known:
            raise InputError(
                f"The game 'smax/{scenario}' has no option {name}. {suggest(name, known)}"
            )


@cache  # a run makes its game several times
def _say_it_is_overruled(scenario: str, name: str) -> None:
    logger.warning("%s has no effect, as the name smax/%s sets it.", name, scenario)
