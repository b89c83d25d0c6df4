"""Who plays the right bat."""

from collections.abc import Sequence
from types import ModuleType
from typing import Protocol, runtime_checkable

import numpy as np

from jaxmarl_envs.errors import InputError, no_such
from jaxmarl_envs.pong import rules
from jaxmarl_envs.pong.network import load_network, sample
from jaxmarl_envs.pong.rules import Array, Scene
from jaxmarl_envs.pong.views import View, state_vector

OPPONENTS = ("RANDOM", "RULE_BASED", "WEAK", "MEDIUM", "STRONG", "ALPHA_PONG")
DEFAULT_OPPONENT = "RULE_BASED"


@runtime_checkable
class CustomOpponent(Protocol):
    """An opponent that is not built in. It must survive pickling, to reach the workers."""

    @property
    def name(self) -> str: ...

    @property
    def view(self) -> View: ...

    @property
    def memory_size(self) -> int: ...

    def act(self, memory: Array, obs: Array, draw: Array) -> tuple[Array, Array]:
        """The next memory and the action, [], of one game, as a pure JAX function.

        `memory`, [memory_size] float32, starts an episode as zeros. `draw`, [] uint32, is random.
        """


Opponents = str | CustomOpponent | Sequence[str | CustomOpponent]


def built_in_move(xp: ModuleType, name: str, scene: Array, draw: Array) -> Array:
    """[...] int32: the action of one of `OPPONENTS` as the left player of `scene`, [..., 8]."""
    if name == "RANDOM":
        return (draw % rules.N_ACTIONS).astype(np.int32)
    if name == "RULE_BASED":
        return _follow(xp, Scene.unpack(scene))
    return sample(xp, load_network(name), state_vector(scene), draw)


def _follow(xp: ModuleType, scene: Scene) -> Array:
    """Chases a ball that approaches, and otherwise returns to the middle."""
    is_above = scene.left_y + rules.BAT_HEIGHT // 2 < scene.y + rules.BALL // 2
    chase = xp.where(is_above, rules.DOWN, rules.UP)
    back = rules.STAY + xp.sign(rules.BAT_Y - scene.left_y)
    return xp.where(scene.vx < 0, chase, back).astype(np.int32)


def custom_among(opponents: Opponents) -> tuple[CustomOpponent, ...]:
    return tuple(each for each in _listed(opponents) if not isinstance(each, str))


def select(opponents: Opponents, customs: Sequence[CustomOpponent]) -> np.ndarray:
    """[names]: how many players of each name may be drawn, the built-in and then the `customs`.

    A custom opponent with a `size` stands for that many, and draws among them itself.
    """
    names = (*OPPONENTS, *(custom.name for custom in customs))
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"Pong was given two opponents called {name!r}. Keep one.")
    sizes = np.array([getattr(each, "size", 1) for each in (*OPPONENTS, *customs)], np.int32)
    return sizes * np.isin(names, [_spell(each, names) for each in _listed(opponents)])


def _spell(opponent: str | CustomOpponent, names: Sequence[str]) -> str:
    name = opponent if isinstance(opponent, str) else opponent.name
    if name in names:
        return name
    if name.upper() in OPPONENTS:
        return name.upper()
    if isinstance(opponent, str):
        raise no_such("Pong opponent", name, names)
    raise InputError(
        f"This game was made without {name!r}. List it in `opponent` when you make the game."
    )


def _listed(opponents: Opponents) -> Sequence[str | CustomOpponent]:
    listed = opponents if isinstance(opponents, list | tuple) else [opponents]
    valid = [each for each in listed if isinstance(each, str | CustomOpponent)]
    if not valid or len(valid) < len(listed):
        raise InputError(
            f"Pong's opponent must be one of {', '.join(OPPONENTS)}, a result of load_opponent, "
            f"or a list of such, not {opponents!r}."
        )
    return valid
