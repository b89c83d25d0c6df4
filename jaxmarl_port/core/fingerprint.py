"""A digest of all of a user's own code that an object can reach.

What a file defines counts by its source, which is the same in every Python. What has no such
source counts by its bytecode and its values, as does whatever is no longer as its file has it.
"""

import ast
import contextlib
import dataclasses
import dis
import functools
import hashlib
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

import jax
import numpy as np

from jaxmarl_port.core.sources import Reach, Reference, Source, Statement, outline

_LIBRARIES = {"flax", "gymnasium", "jax", "jaxlib", "numpy", "optax", *sys.stdlib_module_names}
_PLAIN = (type(None), bool, int, float, complex, str, bytes)
_WHOLE = "2:"  # how a fingerprint begins, to tell it from a narrow one


def fingerprint(*roots: Any) -> str:
    """The package of a root is the user's even if it is installed."""
    packages = {_module_of(root).partition(".")[0] for root in roots} - (_LIBRARIES - {"__main__"})
    walk = _Walk(packages)
    values = [walk.describe(root) for root in roots]
    walk.reach.follow_changes()
    return _WHOLE + digest(repr([values, *walk.describe_files()]).encode())


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def is_narrow(recorded: str) -> bool:
    return not recorded.startswith(_WHOLE)


def narrow_fingerprint(code: Any) -> str:
    """What the runs of earlier releases have: only its own functions' source, and its fields."""
    functions = [code]
    if not inspect.isfunction(code):
        cls = code if isinstance(code, type) else type(code)
        members = (inspect.unwrap(getattr(x, "fget", x)) for x in vars(cls).values())
        is_ours = cls.__module__.partition(".")[0] not in ("flax", "jax", "functools")
        functions = [x for x in members if is_ours and inspect.isfunction(x)]
        functions = [x for x in functions if x.__module__ == cls.__module__]
    parts = []
    for function in functions:
        with contextlib.suppress(OSError, SyntaxError):  # generated, or part of a longer line
            parts.append(ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function)))))
    if dataclasses.is_dataclass(code) and not hasattr(code, "method"):  # a config's are stored
        parts += [re.sub(r"<.*?>+", "", repr(getattr(code, x, None))) for x in _fields_of(code)]
    return digest("\n".join(parts).encode())


