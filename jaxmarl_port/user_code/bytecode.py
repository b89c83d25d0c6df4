"""What a function is and names, read from the running process and not from its file."""

import ast
import contextlib
import dis
import functools
import inspect
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from jaxmarl_port.user_code.sources import Reference, Source


def instructions(code: CodeType) -> str:
    """Without its docstring and its lines' numbers."""

    def argument(instruction: dis.Instruction) -> Any:
        if instruction.opcode not in dis.hasconst:
            return instruction.argval
        constant = code.co_consts[instruction.arg or 0]
        if isinstance(constant, frozenset):  # whose order differs between processes
            return sorted(map(repr, constant))
        return instructions(constant) if isinstance(constant, CodeType) else constant

    return repr([(each.opname, argument(each)) for each in dis.get_instructions(code)])


def is_from(code: CodeType, source: Source) -> bool:
    """False only if that file gave it, and has it no longer."""
    if code.co_filename != source.path or code in _compiled(source):
        return True
    namesakes = (each for each in _compiled(source) if each.co_name == code.co_name)
    return instructions(code) in map(instructions, namesakes)


def definition_of(code: CodeType, source: Source) -> ast.AST | None:
    """None if the file no longer has it, or its line has several."""
    found = [
        node
        for node in ast.walk(source.tree)
        if isinstance(node, ast.FunctionDef | ast.Lambda)
        and code.co_firstlineno == [*getattr(node, "decorator_list", ()), node][0].lineno
    ]
    is_there = code.co_filename == source.path and is_from(code, source)
    return found[0] if len(found) == 1 and is_there else None


def globals_of(code: CodeType) -> list[list[str]]:
    """Each with the attributes that follow it."""
    chains: list[list[str]] = []
    for each in _nested(code):
        is_open = False
        for instruction in dis.get_instructions(each):
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                chains.append([instruction.argval])
                is_open = True
            elif is_open and instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                chains[-1].append(instruction.argval)
            elif instruction.opname != "EXTENDED_ARG":
                is_open = False
    return chains


def imports_of(code: CodeType, package: str) -> Iterator[Reference]:
    """Each module that it imports, whether that is named from the top or from `package`."""
    modules: list[str] = []
    for instruction in (x for each in _nested(code) for x in dis.get_instructions(each)):
        if instruction.opname == "IMPORT_NAME":
            modules = [instruction.argval, f"{package}.{instruction.argval}".strip(".")]
            yield from map(Reference, modules)
        elif instruction.opname == "IMPORT_FROM":
            yield from (Reference(module, (instruction.argval,)) for module in modules)


def closure_of(function: FunctionType) -> dict[str, Any]:
    held = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # it is not yet assigned
            held[name] = cell.cell_contents
    return held


def functions_in(value: Any, module: str) -> list[FunctionType]:
    """Itself, or a class's methods, without their wrappers and those that were generated."""
    is_class = isinstance(value, type) and value.__module__ == module
    functions = []
    for member in vars(value).values() if is_class else [value]:
        while (inner := unwrapped(member)) is not None:
            member = inner
        if inspect.isfunction(member) and member.__code__.co_filename != "<string>":
            functions += [member] * (member.__globals__.get("__name__") == module)
    return functions


def unwrapped(value: Any) -> Any:
    """What a decorator, a property or Flax's wrapper of one holds, if it is such."""
    if isinstance(value, property | staticmethod | classmethod):
        return value.fget if isinstance(value, property) else value.__func__
    held = {} if isinstance(value, type) else getattr(value, "__dict__", {})
    return next((held[x] for x in ("__wrapped__", "wrapped", "func") if x in held), None)


@functools.lru_cache(maxsize=256)
def _compiled(source: Source) -> set[CodeType]:
    return set(_nested(compile(source.text, source.path, "exec", dont_inherit=True)))


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
