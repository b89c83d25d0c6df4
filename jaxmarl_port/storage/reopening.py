"""A stored run's config, with the code that trained it. Nothing is imported without consent."""

import logging
import shlex
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from jaxmarl_envs.errors import InputError
from jaxmarl_envs.registry import canonical_name
from jaxmarl_port.core import methods
from jaxmarl_port.core.config import Config
from jaxmarl_port.options.option import flag
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.identify import Identifier, name_game, name_object
from jaxmarl_port.storage.identity import GAME_VERSION, ROLES, Identity
from jaxmarl_port.storage.migrations import restore
from jaxmarl_port.storage.trust import code_named_in, require_consent
from jaxmarl_port.user_code.names import Code, is_importable, known_as, load_code, name_of

logger = logging.getLogger(__name__)

_WHOSE = "This run's"


class Reopening:
    """Code that has changed since `stored` is used only if the user has repeated its name."""

    def __init__(
        self, stored: Identity, repeated: Mapping[str, Code | None], accepts_all: bool = False
    ) -> None:
        self._stored, self._accepts_all = stored, accepts_all
        self._typed = {role: code for role, code in repeated.items() if code is not None}

    def open_config(
        self, folder: RunFolder, config_class: Callable[[str], type[Config]], to_train: bool = False
    ) -> Config:
        cls, options = self._config_class(config_class), dict(self._stored.options)
        names = code_named_in(options, cls)
        self._require_consent(names, self._typed.keys() - {"method"})
        for role in names.keys() - {"env"}:
            is_needed = to_train or role != "extra_loss"
            options[role] = self._load(role, names[role]) if is_needed else _no_loss
        try:
            config = restore(cls, options)
            version = {GAME_VERSION: config.game_version} if self._stored.is_whole else {}
        except InputError as error:
            raise InputError(f"Cannot open {folder.config}. {error}") from None
        game = "env" in (self._stored.code or ()) and name_game(str(options.get("env")))
        self._require_same(code={"env": game} if game else {}, inputs=version)
        if to_train:
            self.require_same_pools(config)
        return config

    def require_same_pools(self, config: Config) -> None:
        self._require_same(inputs=Identifier().weights_of(config, with_start=False))

    def _config_class(self, config_class: Callable[[str], type[Config]]) -> type[Config]:
        method, code, typed = self._stored.method, self._stored.code, self._typed.get("method")
        recorded = (code or {}).get("method")
        if recorded is None and typed is None:
            return config_class(method)
        name = recorded.name if recorded else name_of(typed or "")
        if typed or not _defined_configs(name):
            self._require_consent({"method": name}, self._typed.keys() & {"method"})
        cls = self._load("method", name)
        if not (isinstance(cls, type) and issubclass(cls, Config) and cls.method == method):
            raise InputError(f"{name_of(cls)} is not the config of the method {method!r}.")
        if recorded is None and code is not None and methods.is_own(cls):
            raise InputError(f"This run is the built-in {method}'s. Leave --method out.")
        return cls

    def _require_consent(self, names: Mapping[str, str], typed_roles: set[str]) -> None:
        """An object needs no import. Any game's name may be repeated, to accept its version."""
        for role in typed_roles:
            given, name = self._typed[role], names.get(role)
            only = f"{flag(role)} only repeats the name of a {ROLES[role]} of your own"
            if role == "env":
                given, name = canonical_name(str(given)), name or self._stored.options.get("env")
            if name is None:
                raise InputError(f"{only}. Leave it out for this run.")
            if isinstance(given, str) and given != name and (role == "env" or is_importable(name)):
                raise InputError(f"{only}, and this run's is {name!r}.")
        require_consent({k: x for k, x in names.items() if k not in typed_roles}, _WHOSE)

    def _load(self, role: str, name: str) -> Any:
        """Several objects of this process may have had that name."""
        known = _defined_configs(name) if role == "method" else known_as(name)
        typed = self._typed.get(role)
        candidates = [load_code(typed)] if typed else known or [load_code(name)]
        for candidate in candidates:
            if not self._differences(code={role: name_object(candidate)}):
                return candidate
        self._require_same(code={role: name_object(candidates[0])._replace(name=name)})
        return candidates[0]

    def _differences(self, **now: Any) -> list[Any]:
        found = replace(self._stored, **now).differences(self._stored)
        return [difference for difference in found if difference.role]

    def _require_same(self, **now: Any) -> None:
        for difference in self._differences(**now):
            role = difference.role
            what = f"{str(difference)[0].upper()}{str(difference)[1:]} since this run was trained."
            if role in self._typed or self._accepts_all:
                logger.warning("%s", what)
                continue
            name = self._stored.options.get(role) or (self._stored.code or {})[role].name
            raise InputError(
                f"{what} Restore that, or add {flag(role)} {shlex.quote(name)} to use it as it is."
            )


def _defined_configs(name: str) -> list[type[Config]]:
    """Imported already, under whichever module's name. A script has two."""
    wanted = name.partition(":")[2].strip("<>")
    loaded = (cls for cls in methods.imported_configs() if cls.__module__ in sys.modules)
    return [cls for cls in loaded if cls.__name__ == wanted]


def _no_loss(*_: Any) -> float:
    return 0.0
