"""Games by name."""

import inspect
from collections.abc import Callable
from typing import Any

from jaxmarl_envs.core import Env
from jaxmarl_envs.digits import Digits
from jaxmarl_envs.errors import InputError, suggest
from jaxmarl_envs.switch import SwitchRiddle

_FACTORIES: dict[str, Callable[..., Env]] = {
    "switch": SwitchRiddle,
    "digits": Digits,
}


def register(name: str, factory: Callable[..., Env]) -> None:
    """Lets `make`, and so the learners, find a game of your own in this process."""
    if any(known.lower() == name.lower() for known in _FACTORIES):
        raise InputError(f"There is already a game called {name!r}. Choose another name.")
    _FACTORIES[name] = factory


def canonical_name(name: str) -> str:
    """The registered spelling of `name`, which may be in any letter case."""
    for known in _FACTORIES:
        if known.lower() == name.lower():
            return known
    raise InputError(f"There is no game called {name!r}. {suggest(name, _FACTORIES)}")


def make(name: str, **options: Any) -> Env:
    """Builds the game called `name` with its own `options`."""
    factory = _FACTORIES[canonical_name(name)]
    parameters = inspect.signature(factory).parameters
    takes_anything = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    for option in options:
        if option not in parameters and not takes_anything:
            raise InputError(
                f"The game {name!r} has no option {option}. {suggest(option, parameters)}"
            )
    return factory(**options)
