"""A user's file, as its top-level statements and the names that each needs. Nothing is imported."""

import ast
import copy
import importlib.machinery
import importlib.util
import re
import symtable
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any, NamedTuple

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_SEE_EVERYTHING = {"globals", "eval", "exec"}
_IMPORT_PATH = re.compile(r"(?:\w+/)?([\w.]+):(\w+)\S*")  # as `make` and `register` take it
_CODE_OPTIONS = ("env", "network", "extra_loss")
# The methods of containers and libraries that change them.
_ALTERING = {
    "append",
    "extend",
    "insert",
    "setdefault",
    "pop",
    "clear",
    "update",
    "seed",
    "register",
}


class Reference(NamedTuple):
    module: str
    path: tuple[str, ...] = ()  # of attributes. Empty for all that the module has


@dataclass(frozen=True, eq=False)
class Statement:
    node: ast.stmt
    binds: frozenset[str]
    uses: frozenset[Reference]
    alters: frozenset[Reference]  # as `TABLE["a"] = 1` does, also within its functions
    runs: frozenset[Reference]  # what it may call while the module is imported
    hands_over: frozenset[Reference]  # to a call whose result is not used, which may alter them

    @property
    def is_definition(self) -> bool:
        return isinstance(self.node, _DEFINITIONS)


class Source:
    def __init__(self, module: str, path: str, text: bytes) -> None:
        self.module, self.path, self.text = module, path, text
        self.package = module if Path(path).stem == "__init__" else module.rpartition(".")[0]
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

    def _add(self, node: ast.stmt, is_in_script: bool) -> None:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for name, module, reference in self._imports(node):
                self.aliases.append((name, reference))
                self.imported += [] if is_in_script else [module]
            return
        scoped = _AsGenerators().visit(copy.deepcopy(node))
        table = symtable.symtable(ast.unparse(scoped), self.path, "exec")
        binds = frozenset(x.get_name() for x in table.get_symbols() if x.is_local())
        names = set(_global_names(table))

        def references(*nodes: ast.AST) -> frozenset[Reference]:
            chains = (chain for each in nodes for chain in _chains(each))
            return frozenset(Reference(self.module, x) for x in chains if x[0] in names)

        uses, alters = references(node) | self._named_in(node, names), references(*_altered(node))
        heads = [*getattr(node, "decorator_list", ()), *getattr(node, "bases", ())]
        callees = [x.func for x in ast.walk(node) if isinstance(x, ast.Call)]
        runs = references(*heads if isinstance(node, _DEFINITIONS) else callees)
        is_call = isinstance(node, ast.Expr) and not ast.unparse(node).startswith("print(")
        hands_over = uses if is_call else references(*getattr(node, "decorator_list", ()))
        if is_in_script:  # which launches runs, or tries the code out
            runs = hands_over = frozenset()
        self.statements.append(Statement(node, binds, uses, alters, runs, hands_over))

    def _named_in(self, node: ast.stmt, names: Collection[str]) -> set[Reference]:
        """By imports within it, and by texts."""
        found = {Reference(self.module)} if _SEE_EVERYTHING.intersection(names) else set()
        # An option's default counts only in a run that has it, and then in its own role.
        fields = node.body if isinstance(node, ast.ClassDef) else []
        options = [x for x in fields if ast.unparse(x).partition(":")[0] in _CODE_OPTIONS]
        for part in set(ast.walk(node)).difference(*map(ast.walk, options)):
            match part:
                case ast.ImportFrom():
                    found |= {named for _, _, named in self._imports(part)}
                case ast.Import():
                    found |= {Reference(alias.name) for alias in part.names}
                case ast.Constant(str(text)) if path := _IMPORT_PATH.fullmatch(text):
                    found.add(Reference(path[1], (path[2],)))
                case ast.Call(function, [ast.Constant(str(module)), *_]):
                    if ast.unparse(function).endswith(("import_module", "__import__")):
                        found.add(Reference(self.package * module.startswith(".") + module))
        return found

    def _imports(self, node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str, Reference]]:
        """Each name that it binds, the module that it may load, and what the name then is."""
        for alias in node.names:
            if isinstance(node, ast.Import):
                bound = alias.name if alias.asname else alias.name.partition(".")[0]
                yield alias.asname or bound, alias.name, Reference(bound)
                continue
            above = self.package.rsplit(".", node.level - 1)[0] if node.level else ""
            module = ".".join(filter(None, (above, node.module)))
            path = () if alias.name == "*" else (alias.name,)
            yield alias.asname or alias.name, ".".join((module, *path)), Reference(module, path)


