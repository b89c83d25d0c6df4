"""Outside the games and the presets, no code tests a game's name."""

import ast

import pytest

from jaxmarl_envs import registry
from tests.processes import ROOT

PACKAGE = ROOT / "jaxmarl_port"
FAMILIES = {name.partition("/")[0] for name in (*registry._FACTORIES, *registry._FAMILIES)}
# They list games to time, figures to train, packages or titles. Only their comparisons count.
LISTS = ("bench/", "study/papers.py", "cli/doctor.py", "storage/folder.py", "user_code/reach.py")
LISTS += ("report/words.py",)
SEARCHES = ("startswith", "endswith", "get", "match", "fullmatch", "removeprefix")


def names_tested(source, may_list=False):
    """Those in a comparison, a `case` or a search, and in collections, which lookups go through."""
    tested = []
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Compare():
                tested += ast.walk(node)
            case ast.MatchValue(value=value):
                tested.append(value)
            case ast.Call(func=ast.Attribute(attr=method), args=[first, *_]) if method in SEARCHES:
                tested += ast.walk(first)
            case ast.Dict(keys=each) | ast.Tuple(elts=each) | ast.Set(elts=each) if not may_list:
                tested += each
            case ast.List(elts=each) if not may_list:
                tested += each
    texts = {str(node.value) for node in tested if isinstance(node, ast.Constant)}
    texts.discard("jaxmarl")  # alone, it is the package
    return sorted(text for text in texts if text.partition("/")[0] in FAMILIES)


@pytest.mark.parametrize(
    "source",
    [
        'env == "pong"',
        'family not in ("pong", "other")',
        'env.startswith("football/")',
        'ENGINES = {"atari": 1}',
        'match env:\n case "mpe/simple_spread": pass',
    ],
)
def test_the_scan_finds(source):
    assert len(names_tested(source)) == 1


def test_no_code_tests_a_games_name():
    files = {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*.py")}
    assert "tasks/task.py" in files
    found = {
        name: names_tested(path.read_text(), name.startswith(LISTS))
        for name, path in files.items()
        if path.name != "presets.py"
    }
    assert {name: texts for name, texts in found.items() if texts} == {}
