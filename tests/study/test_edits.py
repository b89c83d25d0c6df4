"""A study's table depends only on its file and on the code that it names."""

import json
import os
import random
import shutil
from pathlib import Path

import pytest

from jaxmarl_port.cli import main
from tests.lab import METHOD, NUMBERS, TRUST, write_code
from tests.processes import contents

pytestmark = pytest.mark.usefixtures("lab")

N_SEQUENCES = int(os.environ.get("JAXMARL_PORT_STUDIES", 3))
TABLES = ("table.csv", "table.tex", "aggregate.json", "marl_eval.json")
VALUES = {
    "updates": [3, 6, 8, 11],
    "seeds": [1, 2, 3],
    "seed": [0, 7],
    "lr": [0.05, 0.2, [0.05, 0.1]],
    "schedule-updates": [6, 12],
    "init-from": ["warm", "warmer"],
    "final-episodes": [4, 8],
    "eval-every": [2, 4],
    "keep": [2, "best"],
}
START = {"seeds": 2, "final-episodes": 4}


def study(options, *flags, out="out"):
    lines = [f"{name} = {json.dumps(value)}" for name, value in options.items()]
    Path("study.toml").write_text("\n".join([*lines, "[methods.lab]", f'method = "{METHOD}"']))
    return main(["study", "study.toml", "--out", out, *TRUST, *flags])


def tables(out="out"):
    return [Path(out, "report", name).read_text() for name in TABLES]


def fresh(options):
    """None if the file itself is refused."""
    shutil.rmtree("fresh", ignore_errors=True)
    return tables("fresh") if study(options, out="fresh") == 0 else None


def warm(out, updates):
    shutil.rmtree(out, ignore_errors=True)
    assert main(["train", METHOD, "--seeds=3", f"--updates={updates}", "--out", out]) == 0


@pytest.fixture(autouse=True)
def without_figures(monkeypatch):
    """They take most of a tiny study's time, and hold no number of their own."""
    monkeypatch.setattr("matplotlib.figure.Figure.draw", lambda *_: None)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(N_SEQUENCES))
def test_an_edited_study_gives_a_fresh_ones_table_or_is_refused_unchanged(seed, record_property):
    chance, options, numbers = random.Random(seed), dict(START), dict(NUMBERS)
    write_code()
    warm("warm", 5)
    shutil.copytree("warm", "warmer")
    for name in chance.sample(sorted(VALUES), 3):
        options[name] = chance.choice(VALUES[name])
    study(options)
    for _ in range(3):
        for _ in range(chance.choice([1, 1, 2])):
            match chance.choice(["set", "set", "budget", "remove", "code", "code", "source"]):
                case "set":
                    name = chance.choice(sorted(VALUES))
                    options[name] = chance.choice(VALUES[name])
                case "budget":
                    options["updates"] = options.get("updates", 6) + chance.choice([1, 2, 4])
                case "remove" if options:
                    del options[chance.choice(sorted(options))]
                case "code":
                    numbers[chance.choice(sorted(numbers))] = chance.choice([1, 2, 3])
                case "source":
                    warm(options.get("init-from", "warm"), chance.choice([2, 9]))
        write_code(**numbers)
        before, wanted = contents(Path("out")), fresh(options)
        status = study(options)
        record_property("outcome", "bad file" if not wanted else "stale" if status else "same")
        if status:
            assert (status, contents(Path("out"))) == (2, before)
            if wanted is None or chance.random() < 0.3:
                continue
            assert study(options, "--retrain") == 0
        assert tables() == wanted
        kept = set(contents(Path("out")).values())
        summaries = {x for path, x in before.items() if path.name == "summary.json"}
        assert not status or summaries <= kept


def test_edits_are_refused_by_name_and_a_raised_budget_is_not(capsys):
    write_code()
    options = START | {"schedule-updates": 12}
    assert study(options) == 0
    first = contents(Path("out"))
    for edit, cause in [
        ({"helper": 2}, "the network lab_network:guess has changed"),
        ({"game": 2}, "the game lab_game:Target has changed"),
        ({"method": 2}, f"the method {METHOD} has changed"),
    ]:
        write_code(**edit)
        assert study(options | {"updates": 8}) == 2
        assert f"lab on lab_game:Target: {cause}" in capsys.readouterr().err
    write_code(comment=2, unused=2)
    for edited, cause in [(START, "--schedule-updates is 6 but was 12"), ({}, "--seeds is 1 but")]:
        assert study(edited) == 2
        assert cause in capsys.readouterr().err
    assert contents(Path("out")) == first

    assert study(START, "--retrain") == 0
    aside = {
        x.relative_to("out/set-aside/1"): y for x, y in contents(Path("out/set-aside")).items()
    }
    assert aside == {x.relative_to("out"): y for x, y in first.items() if "lab" in x.parts}
    assert study(START | {"updates": 11}) == 0
    assert tables() == fresh(START | {"updates": 11})
    assert main(["report", "out", "--out", "again"]) == 0
    assert list(json.loads(Path("again/aggregate.json").read_text())) == ["lab"]


@pytest.mark.slow
def test_a_raised_budget_gives_pqn_a_fresh_studys_table():
    """Its rate there falls to 0."""
    for steps, out in (("2e3", "out"), ("1e5", "out"), ("1e5", "fresh")):
        Path("pqn.toml").write_text(f'steps = {steps}\ngames = "matrix/two_step"\n[methods.pqn]')
        assert main(["study", "pqn.toml", "--out", out]) == 0
    curves = [Path(x, "pqn/matrix/two_step/metrics.csv").read_text() for x in ("out", "fresh")]
    assert (tables(), curves[0]) == (tables("fresh"), curves[1])