def outline(node: Any) -> Any:
    """Without comments, docstrings and layout, and the same in every version of Python."""
    if isinstance(node, list):
        return [outline(each) for each in node if not _is_remark(each)]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = {name: x for name, x in ast.iter_fields(node) if x is not None and x != []}
    return type(node).__name__, {name: outline(x) for name, x in fields.items() if name != "kind"}


# By module and path: the module's spec, which a reload replaces, and its file as it was first read.
_READ: dict[tuple[str, str], tuple[Any, Source]] = {}


def read_source(spec: ModuleSpec) -> Source | None:
    """An edit does not change a module that is loaded, so its file is read once."""
    if not (spec.origin and spec.origin.endswith(".py")):
        return None
    loaded = sys.modules.get(spec.name)
    mark = loaded and (loaded.__spec__ or loaded)
    known = _READ.get((spec.name, spec.origin))
    if known is None or mark is None or known[0] is not mark:
        try:
            known = mark, Source(spec.name, spec.origin, Path(spec.origin).read_bytes())
        except (OSError, SyntaxError):  # then it cannot be imported either
            return None
        _READ[spec.name, spec.origin] = known
    return known[1]


def find_spec(module: str) -> ModuleSpec | None:
    """`importlib.util.find_spec` would import the packages above it."""
    if not all(map(str.isidentifier, module.split("."))):
        return None
    if (loaded := sys.modules.get(module)) is not None:
        spec = ModuleSpec(module, None, origin=vars(loaded).get("__file__"))
        spec.submodule_search_locations = vars(loaded).get("__path__")
        return spec
    if "." not in module:
        return importlib.util.find_spec(module)
    above = find_spec(module.rpartition(".")[0])
    folders = list((above and above.submodule_search_locations) or ())
    found = importlib.machinery.PathFinder.find_spec(module.rpartition(".")[2], folders)
    if found is not None:
        found.name = module
    return found


class _AsGenerators(ast.NodeTransformer):
    """From Python 3.12, only that kind of comprehension has a scope of its own in `symtable`."""

    def visit(self, node: ast.AST) -> ast.AST:
        match self.generic_visit(node):
            case ast.ListComp(element, loops) | ast.SetComp(element, loops):
                return ast.GeneratorExp(element, loops)
            case ast.DictComp(key, value, loops):
                return ast.GeneratorExp(ast.Tuple([key, value], ast.Load()), loops)
        return node


def _is_remark(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _altered(node: ast.stmt) -> Iterator[ast.expr]:
    for part in ast.walk(node):
        match part:
            case ast.Global(names):
                yield from (ast.Name(name, ast.Load()) for name in names)
            case (
                ast.Attribute(target, _, ast.Store() | ast.Del())
                | ast.Subscript(target, _, ast.Store() | ast.Del())
                | ast.Call(ast.Name("setattr"), [target, *_])
            ):
                yield _container(part if isinstance(part, ast.Attribute) else target)
            case ast.Call(ast.Attribute(target, method)) if method in _ALTERING:
                yield _container(target)


def _container(node: ast.expr) -> ast.expr:
    """`a.b` of `a.b[i].c`."""
    inner = node
    while isinstance(inner, ast.Attribute | ast.Subscript):
        node = inner.value if isinstance(inner, ast.Subscript) else node
        inner = inner.value
    return node if isinstance(inner, ast.Name) else ast.Constant(None)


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
