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
from jaxmarl_port.options.option import flag
from jaxmarl_port.options.options import describe
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.identity import (
    GAME_VERSION,
    INIT_WEIGHTS,
    OPPONENT_WEIGHTS,
    Identity,
    NamedCode,
)
from jaxmarl_port.storage.kept import digest_of_weights, load_chosen
from jaxmarl_port.storage.trust import code_roles
from jaxmarl_port.user_code.fingerprint import fingerprint, narrow_fingerprint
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
        """Of the runs that it starts from and plays against, unless their folders have gone."""
        choice = read_choice(config.init_checkpoint or "last")
        start = config.init_from and with_start and self._weights(config.init_from, choice)
        opponent = config.opponent_folder and self._weights(config.opponent_folder, "last")
        found = {INIT_WEIGHTS: start, OPPONENT_WEIGHTS: opponent}
        return {part: digest for part, digest in found.items() if digest}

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


def require_same_task(first: Config, second: Config) -> None:
    identifier = Identifier()
    ours, theirs = (identifier.of(each, with_start=False) for each in (first, second))
    for each in ours.differences(theirs):
        # A run from before there were sides, or against a built-in opponent, stores none.
        is_unsaid = each.part == "sides" and None in (each.now, each.was)
        if each.part in ours.of_task and not is_unsaid:
            raise InputError(
                f"The runs are of different games: {flag(each.part)} is {each.now} in one and "
                f"{each.was} in another. Name runs of one game, or even out its options with "
                "--env-options."
            )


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
