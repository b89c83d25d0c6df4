"""A digest of all of a user's own code that an object can reach.

What a file defines counts by its source, which is the same in every Python. What has no such
source counts by its bytecode and its values, as does whatever is no longer as its file has it.
"""

import ast
import contextlib
import dataclasses
import functools
import hashlib
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any

import jax
import numpy as np

from jaxmarl_port.user_code.bytecode import (
    closure_of,
    definition_of,
    functions_in,
    globals_of,
    imports_of,
    instructions,
    is_from,
    unwrapped,
)
from jaxmarl_port.user_code.reach import OwnFiles, Reach
from jaxmarl_port.user_code.sources import Reference, Source, Statement, outline

_PLAIN = (type(None), bool, int, float, complex, str, bytes)
_ARRAYS = (np.ndarray, np.generic, jax.Array)
_ADDED_BY_FLAX = ("parent", "name")  # to a module's fields
_WHOLE = "2:"  # how a fingerprint begins, to tell it from a narrow one


def fingerprint(*roots: Any) -> str:
    """The package of a root is the user's even if it is installed."""
    modules = {getattr(root, "__module__", None) or "" for root in roots}
    walk = _Walk(OwnFiles({module.partition(".")[0] for module in modules}))
    values = walk.describe(roots)
    return _WHOLE + digest(repr([values, walk.describe_files(modules)]).encode())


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
        fields = (x.name for x in dataclasses.fields(code) if x.name not in _ADDED_BY_FLAX)
        parts += [re.sub(r"<.*?>+", "", repr(getattr(code, x, None))) for x in fields]
    return digest("\n".join(parts).encode())


