"""Whether a game runs on the device or on the host is asked in one function."""

import ast
import re
from pathlib import Path

import pytest

import jaxmarl_port

ROOT = Path(jaxmarl_port.__file__).parent
# The types of one side only, and the members by which a learner or a game shows its side.
TELLING = re.compile(
    r"\b(Host|Device|Pool)[A-Z]|[.'](on_host|open_scorer|open_collector|rollout_shapes)\b"
)


def asks(node):
    match node:
        case ast.If(test=asked) | ast.IfExp(test=asked) | ast.MatchClass(cls=asked):
            return TELLING.search(ast.unparse(asked))
        case (
            ast.Compare() | ast.BoolOp() | ast.Call(ast.Name("isinstance" | "hasattr" | "getattr"))
        ):
            return TELLING.search(ast.unparse(node))
    return None


def functions_that_ask(source):
    functions = [x for x in ast.walk(ast.parse(source)) if isinstance(x, ast.FunctionDef)]
    return [function.name for function in functions if any(map(asks, ast.walk(function)))]


def test_one_function_asks_where_a_game_runs():
    found = [
        f"{path.relative_to(ROOT)}: {name}"
        for package in ("runner", "match", "storage", "core")
        for path in (ROOT / package).rglob("*.py")
        for name in functions_that_ask(path.read_text())
    ]
    assert found == ["runner/backend.py: backend_of"]


@pytest.mark.parametrize(
    "question",
    [
        "return isinstance(trainer, HostTrainer)",
        "return hasattr(learner, 'open_collector')",
        "return evaluation.open_scorer or other",
        "return backend is HostBackend",
        "return 0 if config.task.spec.on_host else 1",
    ],
)
def test_the_scan_sees_each_way_to_ask(question):
    assert functions_that_ask(f"def sly(): {question}") == ["sly"]
