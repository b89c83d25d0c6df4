"""The gate between a file and what only the user may ask for: running code, and sending data.

A run, a study or a file of options may come from anyone. Whatever it names is imported only if the
user types the name, or has trained with it from the current folder. All is decided on the raw
text, and no spelling is exempt.
"""

import contextlib
import hashlib
import shlex
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from jaxmarl_envs.errors import InputError
from jaxmarl_envs.registry import canonical_name, imports_user_code
from jaxmarl_port.core.config import Config
from jaxmarl_port.core.methods import is_own
from jaxmarl_port.files.disk import cache_folder
from jaxmarl_port.options.option import flag
from jaxmarl_port.options.options import describe
from jaxmarl_port.storage.identity import ROLES
from jaxmarl_port.user_code.names import is_importable, name_of

# What each option does that a file alone may not ask for.
_GUARDED = {
    "wandb": "uploads the run",
    "coordinator": "connects to another machine",
    "accept_changes": "lets a run go on with other code",
}
_TRAINED_HERE: set[Path] = set()  # for a process that cannot write the markers


class UntrustedError(InputError):
    """It ends with the flags that give consent."""


def code_roles(cls: type[Config]) -> list[str]:
    """The options that may name code."""
    return sorted(name for name, spec in describe(cls).items() if spec.names_code or name == "env")


def given_code(config: Config) -> dict[str, Any]:
    """By role, the names or objects that were given. It resolves and imports nothing."""
    roles = code_roles(type(config))
    return {role: code for role, code in config.given_options.items() if role in roles}


def code_named_in(options: Mapping[str, Any], cls: type[Config]) -> dict[str, str]:
    """By role, from options as they are written. It imports nothing that they name."""
    names = {role: str(options[role]) for role in code_roles(cls) if options.get(role)}
    if "env" in names and imports_user_code(env := names.pop("env")):
        names["env"] = canonical_name(env)
    return names


def require_consent(
    names: Mapping[str, str],
    whose: str,
    typed: Collection[str] = (),
    flag_of: Callable[[str], str] = flag,
) -> None:
    """`names` are by role. `typed` has those of them that the user has repeated."""
    untrusted = {
        role: name
        for role, name in names.items()
        if name not in typed and _marker(name) not in _TRAINED_HERE and not _marker(name).exists()
    }
    if not untrusted:
        return
    what = " and ".join(f"{ROLES.get(role, role)} is {name!r}" for role, name in untrusted.items())
    if objects := [r for r, name in untrusted.items() if r != "env" and not is_importable(name)]:
        raise InputError(
            f"{whose} {what}, which no module holds. Define it again, and pass it as "
            f"{objects[0]}= to load_policy or evaluate in Python."
        )
    flags = " ".join(f"{flag_of(role)} {shlex.quote(name)}" for role, name in untrusted.items())
    raise UntrustedError(
        f"{whose} {what}, and importing it runs that module's code. If you trust it, add {flags}"
    )


def require_typed(from_file: Mapping[str, Any], typed: Collection[str]) -> None:
    """`typed` names the options that the command line has too."""
    for name, effect in _GUARDED.items():
        if from_file.get(name) and name not in typed:
            raise InputError(
                f"{name} {effect}, so only the command line may ask for it. "
                f"Add {flag(name)} there, or take it out of the file."
            )


def remember_trust(config: Config) -> None:
    names = [*code_named_in(config.as_json(), type(config)).values(), name_of(type(config))]
    for marker in map(_marker, names if is_own(type(config)) else names[:-1]):
        _TRAINED_HERE.add(marker)
        with contextlib.suppress(OSError):  # without it, the user types the name again
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()


def _marker(name: str) -> Path:
    digest = hashlib.sha256(repr((str(Path.cwd()), name)).encode()).hexdigest()
    return cache_folder() / "own-games" / digest
