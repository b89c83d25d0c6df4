"""Which top-level statements of a user's files a name depends on. Nothing is imported."""

import ast
import importlib.machinery
import importlib.util
import itertools
import re
import site
import symtable
import sys
import sysconfig
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

_OURS = ("jaxmarl_port", "jaxmarl_envs")
_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
# A statement that calls one of these is about runs, and no part of them.
_COMMANDS = {"train", "train_command", "evaluate", "load_policy", "plot"}
_SEE_EVERYTHING = {"globals", "eval", "exec"}
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_IMPORT_PATH = re.compile(r"(?:\w+/)?([\w.]+):(\w+)\S*")  # as `make` and `register` take it


class Reference(NamedTuple):
    module: str
    path: tuple[str, ...] = ()  # of attributes. Empty for all that the module has


@dataclass(frozen=True, eq=False)
class Statement:
    node: ast.stmt
    binds: frozenset[str]
    uses: frozenset[Reference]
    changes: frozenset[Reference]  # what it may alter as it runs, as `TABLE["a"] = 1` does


class Source:
    """One module's file."""

    def __init__(self, module: str, path: str, text: bytes) -> None:
        self.module, self.path, self.text = module, path, text
        self._package = module if Path(path).stem == "__init__" else module.rpartition(".")[0]
        self.tree = ast.parse(text)
        self.aliases: list[tuple[str, Reference]] = []  # what its imports bind
        self.imported: list[str] = []
        self.statements: list[Statement] = []
        for node in self.tree.body:
            if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
                for each in [*node.body, *node.orelse]:
                    self._add(each, is_in_script=each in node.body)
            else:
                self._add(node, is_in_script=False)

    @cached_property
    def variables(self) -> set[str]:
        """The names whose values its functions change, as a counter's or a cache's."""
        names: set[str] = set()
        definitions = (x.node for x in self.statements if isinstance(x.node, _DEFINITIONS))
        for node in itertools.chain.from_iterable(map(ast.walk, definitions)):
            if isinstance(node, ast.Global):
                names.update(node.names)
            elif _is_store_into(node):
                names.update(chain[0] for chain in _chains(node.value))  # type: ignore[attr-defined]
        return names

    def _add(self, node: ast.stmt, is_in_script: bool) -> None:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for name, module, reference in self._imports(node):
                self.aliases.append((name, reference))
                self.imported += [] if is_in_script else [module]
            return
        table = symtable.symtable(ast.unparse(node), self.path, "exec")
        binds = frozenset(x.get_name() for x in table.get_symbols() if x.is_local())
        names = set(_global_names(table))
        uses = self._uses(node, names)
        changes = frozenset[Reference]()
        if isinstance(node, _DEFINITIONS):  # a decorator may enter it in a table
            changes = frozenset().union(*(self._uses(x, names) for x in node.decorator_list))
        elif any(map(_is_store_into, ast.walk(node))):
            changes = uses
        elif not (is_in_script or isinstance(node, ast.Assign | ast.AnnAssign | ast.Assert)):
            changes = changes if ast.unparse(node).startswith("print(") else uses
        self.statements.append(Statement(node, binds, uses, changes))

    def _uses(self, node: ast.AST, names: Collection[str]) -> frozenset[Reference]:
        uses = {Reference(self.module, chain) for chain in _chains(node) if chain[0] in names}
        if _SEE_EVERYTHING.intersection(names):
            uses.add(Reference(self.module))
        # An option's default counts only in a run that has it, and then in its own role.
        fields = node.body if isinstance(node, ast.ClassDef) else []
        defaults = {x for each in fields if isinstance(each, ast.AnnAssign) for x in ast.walk(each)}
        for part in set(ast.walk(node)) - defaults:
            match part:
                case ast.Import() | ast.ImportFrom():
                    for _, whole, named in self._imports(part):
                        uses.add(named if isinstance(part, ast.ImportFrom) else Reference(whole))
                case ast.Constant(str(text)) if found := _IMPORT_PATH.fullmatch(text):
                    uses.add(Reference(found[1], (found[2],)))
                case ast.Call(function, [ast.Constant(str(module)), *_]):
                    if ast.unparse(function).endswith(("import_module", "__import__")):
                        uses.add(Reference(module))
        return frozenset(uses)

    def _imports(self, node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str, Reference]]:
        """Each name that it binds, the module that it may load, and what the name then is."""
        for alias in node.names:
            if isinstance(node, ast.Import):
                top = alias.name.partition(".")[0]
                bound = alias.name if alias.asname else top
                yield alias.asname or top, alias.name, Reference(bound)
                continue
            above = self._package.rsplit(".", node.level - 1)[0] if node.level else ""
            module = ".".join(filter(None, (above, node.module)))
            path = () if alias.name == "*" else (alias.name,)
            yield alias.asname or alias.name, ".".join((module, *path)), Reference(module, path)


