"""A user's game, from the example in the docs to the mistakes made in naming it."""

import shutil
import sys

import jax
import jax.numpy as jnp
import pytest

from jaxmarl_envs import InputError, check_env, make
from jaxmarl_envs.registry import canonical_name
from tests.processes import ROOT


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    yield tmp_path
    for name in ("meet", "mine", "mine.tag"):
        sys.modules.pop(name, None)


def test_the_example_in_the_docs_runs(folder):
    shutil.copy(ROOT / "examples" / "meet.py", folder)
    env, key = make("meet:Meet", size=6), jax.random.key(0)
    check_env(env)
    state = env.reset(key)[0]._replace(places=jnp.array([0, 2]))
    _, step = env.step(state, jnp.array([2, 0]), key)
    assert env.size == 6
    assert step.terminated
    assert step.reward.tolist() == [-1, -1]


def test_a_package_saved_by_a_windows_editor_is_found(folder):
    (folder / "mine").mkdir()
    (folder / "mine/tag.py").write_bytes(b"\xef\xbb\xbfdef Make(size):\r\n    return size\r\n")
    assert make("mine.tag:Make", size=3) == 3


def test_looking_a_name_up_runs_nothing(folder):
    (folder / "mine.py").write_text("raise SystemExit")
    assert canonical_name("mine:Make") == "mine:Make"


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("yours:make", "", "no module yours in"),
        ("mine.tag:make", "", "no module mine.tag in"),
        ("mine.py:make", "", "write games.tag:make"),
        ("games/mine:make", "", "write games.tag:make"),
        ("mine:", "", "not of the form"),
        ("mine:mak", "def make(): ...", "has no mak. Did you mean make?"),
        ("mine:make", "make = 3", "must be a function or a class"),
        ("mine:make", "def make(size): ...", "missing a required argument: 'size'"),
        ("mine:make", "\nimport absent_library", r"'absent_library' \(.*mine.py, line 2\)"),
        ("mine:make", "def make(:", r"SyntaxError.*mine.py, line 1"),
        ("mine:make", "def make():\n    1 / 0", r"ZeroDivisionError.*mine.py, line 2"),
    ],
)
def test_mistakes_are_explained(folder, name, source, message):
    (folder / "mine.py").write_text(source)
    with pytest.raises(InputError, match=message):
        make(name)
