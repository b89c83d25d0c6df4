"""Whether a stored run may import the game that it names.

A run folder may come from anyone, so its word is not enough. The user must type the game's name,
or have trained on that game from the current folder.
"""

import contextlib
import hashlib
from pathlib import Path

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import Config
from jaxmarl_port.core.files import cache_folder


def remember_trust(config: Config) -> None:
    if config.code_to_import is not None:
        marker = _marker(config.code_to_import)
        with contextlib.suppress(OSError):  # without it, the user types the name again
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()


def require_trust(config: Config, typed: str | None) -> None:
    name = config.code_to_import
    if typed is not None and typed != name:
        raise InputError(
            f"--env only repeats the name of a game of your own, and this run's is {name!r}."
            if name
            else "--env only repeats the name of a game of your own. Leave it out for this run."
        )
    if name is not None and typed is None and not _marker(name).exists():
        raise InputError(
            f"This run's game is {name!r}, and importing it runs that module's code. "
            f"If you trust it, add --env {name}, or env={name!r} in Python."
        )


def _marker(name: str) -> Path:
    digest = hashlib.sha256(repr((str(Path.cwd()), name)).encode()).hexdigest()
    return cache_folder() / "own-games" / digest
