"""The statements of a user's files on which some names depend."""

import site
import sys
import sysconfig
from collections.abc import Collection, Iterable, Iterator
from functools import cache

from jaxmarl_port.user_code.sources import Reference, Source, Statement, find_spec, read_source

Name = tuple[str, str]  # a module's top-level name. A whole library is one, with "" for that

_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
# These are never the user's, wherever they lie.
_LIBRARIES = {"jaxmarl_port", "jaxmarl_envs", "jax", "jaxlib", "flax", "optax", "chex", "numpy"}
_LIBRARIES |= {"scipy", "gymnasium", "pettingzoo", "jaxmarl", "torch", "matplotlib"}
# A statement that calls one of these is about runs, and no part of them.
_COMMANDS = {"train", "train_command", "evaluate", "load_policy", "plot"}


class OwnFiles:
    """Those that are not installed, and those of `packages`."""

    def __init__(self, packages: Collection[str]) -> None:
        self._packages = set(packages) - sys.stdlib_module_names
        self.has, self.source_of = cache(self._has), cache(self._source_of)

    def _has(self, module: str) -> bool:
        package = module.partition(".")[0]
        if package in _LIBRARIES or (spec := find_spec(module)) is None:
            return False
        folder = next(iter(spec.submodule_search_locations or ()), None)
        place = spec.origin if spec.origin and spec.origin.endswith(".py") else folder
        return place is not None and (package in self._packages or not place.startswith(_INSTALLED))

    def _source_of(self, module: str) -> Source | None:
        spec = find_spec(module) if self.has(module) else None
        return read_source(spec) if spec else None

    def run_by_importing(self, modules: Iterable[str]) -> dict[str, Source]:
        """With the packages above them, and all that they import at once."""
        found, seen, waiting = {}, set(), list(modules)
        while waiting:
            if (module := waiting.pop()) and module not in seen:
                seen.add(module)
                waiting.append(module.rpartition(".")[0])
                if (source := self.source_of(module)) is not None:
                    found[module] = source
                    waiting += source.imported
        return found

    def resolve(self, references: Iterable[Reference]) -> set[Reference]:
        """Through imports and packages, to the modules that define them."""
        seen, waiting = set(), list(references)
        while waiting:
            if (reference := waiting.pop()) not in seen:
                seen.add(reference)
                waiting += self._beyond(*reference)
        return seen

    def _beyond(self, module: str, path: tuple[str, ...]) -> Iterator[Reference]:
        if path and self.has(module) and self.has(f"{module}.{path[0]}"):
            yield Reference(f"{module}.{path[0]}", path[1:])
        source = self.source_of(module)
        for name, target in source.aliases if source else ():
            if name == "*" or not path:
                yield target._replace(path=target.path + path)
            elif name == path[0]:
                yield target._replace(path=target.path + path[1:])

    def names_of(self, references: Iterable[Reference]) -> set[Name]:
        """Without the names that only imports bind."""
        names = set()
        for module, path in self.resolve(references):
            if (source := self.source_of(module)) is not None:
                bound = (name for each in source.statements for name in each.binds)
                names |= {(module, name) for name in bound if path[:1] in ((), (name,))}
            elif not self.has(module):
                names.add((module.partition(".")[0], ""))
        return names


class Reach:
    def __init__(self, files: OwnFiles) -> None:
        self._files = files
        self.references: set[Reference] = set()
        self.statements: dict[Statement, Source] = {}

    def follow(self, references: Iterable[Reference]) -> None:
        waiting = set(references)
        while found := self._files.resolve(waiting - self.references) - self.references:
            self.references |= found
            waiting = set()
            for module, path in found:
                source = self._files.source_of(module)
                for statement in source.statements if source else ():
                    if source and (not path or statement.binds & {path[0], "__getattr__"}):
                        self.statements[statement] = source
                        waiting |= statement.uses

    def follow_alterations(self) -> None:
        """Adds what alters the reached names while their modules are imported."""
        altered_by, count = cache(self._altered_by), -1
        while count < len(self.statements):
            count, names = len(self.statements), self._files.names_of(self.references)
            loaded = self._files.run_by_importing(x.module for x in self.statements.values())
            for source in loaded.values():
                for statement in source.statements:
                    if statement not in self.statements and altered_by(statement) & names:
                        self.statements[statement] = source
                        self.follow(statement.uses)

    @property
    def variables(self) -> set[Name]:
        """What the reached code alters, such as a counter or a cache."""
        return self._files.names_of(x for each in self.statements for x in each.alters)

    @property
    def aliases(self) -> set[str]:
        """What the imported names that were reached stand for."""
        return {
            f"{name} = {'.'.join((target.module, *target.path))}"
            for module, path in self.references
            if (source := self._files.source_of(module))
            for name, target in source.aliases
            if path[:1] in ((), (name,))
        }

    def _altered_by(self, statement: Statement) -> set[Name]:
        called = Reach(self._files)
        called.follow(statement.runs)
        if any(x == "jaxmarl_port" and _COMMANDS & set(path) for x, path in called.references):
            return set()
        own = frozenset() if statement.is_definition else statement.alters
        definitions = {
            (x.module, name)
            for s, x in called.statements.items()
            if s.is_definition
            for name in s.binds
        }
        objects = {x for x in self._files.names_of(statement.hands_over) if x[1]} - definitions
        return self._files.names_of(own) | called.variables | objects