class _Walk:
    def __init__(self, packages: set[str]) -> None:
        self.reach = Reach(packages, {})
        self._open: list[Any] = []  # so that a cycle ends

    def describe(self, value: Any) -> Any:
        """As plain values. What it reaches in files is left in `reach`."""
        if isinstance(value, _PLAIN):
            return repr(value)
        if any(value is each for each in self._open):
            return "itself"
        self._open.append(value)
        try:
            return self._describe(value)
        finally:
            self._open.pop()

    def _describe(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return self._follow(value.__name__)
        if isinstance(value, type):
            return self._describe_class(value)
        if isinstance(value, functools.partial):
            return self.describe((value.func, value.args, value.keywords))
        if inspect.ismethod(value):
            return self.describe((value.__func__, value.__self__))
        if inspect.isfunction(value):
            return self._describe_function(value)
        if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
            value = jax.random.key_data(value)
        if isinstance(value, np.ndarray | np.generic | jax.Array) and value.dtype != object:
            return str(value.dtype), value.shape, digest(np.asarray(value).tobytes())
        if isinstance(value, Mapping):
            return [self.describe(pair) for pair in value.items()]
        if isinstance(value, list | tuple):
            return [self.describe(each) for each in value]
        if isinstance(value, set | frozenset):
            return sorted(repr(self.describe(each)) for each in value)
        if dataclasses.is_dataclass(value):
            fields = [getattr(value, name, None) for name in _fields_of(value)]
            return self.describe((type(value), fields))
        if self._is_own(type(value).__module__):
            return self.describe((type(value), getattr(value, "__dict__", None)))
        inner = _unwrapped(value)
        return _shown(value) if inner is None else self.describe(inner)

    def _describe_class(self, cls: type) -> Any:
        if not self._is_own(cls.__module__) or self._is_in_file(cls):
            return self._follow(cls.__module__, *cls.__qualname__.split("."))
        members = {
            name: value
            for name, value in vars(cls).items()
            if _functions_in(value, cls.__module__) or not _is_generated(name, value)
        }
        return self.describe((cls.__bases__, members))

    def _describe_function(self, function: FunctionType) -> Any:
        module = function.__globals__.get("__name__", "")
        if self._is_in_file(function):
            return self._follow(function.__module__, *function.__qualname__.split("."))
        held = _closure_of(function)
        if not self._is_own(module):  # a library's, which may wrap the user's or hold a gain
            plain = {name: x for name, x in held.items() if isinstance(x, _PLAIN)}
            return self.describe(_unwrapped(function) or (function.__qualname__, plain))
        names = dict.fromkeys(_globals_of(function.__code__))
        source, own = self.reach.source_of(module), function.__code__
        node = source and _definition_of(own, source)
        if source is not None:
            self.reach.follow(Reference(module, (name,)) for name in names)
        else:
            held = {**held, **{x: function.__globals__.get(x) for x in names}}
        defaults = function.__defaults__, function.__kwdefaults__
        return outline(node) if node else _bytecode(own), self.describe((defaults, held))

    def _follow(self, module: str, *path: str) -> str:
        """A script has another name when it is imported, so a module's is left out."""
        self.reach.follow([Reference(module, path)])
        return ".".join(path)

    def _is_own(self, module: str) -> bool:
        return module == "__main__" or self.reach.source_of(module) is not None

    def _is_in_file(self, definition: Any) -> bool:
        """Whether a top-level statement of a user's file gave it its name."""
        module = definition.__module__ or ""
        held = vars(sys.modules[module]) if module in sys.modules else {}
        is_named = held.get(definition.__qualname__) is definition
        return is_named and self.reach.source_of(module) is not None

    def describe_files(self) -> Iterator[Any]:
        """In any order of imports and definitions, as that is layout."""
        yield sorted(self.reach.aliases)
        by_file: dict[Source, list[Statement]] = {}
        for statement, source in self.reach.statements.items():
            by_file.setdefault(source, []).append(statement)
        yield sorted(repr(_describe_file(*pair)) for pair in by_file.items())


def _describe_file(source: Source, reached: list[Statement]) -> list[Any]:
    def place(statement: Statement) -> tuple[str, int]:
        return getattr(statement.node, "name", ""), statement.node.lineno

    live = vars(sys.modules[source.module]) if source.module in sys.modules else {}
    return [
        (outline(statement.node), list(_departures(statement, source, live)))
        for statement in sorted(reached, key=place)
    ]


def _departures(statement: Statement, source: Source, live: Mapping[str, Any]) -> Iterator[str]:
    """Where the process differs from the file, which was edited since or has been patched."""
    for name in sorted(statement.binds & live.keys()):
        for function in _functions_in(live[name], source.module):
            own = function.__code__
            if own.co_filename == source.path and _bytecode(own) not in _compiled(source):
                yield _bytecode(own)
        if name not in source.variables and _is_patched(statement.node, live[name]):
            yield _shown(live[name])


def _is_patched(node: ast.stmt, value: Any) -> bool:
    """Whether it sets a constant, which has another `value`. What starts empty is to be filled."""
    match node:
        case ast.Assign([ast.Name()], literal) | ast.AnnAssign(ast.Name(), _, literal) if literal:
            with contextlib.suppress(ValueError, TypeError):  # it is no literal
                written = ast.literal_eval(literal)
                is_constant = not isinstance(written, list | set) and written not in ({}, None)
                return is_constant and repr(written) != repr(value)
    return False


def _shown(value: Any) -> str:
    return re.sub(r" at 0x\w+", "", repr(value))


def _functions_in(value: Any, module: str) -> list[FunctionType]:
    """Itself, or a class's methods, without their wrappers and those that were generated."""
    is_class = isinstance(value, type) and value.__module__ == module
    functions = []
    for member in vars(value).values() if is_class else [value]:
        while inner := _unwrapped(member):
            member = inner
        if inspect.isfunction(member) and member.__code__.co_filename != "<string>":
            functions += [member] * (member.__globals__.get("__name__") == module)
    return functions


def _is_generated(name: str, member: Any) -> bool:
    """By Python, dataclasses or Flax, which put their own things in a user's class."""
    return name.startswith("__") or (name.startswith("_") and not isinstance(member, _PLAIN))


def _unwrapped(value: Any) -> Any:
    """What a decorator, a property or Flax's wrapper of one holds, if it is such."""
    if isinstance(value, property | staticmethod | classmethod):
        return value.fget if isinstance(value, property) else value.__func__
    held = {} if isinstance(value, type) else getattr(value, "__dict__", {})
    return next((held[x] for x in ("__wrapped__", "wrapped", "func") if x in held), None)


def _definition_of(code: CodeType, source: Source) -> ast.AST | None:
    """None if the file no longer has it, or its line has several."""
    found = [
        node
        for node in ast.walk(source.tree)
        if isinstance(node, ast.FunctionDef | ast.Lambda)
        and min(x.lineno for x in (node, *getattr(node, "decorator_list", ())))
        == code.co_firstlineno
    ]
    return found[0] if len(found) == 1 and _bytecode(code) in _compiled(source) else None


@functools.lru_cache(maxsize=256)
def _compiled(source: Source) -> set[str]:
    return set(
        map(_bytecode, _nested(compile(source.text, source.path, "exec", dont_inherit=True)))
    )


def _bytecode(code: CodeType) -> str:
    """Without its lines' numbers."""

    def plain(constant: Any) -> Any:
        if isinstance(constant, frozenset):  # whose order differs between processes
            return sorted(map(repr, constant))
        return _bytecode(constant) if isinstance(constant, CodeType) else constant

    return digest(repr((code.co_code, code.co_names, [*map(plain, code.co_consts)])).encode())


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _closure_of(function: FunctionType) -> dict[str, Any]:
    held = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # it is not yet assigned
            held[name] = cell.cell_contents
    return held


def _globals_of(code: CodeType) -> Iterator[str]:
    for each in _nested(code):
        for instruction in dis.get_instructions(each):
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                yield instruction.argval


def _fields_of(value: Any) -> list[str]:
    """Flax adds the two that are left out."""
    return [x.name for x in dataclasses.fields(value) if x.name not in ("parent", "name")]


def _module_of(value: Any) -> str:
    return getattr(value, "__module__", None) or ""
