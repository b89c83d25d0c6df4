"""The identity of a run as a config describes it now, with today's code and folders."""

import json
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from jaxmarl_envs.errors import InputError
from jaxmarl_envs.registry import code_of_game
from jaxmarl_port.core.config import Config
from jaxmarl_port.core.methods import is_own
from jaxmarl_port.options.keep import Choice, read_choice
from jaxmarl_port.options.option import POOLS, flag
from jaxmarl_port.options.options import describe
from jaxmarl_port.options.players import folders_among
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.identity import (
    GAME_VERSION,
    INIT_WEIGHTS,
    OF_THE_GAME,
    POOL_WEIGHTS,
    Identity,
    NamedCode,
)
from jaxmarl_port.storage.kept import digest_of_weights, list_choices, load_chosen
from jaxmarl_port.storage.trust import code_roles
from jaxmarl_port.user_code.fingerprint import digest, fingerprint, narrow_fingerprint
from jaxmarl_port.user_code.names import load_code, name_of


class Identifier:
    """It reads each piece of code and each folder once, so make one for each command."""

    def __init__(self) -> None:
        self._game, self._weights = cache(name_game), cache(_weights_in)
        self._objects: dict[int, tuple[Any, NamedCode]] = {}  # by id, as a module may have no hash

    def of(self, config: Config, with_start: bool = True) -> Identity:
        """Without `with_start` it leaves the run of --init-from unread."""
        inputs = {GAME_VERSION: config.game_version, **self.weights_of(config, with_start)}
        return Identity(config.method, deciding_options(config), self.code(config), inputs)

    def weights_of(self, config: Config, with_start: bool = True) -> dict[str, str]:
        """Of the runs that it starts from and plays with, unless their folders have gone."""
        choice = read_choice(config.init_checkpoint or "last")
        start = config.init_from and with_start and self._weights(config.init_from, choice)
        checkpoints = getattr(config, "pool_checkpoint", None) or "last"
        pools = {POOL_WEIGHTS[k]: self._pool(x, checkpoints) for k, x in config.pools.items()}
        return {part: found for part, found in ({INIT_WEIGHTS: start} | pools).items() if found}

    def _pool(self, names: tuple[str, ...], checkpoints: str) -> str | None:
        """It stands for the names, whose folders may move."""
        if not folders_among(names):
            return None
        parts: list[str | None] = []
        for name in names:
            if not (named := folders_among(name)):
                parts.append(name)
                continue
            path, seeds = named[0]
            if not (folder := RunFolder(path)).holds_run():
                return None
            choices = list_choices(folder, checkpoints, folder.latest_update())
            parts += [self._weights(path, x) for x in choices] + [str(seeds)] * bool(seeds)
        return parts[0] if len(parts) == 1 else digest(repr(parts).encode())

    def code(self, config: Config) -> dict[str, NamedCode]:
        own = {role: getattr(config, role) for role in code_roles(type(config)) if role != "env"}
        own["method"] = type(config) if is_own(type(config)) else None
        code = {role: self._object(each) for role, each in own.items() if each is not None}
        if isinstance(env := getattr(config, "env", None), str) and (game := self._game(env)):
            code["env"] = game
        return dict(sorted(code.items()))

    def _object(self, code: Any) -> NamedCode:
        loaded = load_code(code)
        if id(loaded) not in self._objects:
            self._objects[id(loaded)] = loaded, name_object(loaded)
        named = self._objects[id(loaded)][1]
        return named._replace(name=code) if isinstance(code, str) else named


def require_same_task(first: Config, second: Config, fault: str | None = None) -> None:
    """Whoever their frozen players were. `fault` is a sentence's start, about the `second`."""
    identifier = Identifier()
    ours, theirs = (identifier.of(x.without_pools(), with_start=False) for x in (first, second))
    for each in (x for x in ours.differences(theirs) if x.part in OF_THE_GAME):
        if fault:
            raise InputError(
                f"{fault}: {flag(each.part)} is {each.now} here and {each.was} there. "
                "Name a run of this game."
            )
        raise InputError(
            f"The runs are of different games: {flag(each.part)} is {each.now} in one and "
            f"{each.was} in another. Name runs of one game, or even out its options with "
            "--env-options."
        )


def program_of(config: Config) -> tuple[type, str]:
    """The weights of runs that agree in this fit one compiled policy."""
    known, common = describe(type(config)), describe(Config)
    own = {
        name: value
        for name, value in config.as_json().items()
        if not (name in common or known[name].may_change_on_resume or known[name].group == POOLS)
    }
    # Two objects of one class have one name.
    return type(config), json.dumps([own, Identifier().code(config)])


def deciding_options(config: Config) -> dict[str, Any]:
    """Those that a resume may not change."""
    known = describe(type(config))
    options = {k: x for k, x in config.as_json().items() if not known[k].may_change_on_resume}
    if config.init_from is not None:
        options["init_from"] = str(config.init_from.resolve())
    return json.loads(json.dumps(options))


def name_object(code: Any) -> NamedCode:
    return NamedCode(name_of(code), fingerprint(code), narrow_fingerprint(code))


def name_game(name: str) -> NamedCode | None:
    """None for a game that is not the user's, or that will be refused when it is made."""
    with suppress(InputError):
        if roots := code_of_game(name):
            return NamedCode(name, fingerprint(*roots))
    return None


def _weights_in(folder: Path, choice: Choice) -> str | None:
    if not RunFolder(folder).holds_run():
        return None
    return digest_of_weights(load_chosen(RunFolder(folder), choice).arrays)
