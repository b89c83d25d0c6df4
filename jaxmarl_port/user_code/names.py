"""A user's own network, loss or method, under the name `module:name` that a run can store."""

import itertools
import re
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jaxmarl_envs.errors import InputError
from jaxmarl_envs.registry import import_users_object

Code = str | Callable[..., Any]  # an object, or its name

_NAMED: dict[str, list[Any]] = defaultdict(list)  # the objects of this process, oldest first
_IMPORTED: dict[str, Any] = {}  # by the name that they were last loaded by
_IMPORTING: list[str] = []


def name_of(code: Code) -> str:
    """Angle brackets mark an object that no module holds by name, such as a lambda."""
    if isinstance(code, str):
        return code
    definition = code if hasattr(code, "__qualname__") else type(code)
    homes = [sys.modules[n] for n in (definition.__module__, "__main__") if n in sys.modules]
    found = (
        f"{_module_name(module)}:{name}"
        for module in homes
        for name in (definition.__qualname__, *vars(module))
        if vars(module).get(name) is code
        and not re.fullmatch(r"_+\d*", name)  # a notebook's output
    )
    imported = (name for name, each in _IMPORTED.items() if each is code)  # as `nn.remat(Net)` is
    unheld = f"{definition.__module__}:<{definition.__name__.strip('<>')}>"
    name = next(itertools.chain(found, imported), unheld)
    _NAMED[name] = [*(known for known in _NAMED[name] if known is not code), code]
    return name


def is_importable(name: str) -> bool:
    return "<" not in name and not name.startswith("__main__:")


def known_as(name: str) -> list[Any]:
    """The objects of this process that have had that name, newest first. It imports nothing."""
    module_name, _, attribute = name.partition(":")
    modules = [sys.modules.get(module_name), sys.modules["__main__"]]
    held = [vars(m).get(attribute) for m in modules if m and _module_name(m) == module_name]
    is_unloaded = is_importable(name) and not held  # so that it is imported as it is now
    return [] if is_unloaded else [*filter(None, held), *reversed(_NAMED.get(name, []))]


def load_code(code: Code) -> Any:
    """Only for a name that the user has typed or trusts."""
    if not isinstance(code, str):
        return code
    known = known_as(code)
    if not (known or is_importable(code)):
        raise InputError(
            f"{code} was defined in a notebook or inside a function, so it cannot be imported. "
            "Define it again, and pass it to load_policy or evaluate in Python."
        )
    _IMPORTING.append(code)
    try:
        _IMPORTED[code] = known[0] if known else import_users_object(code)
    finally:
        _IMPORTING.pop()
    return _IMPORTED[code]


def refuse_while_importing() -> None:
    """A script that trains at its top level would train again whenever its run is opened."""
    if _IMPORTING:
        raise InputError(
            f'it starts a run while {_IMPORTING[-1]} is imported. Put that under `if __name__ == "'
            '__main__":`'
        )


def _module_name(module: Any) -> str:
    """A script is named as it would be imported from the current folder."""
    if module.__name__ != "__main__" or getattr(module, "__file__", "<").startswith("<"):
        return module.__name__
    if module.__spec__ is not None:
        return module.__spec__.name
    path = Path(module.__file__).resolve().with_suffix("")
    parts = path.relative_to(Path.cwd()).parts if path.is_relative_to(Path.cwd()) else [path.name]
    return ".".join(parts)
