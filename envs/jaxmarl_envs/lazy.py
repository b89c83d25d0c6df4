"""A package's public names, imported at their first use."""

import importlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any


def lazy_names(package: str, modules: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Its `__getattr__` and `__dir__`. A name is sought in each of `modules`, lightest first."""
    names = vars(sys.modules[package])

    def find(name: str) -> Any:
        if name in modules.split():
            return importlib.import_module(f"{package}.{name}")
        for module in map(find, modules.split()) if name in names["__all__"] else ():
            # A submodule, such as a command's, may have the name of a public function.
            if hasattr(module, name) and not isinstance(getattr(module, name), ModuleType):
                return names.setdefault(name, getattr(module, name))
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find, lambda: sorted({*names, *names["__all__"]})