class _Walk:
    def __init__(self, files: OwnFiles) -> None:
        self._files, self._reach = files, Reach(files)
        self._met: dict[int, tuple[int, Any]] = {}  # by id, with the object so that it stays

    def describe(self, value: Any) -> Any:
        """As plain values. What it reaches in files is left for `describe_files`."""
        if isinstance(value, _PLAIN):
            return repr(value)
        if type(value) in (tuple, frozenset):  # of which Python may share equal ones
            return self._describe(value)
        if id(value) in self._met:
            return self._met[id(value)][0]
        self._met[id(value)] = len(self._met), value
        return self._describe(value)

    def _describe(self, value: Any) -> Any:
        kind = type(value)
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
        if isinstance(value, _ARRAYS) and value.dtype != object:
            return str(value.dtype), value.shape, digest(np.asarray(value).tobytes())
        if isinstance(value, set | frozenset):
            return [self.describe(each) for each in sorted(value, key=_shown)]
        if isinstance(value, Mapping | list | tuple):
            parts = value.items() if isinstance(value, Mapping) else value
            return self.describe(kind), [self.describe(each) for each in parts]
        if dataclasses.is_dataclass(value):
            skipped = _ADDED_BY_FLAX if hasattr(value, "scope") else ()
            fields = (x.name for x in dataclasses.fields(value) if x.name not in skipped)
            return self.describe((kind, *(getattr(value, name, None) for name in fields)))
        if self._is_own(kind.__module__):
            return self.describe((kind, object.__getstate__(value)))
        inner = unwrapped(value)
        return _shown(value) if inner is None else self.describe(inner)

    def _describe_class(self, cls: type) -> Any:
        if self._is_in_file(cls):
            return self._follow(cls.__module__, cls.__qualname__)
        if not self._is_own(cls.__module__):  # a library's, which `nn.remat` may derive from theirs
            own = [base for base in cls.__mro__ if self._is_own(base.__module__)]
            return cls.__qualname__, self.describe(tuple(own))
        members = {
            name: value
            for name, value in vars(cls).items()
            if functions_in(value, cls.__module__) or not name.startswith(("__", "_abc_"))
        }
        fields = getattr(cls, "__dataclass_fields__", {}).values()
        return self.describe((cls.__bases__, members, [x.default_factory for x in fields]))

    def _describe_function(self, function: FunctionType) -> Any:
        module, code = function.__globals__.get("__name__", ""), function.__code__
        if self._is_in_file(function):
            return self._follow(function.__module__, function.__qualname__)
        held = closure_of(function)
        if not self._is_own(module):  # a library's, which may wrap the user's or hold a gain
            kinds = (*_PLAIN, *_ARRAYS, tuple, type, FunctionType)
            kept = {name: x for name, x in held.items() if isinstance(x, kinds)}
            return self.describe(unwrapped(function) or (function.__qualname__, kept))
        source = self._files.source_of(module)
        self._reach.follow(imports_of(code, source.package if source else ""))
        for name, *attributes in globals_of(code):
            value = function.__globals__.get(name)
            if source is not None:
                self._follow(module, name, *attributes)
            elif isinstance(value, ModuleType):
                held[name] = value.__name__
                self._follow(value.__name__, *attributes)
            else:
                held[name] = value
        node = source and definition_of(code, source)
        defaults = function.__defaults__, function.__kwdefaults__
        return outline(node) if node else instructions(code), self.describe((defaults, held))

    def _follow(self, module: str, *path: str) -> str:
        """A script has another name when it is imported, so a module's is left out."""
        self._reach.follow([Reference(module, path)])
        return ".".join(path)

    def _is_own(self, module: str) -> bool:
        return module == "__main__" or self._files.source_of(module) is not None

    def _is_in_file(self, definition: Any) -> bool:
        """Whether a top-level statement of a user's file gave it its name."""
        module = definition.__module__ or ""
        is_named = _names_in(module).get(definition.__qualname__) is definition
        return is_named and self._files.source_of(module) is not None

    def describe_files(self, roots: set[str]) -> Any:
        """In any order of imports and definitions, as that is layout."""

        def place(pair: tuple[Statement, Source]) -> tuple[str, int]:
            return getattr(pair[0].node, "name", ""), pair[0].node.lineno

        self._reach.follow_alterations()
        patches = sorted(map(repr, self._patches(roots)))
        by_file: dict[Source, list[Any]] = {}
        for statement, source in sorted(self._reach.statements.items(), key=place):
            by_file.setdefault(source, []).append(outline(statement.node))
        return sorted(self._reach.aliases), sorted(map(repr, by_file.values())), patches

    def _patches(self, roots: set[str]) -> Iterator[Any]:
        """Where the process is not as the files say: after an edit, or by a script's doing."""

        def described(value: Any) -> Any:
            self._met = {}  # so that the order does not matter
            return self.describe(value)

        variables = self._reach.variables
        for statement, source in list(self._reach.statements.items()):
            live = _names_in(source.module)
            for name in statement.binds & live.keys():
                if (source.module, name) not in variables:
                    yield from ((name, described(x)) for x in _unlike(statement.node, live[name]))
                for function in functions_in(live[name], source.module):
                    if not is_from(function.__code__, source):
                        yield name, instructions(function.__code__)
        # A number that is read from an object, as from parsed flags. A module that is imported
        # late has its values only sometimes.
        loaded = self._files.run_by_importing(roots)
        for module, path in list(self._reach.references):
            holder = _names_in(module).get(path[0]) if module in loaded and path[1:] else None
            is_object = holder is not None and not isinstance(holder, type | ModuleType)
            if is_object and (module, path[0]) not in variables:
                value = inspect.getattr_static(holder, path[1], None)
                yield from [(path[:2], value)] * isinstance(value, int | float)


def _unlike(node: ast.stmt, value: Any) -> Iterator[Any]:
    """`value`, or its attributes, if a literal or a plain `def` in `node` gave something else."""
    match node:
        case ast.Assign([ast.Name()], literal) | ast.AnnAssign(ast.Name(), _, literal) if literal:
            with contextlib.suppress(ValueError, TypeError):  # it is no literal
                written = ast.literal_eval(literal)
                if written in ([], {}):  # a cache, unless it has been given code
                    members = value.values() if isinstance(value, dict) else value
                    yield from [value] * any(map(callable, members))
                elif written is not None and written != value:
                    yield value
        case ast.FunctionDef(name=name, decorator_list=[]) if inspect.isfunction(value):
            yield from [value] * (value.__name__ != name)
        case ast.ClassDef(body=body) if isinstance(value, type):
            for field in (x for x in body if isinstance(x, ast.Assign | ast.AnnAssign)):
                name = ast.unparse(field).partition("=")[0].partition(":")[0].strip()
                if name in vars(value) and isinstance(vars(value)[name], _PLAIN):
                    yield from ((name, x) for x in _unlike(field, vars(value)[name]))


def _names_in(module: str) -> Mapping[str, Any]:
    return vars(sys.modules[module]) if module in sys.modules else {}


def _shown(value: Any) -> str:
    return re.sub(r" at 0x\w+", "", repr(value))
