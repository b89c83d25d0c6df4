"""Games by name. A game's module is imported when the game is first made."""

import importlib
import inspect
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from jaxmarl_envs.errors import InputError, describe_failure, find_spelling, suggest

Factory = Callable[..., Any]  # gives an Env or a HostGame

_FACTORIES: dict[str, Factory | str] = {
    "switch": "jaxmarl_envs.switch:SwitchRiddle",
    "digits": "jaxmarl_envs.digits:Digits",
    "referential": "jaxmarl_envs.referential:Referential",
    "mnist/colour_digit": "jaxmarl_envs.mnist:ColourDigit",
    "mnist/multi_step": "jaxmarl_envs.mnist:MultiStep",
    "doudizhu": "jaxmarl_envs.doudizhu:DouDizhu",
    "mpe/simple_spread": "jaxmarl_envs.mpe:SimpleSpread",
    "mpe/simple_reference": "jaxmarl_envs.mpe:SimpleReference",
    "mpe/simple_speaker_listener": "jaxmarl_envs.mpe:SimpleSpeakerListener",
    "mpe/simple_tag": "jaxmarl_envs.mpe:SimpleTag",
    "matrix/two_step": "jaxmarl_envs.matrix:TwoStep",
    "matrix/climbing": "jaxmarl_envs.matrix:climbing",
    "matrix/penalty": "jaxmarl_envs.matrix:penalty",
    "matrix/non_monotonic": "jaxmarl_envs.matrix:non_monotonic",
    "matrix/matching_levers": "jaxmarl_envs.matrix:MatchingLevers",
    "matrix/halves": "jaxmarl_envs.matrix:Halves",
    "matrix/swap": "jaxmarl_envs.matrix:Swap",
    "levers": "jaxmarl_envs.levers:Levers",
    "traffic_junction/easy": "jaxmarl_envs.traffic_junction:easy",
    "traffic_junction/medium": "jaxmarl_envs.traffic_junction:medium",
    "poker/kuhn": "jaxmarl_envs.bluffing:Kuhn",
    "poker/leduc": "jaxmarl_envs.bluffing:Leduc",
    "liars_dice": "jaxmarl_envs.bluffing:LiarsDice",
    "hanabi": "jaxmarl_envs.hanabi:Hanabi",
    "hanabi/small": "jaxmarl_envs.hanabi:SmallHanabi",
    "hanabi/tiny": "jaxmarl_envs.hanabi:TinyHanabi",
    "pong": "jaxmarl_envs.pong:make_pong",
}

# Another library's games are called `family/<name>`. Each module's `find_factory` turns <name> into
# a factory, and must import nothing that <name> chooses, or else `imports_user_code` has to say so.
# Its `canonical_member`, if it has one, spells <name> without importing the library.
_FAMILIES: dict[str, str] = {
    "atari": "jaxmarl_envs.host.atari",
    "football": "jaxmarl_envs.host.football.game",
    "gymnasium": "jaxmarl_envs.host.adapters.from_gymnasium",
    "jaxmarl": "jaxmarl_envs.from_jaxmarl.games",
    "lbf": "jaxmarl_envs.grid.foraging",
    "rware": "jaxmarl_envs.grid.warehouse",
    "overcooked": "jaxmarl_envs.from_jaxmarl.overcooked",
    "pettingzoo": "jaxmarl_envs.host.adapters.from_pettingzoo",
    "smax": "jaxmarl_envs.smax.engines",
}
# Their games may be anybody's. Their modules also have `code_of`.
_FOREIGN = ("gymnasium", "pettingzoo")


def register(name: str, factory: Factory) -> None:
    """Lets `make`, and so the learners, find a game of your own in this process."""
    if find_spelling(name, _FACTORIES) is not None:
        raise InputError(f"There is already a game called {name!r}. Choose another name.")
    if imports_user_code(name) or name.partition("/")[0].lower() in _FAMILIES:
        raise InputError(
            f"The name {name!r} would be read as an import path or as another library's game. "
            "Choose another name."
        )
    _FACTORIES[name] = factory


def imports_user_code(name: str) -> bool:
    """Whether `make(name)` runs code that the name chooses, as `package.module:factory` does.

    Ask before making a game whose name was read from a file.
    """
    family, member = _split(name)
    if family == "gymnasium" and member.lower().startswith("gymv"):
        return True  # Gymnasium's bridge to Gym makes whatever its option `env_id` names
    return ":" in name or (family == "pettingzoo" and not _adapter(family).is_own(member))


def is_built_in(name: str) -> bool:
    """Whether our own tests hold the game of this canonical `name` to the rules."""
    return isinstance(_FACTORIES.get(name), str) or _split(name)[0] not in ("", *_FOREIGN)


