"""Which edits make a user's code another, and which do not."""

import functools
import importlib
import sys

import flax.linen as nn
import pytest

from jaxmarl_port.user_code.fingerprint import fingerprint
from tests.processes import run

FILES = {
    "mine.py": '''"""My network."""
import argparse
import flax.linen as nn
import jax
import jaxmarl_port

import patches
from kit import Base, layers
from kit.stars import *

SCALE = 2
TABLE = {"gain": 3}
TABLE["bias"] = 4
KINDS = {}
flags = argparse.Namespace(gain=18)
WIDTHS = [2**i for i in range(3)]
calls = 0


def kind(function):
    KINDS[function.__name__] = function
    return function


@kind
def squash(x):
    return x / 5


@jax.jit
def helper(x, config=None):
    global calls
    calls += 1
    from lately import shift
    return SCALE * TABLE["gain"] * shift(x, config)


def unused():
    return 6


class Net(Base):
    width: int = 7

    @nn.compact
    def __call__(self, obs):
        """Features."""
        jaxmarl_envs.make("named:Game")
        return KINDS["squash"](helper(layers.wide(obs))) + starred * flags.gain * WIDTHS[0]


config = jaxmarl_port.MappoConfig(network=Net, steps=800)
if False:
    jaxmarl_port.train(config)
if __name__ == "__main__":
    print(Net(width=9))
    runs = {}
    for i in range(19):
        runs[i] = Net()
''',
    "kit/__init__.py": "from .base import Base\n",
    "kit/base.py": "import flax.linen as nn\nclass Base(nn.Module):\n    depth: int = 10\n",
    "kit/layers.py": "FLOOR = 11\ndef wide(x): return x + FLOOR\ndef narrow(x): return 12\n",
    "kit/stars.py": "starred = 13\nother = 14\n",
    "lately.py": "def shift(x, config):\n    return x + 15\n",
    "named.py": "class Game:\n    size = 16\n",
    "patches.py": "from kit import layers\nlayers.FLOOR = 17\n",
}
MODULES = ("mine", "kit", "lately", "named", "patches")


@pytest.fixture
def written(tmp_path, monkeypatch):
    """Writes the files with one edit, and imports them afresh."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in [name for name in sys.modules if name.partition(".")[0] in MODULES]:
            del sys.modules[name]

    def write(old="", new="", imports=True):
        assert not old or sum(text.count(old) for text in FILES.values()) == 1
        for name, text in FILES.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text.replace(old, new))
        if imports:
            forget()
            importlib.invalidate_caches()
        return importlib.import_module("mine")

    yield write
    forget()


@pytest.mark.parametrize(
    "old", ["E = 2", ": 3", "= 4", "/ 5", "= 7", "= 10", "= 11", "= 13", "+ 15", "= 16", "= 17"]
)
def test_whatever_it_reaches_counts(written, old):
    assert fingerprint(written().Net) != fingerprint(written(old, f"{old}0").Net)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SCALE = 2", "\n\n# why\nSCALE = (\n  2\n)  # twice"),
        ('"""Features."""', '"""Other words."""'),
        ('"""My network."""', "import os"),
        ("import jax\nimport jaxmarl_port", "import jaxmarl_port\nimport jax"),
        ('KINDS["squash"]', "KINDS['squash']"),
        ("return 6", "return 60"),
        ("return 12", "return 120"),
        ("other = 14", "other = 140"),
        ("steps=800", "steps=8000"),
        ("width=9", "width=90"),
        ("range(19)", "range(190)"),
        ("calls = 0\n", "calls = 0\nclass Another(Base):\n    pass\n"),
    ],
)
def test_comments_layout_and_other_code_do_not(written, old, new):
    assert fingerprint(written().Net) == fingerprint(written(old, new).Net)


def test_using_the_code_does_not_change_it(written):
    mine = written()
    before = fingerprint(mine.Net)
    mine.helper(1.0)
    assert (mine.calls, fingerprint(mine.Net)) == (1, before)


def test_it_is_of_the_code_that_runs_and_not_of_the_file_as_it_is_later(written):
    edited = fingerprint(written("/ 5", "/ 50").Net)
    mine = written()
    written("/ 5", "/ 50", imports=False)
    assert fingerprint(mine.Net) != edited

    mine = written()
    before = fingerprint(mine.Net)
    written("/ 5", "/ 50", imports=False)
    assert fingerprint(mine.Net) == before
    mine.SCALE = 20
    assert fingerprint(mine.Net) != before


def test_objects_count_with_their_values():
    def scaled(gain):
        return lambda x: gain * x

    def local(gain):
        class Net(nn.Module):
            @nn.compact
            def __call__(self, x):
                return gain * x

        return Net

    makers = [scaled, local, nn.Dense, lambda n: functools.partial(scaled, n)]
    makers += [lambda n: nn.Sequential([nn.Dense(2, kernel_init=nn.initializers.orthogonal(n))])]
    assert len({fingerprint(make(n)) for make in makers for n in (1, 2, 1)}) == 2 * len(makers)


def test_what_a_script_sets_counts(written):
    mine = written()
    seen = {fingerprint(mine.Net)}
    for holder, name, value in [
        (mine.Base, "depth", 100),
        (mine.layers, "wide", lambda x: x),
        (mine.flags, "gain", 180),
    ]:
        setattr(holder, name, value)
        seen.add(fingerprint(mine.Net))
    assert len(seen) == 4


def test_a_class_that_flax_has_lifted_counts_with_the_users(written):
    first = fingerprint(nn.remat(written().Net))
    assert first != fingerprint(nn.remat(written("/ 5", "/ 50").Net))


def test_a_graph_of_objects_is_walked_once():
    class Cell:
        pass

    cells = [Cell() for _ in range(40)]
    for cell in cells:
        cell.neighbours = list(cells)
    first = fingerprint(cells)
    cells[-1].wall = True
    assert fingerprint(cells) != first


def test_a_notebooks_helpers_count(monkeypatch):
    cell = "class Net(nn.Module):\n    def __call__(self, x):\n        return helper(x)\n"
    monkeypatch.setitem(sys.modules, "__main__", notebook := type(sys)("__main__"))

    def after(text):
        exec(compile(text, "cell", "exec"), vars(notebook))
        return fingerprint(notebook.Net)

    first = after(f"import flax.linen as nn\nGAIN = 1\n{cell}def helper(x): return GAIN * x")
    assert after(f"\n\n# again\n{cell}") == first
    assert len({first, after("GAIN = 2"), after("def helper(x): return GAIN + x")}) == 3


@pytest.mark.slow
def test_a_script_is_the_same_code_as_its_module(written, tmp_path):
    show = "from jaxmarl_port.user_code.fingerprint import fingerprint; print(fingerprint(Net))"
    mine = written("print(Net(width=9))", show)
    assert run(sys.executable, "mine.py", cwd=tmp_path).stdout.strip() == fingerprint(mine.Net)