class Reach:
    """All that some references lead to, in files that are not installed or are of `packages`."""

    def __init__(self, packages: Collection[str], found: dict[str, Source | None]) -> None:
        self._packages, self._found = packages, found
        self.statements: dict[Statement, Source] = {}
        self.aliases: set[str] = set()
        self._seen: set[Reference] = set()
        self._names: set[tuple[str, str]] = set()  # a library counts as one name
        self._loaded: dict[str, Source] = {}
        self._runs_a_command = False

    def source_of(self, module: str) -> Source | None:
        if module not in self._found:
            self._found[module] = _read_source(module, self._packages)
        return self._found[module]

    def follow(self, references: Iterable[Reference]) -> None:
        waiting = list(references)
        while waiting:
            if (reference := waiting.pop()) not in self._seen:
                self._seen.add(reference)
                waiting += self._step(*reference)

    def follow_changes(self) -> None:
        """Adds the statements that may alter what has been reached, until there are no more."""
        altered: dict[Statement, set[tuple[str, str]]] = {}
        count = -1
        while count < len(self.statements):
            count = len(self.statements)
            for source in list(self._loaded.values()):
                for statement in source.statements:
                    if statement not in altered:
                        altered[statement] = self._altered_by(statement)
                    if altered[statement] & self._names:
                        self.statements[statement] = source
                        self.follow(statement.uses)

    def _altered_by(self, statement: Statement) -> set[tuple[str, str]]:
        other = Reach(self._packages, self._found)
        other.follow(statement.changes)
        if other._runs_a_command:
            return set()
        is_decorated = isinstance(statement.node, _DEFINITIONS)  # a library's only wraps it
        return {name for name in other._names if name[1] or not is_decorated}

    def _step(self, module: str, path: tuple[str, ...]) -> Iterator[Reference]:
        if path and self._is_own_package(module) and _find_spec(f"{module}.{path[0]}"):
            yield Reference(f"{module}.{path[0]}", path[1:])
        if (source := self.source_of(module)) is None:
            if not self._is_own_package(module):
                self._names.add((module.partition(".")[0], ""))
            self._runs_a_command |= module.startswith(_OURS) and bool(_COMMANDS & set(path))
            return
        self._load(module)
        for name, target in source.aliases:
            if name == "*" or not path:
                yield target._replace(path=target.path + path)
            elif name == path[0]:
                self.aliases.add(f"{name} = {'.'.join((target.module, *target.path))}")
                yield target._replace(path=target.path + path[1:])
        for statement in source.statements:
            if not path or statement.binds & {path[0], "__getattr__"}:
                self._names |= {(module, name) for name in statement.binds}
                self.statements[statement] = source
                yield from statement.uses

    def _is_own_package(self, module: str) -> bool:
        """One without an `__init__.py` has no source."""
        spec = _find_spec(module)
        return bool(spec and spec.submodule_search_locations and _is_own(spec, self._packages))

    def _load(self, module: str) -> None:
        """Importing it also runs its packages and all that it imports."""
        if not module or module in self._loaded:
            return
        if (source := self.source_of(module)) is not None:
            self._loaded[module] = source
            for imported in source.imported:
                self._load(imported)
        self._load(module.rpartition(".")[0])


def outline(node: Any) -> Any:
    """Without comments, docstrings and layout, and the same in every version of Python."""
    if isinstance(node, list):
        return [outline(each) for each in node if not _is_remark(each)]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = {name: x for name, x in ast.iter_fields(node) if x is not None and x != []}
    return type(node).__name__, {name: outline(x) for name, x in fields.items() if name != "kind"}


def _is_remark(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_store_into(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load)


def _global_names(table: symtable.SymbolTable) -> Iterator[str]:
    is_function = isinstance(table, symtable.Function)
    for symbol in table.get_symbols():
        if symbol.is_global() if is_function else symbol.is_referenced():
            yield symbol.get_name()
    for child in table.get_children():
        yield from _global_names(child)


def _chains(node: Any) -> Iterator[tuple[str, ...]]:
    """Each name in it, with the attributes that follow: `nn.Dense` is one."""
    attributes: tuple[str, ...] = ()
    while isinstance(node, ast.Attribute):
        node, attributes = node.value, (node.attr, *attributes)
    if isinstance(node, ast.Name):
        yield node.id, *attributes
    for child in ast.iter_child_nodes(node):
        yield from _chains(child)


# By path: the module's spec, which a reload replaces, and its file as it was first read.
_READ: dict[tuple[str, str], tuple[Any, Source]] = {}


def _read_source(module: str, packages: Collection[str]) -> Source | None:
    """An edit does not change a module that is loaded, so its file is read once."""
    spec = _find_spec(module)
    if not (spec and spec.origin and spec.origin.endswith(".py") and _is_own(spec, packages)):
        return None
    loaded = sys.modules.get(module)
    mark = loaded and (loaded.__spec__ or loaded)
    known = _READ.get((module, spec.origin))
    if known is None or mark is None or known[0] is not mark:
        try:
            known = mark, Source(module, spec.origin, Path(spec.origin).read_bytes())
        except (OSError, SyntaxError):  # then it cannot be imported either
            return None
        _READ[module, spec.origin] = known
    return known[1]


def _is_own(spec: importlib.machinery.ModuleSpec, packages: Collection[str]) -> bool:
    package = spec.name.partition(".")[0]
    place = spec.origin or next(iter(spec.submodule_search_locations or ()), "")
    return package not in _OURS and (package in packages or not place.startswith(_INSTALLED))


def _find_spec(module: str) -> importlib.machinery.ModuleSpec | None:
    """`importlib.util.find_spec` would import the packages above it."""
    if not all(map(str.isidentifier, module.split("."))):
        return None
    if (loaded := sys.modules.get(module)) is not None:
        origin = vars(loaded).get("__file__")
        spec = importlib.machinery.ModuleSpec(module, None, origin=origin)
        spec.submodule_search_locations = vars(loaded).get("__path__")
        return spec
    if "." not in module:
        return importlib.util.find_spec(module)
    above = _find_spec(module.rpartition(".")[0])
    folders = list((above and above.submodule_search_locations) or ())
    found = importlib.machinery.PathFinder.find_spec(module.rpartition(".")[2], folders)
    if found is not None:
        found.name = module
    return found