def code_of_game(name: str) -> list[Any]:
    """The objects that make up a user's own game. It may import what `make` would."""
    family, member = _split(name := canonical_name(name))
    if is_built_in(name):
        return []
    return _adapter(family).code_of(member) if family else [find_factory(name)]


def options_in_a_run(name: str, reads_global_state: bool) -> dict[str, Any]:
    """The game's options where a run's own do not say, if they differ from its factory's."""
    family = _split(name)[0]
    if family != "pettingzoo":
        return {"text_words": 0} if family in _FOREIGN else {}
    # Its `state()` is dear, and may fail.
    joined = {} if reads_global_state else {"join_observations": True}
    return {"text_words": 0, "observe_waiting": False, **joined}


def canonical_name(name: str) -> str:
    """The registered spelling of `name`, which may be in any letter case. Imports no engine."""
    family, member = _split(name)
    if imports_user_code(name) and family in ("", *_FOREIGN):
        return f"{family}/{member}" if family else name
    if family:
        return f"{family}/{getattr(_adapter(family), 'canonical_member', str)(member)}"
    if (known := find_spelling(name, _FACTORIES)) is not None:
        return known
    names = [*_FACTORIES, *(f"{family}/<name>" for family in _FAMILIES)]
    raise InputError(
        f"There is no game called {name!r}. {suggest(name, names)} "
        "A game of your own is named package.module:factory."
    )


def make(name: str, /, **options: Any) -> Any:
    """Builds the game called `name` with its own `options`: an `Env`, or else a `HostGame`."""
    name = canonical_name(name)
    factory = find_factory(name)
    _check_options(name, factory, options)
    try:
        game = factory(**options)
    except Exception as error:
        if isinstance(error, InputError) or not imports_user_code(name):
            raise
        raise InputError(f"Calling {name} failed with {describe_failure(error)}") from error
    if not hasattr(game, "make_engine"):  # a host game is never traced
        from jaxmarl_envs.scope import mark_game

        mark_game(game)
    return game


def _split(name: str) -> tuple[str, str]:
    """The family, which is empty if `name` is of none, and the rest."""
    family, _, member = name.partition("/")
    return (family.lower(), member) if family.lower() in _FAMILIES and member else ("", name)


def _adapter(family: str) -> ModuleType:
    return importlib.import_module(_FAMILIES[family])


def find_factory(name: str) -> Factory:
    family, member = _split(name)
    if family:
        return _adapter(family).find_factory(member)
    if imports_user_code(name):
        return import_users_object(name)
    factory = _FACTORIES[name]
    return pkgutil.resolve_name(factory) if isinstance(factory, str) else factory


def _check_options(name: str, factory: Factory, options: dict[str, Any]) -> None:
    signature = inspect.signature(factory)
    parameters = signature.parameters
    takes_anything = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    for option in options:
        if option not in parameters and not takes_anything:
            raise InputError(
                f"The game {name!r} has no option {option}. {suggest(option, parameters)}"
            )
    try:
        signature.bind(**options)
    except TypeError as error:
        raise InputError(f"The options of the game {name!r} are wrong: {error}.") from error


def import_users_module(module_name: str) -> ModuleType:
    """Only for a name of which `imports_user_code` is true."""
    if not _is_module_name(module_name):
        raise InputError(f"{module_name!r} is no module's name. For games/tag.py, write games.tag.")
    # Unlike `python -m`, a script or an installed command does not look in the current folder.
    folder = str(Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    importlib.invalidate_caches()
    try:
        return importlib.import_module(module_name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(
            f"{error.name}."
        ):
            raise InputError(
                f"There is no module {error.name} in {folder} or among the installed packages. "
                "Run from the folder that holds it, or install it."
            ) from error
        raise InputError(
            f"Importing {module_name} failed with {describe_failure(error)}"
        ) from error


def _is_module_name(name: str) -> bool:
    return not name.endswith(".py") and all(map(str.isidentifier, name.split(".")))


def import_users_object(name: str) -> Factory:
    """What `package.module:name` names. Only for a name that the user has typed or trusts."""
    module_name, _, attribute = name.partition(":")
    if not (_is_module_name(module_name) and attribute.isidentifier()):
        raise InputError(
            f"{name!r} is not of the form package.module:factory. "
            "For the function make in games/tag.py, write games.tag:make."
        )
    module = import_users_module(module_name)
    factory = getattr(module, attribute, None)
    if factory is None:
        public = [word for word, value in vars(module).items() if callable(value)]
        raise InputError(
            f"The module {module_name} ({module.__spec__ and module.__spec__.origin}) "
            f"has no {attribute}. {suggest(attribute, public)}"
        )
    if not callable(factory):
        raise InputError(f"{name} must be a function or a class.")
    return factory
