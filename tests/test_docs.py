"""The manual's examples. A page's run in order, in one folder, with tiny budgets."""

import contextlib
import io
import json
import os
import pkgutil
import re
import shlex
import sys
from pathlib import Path

import jax
import pytest

from jaxmarl_port import Split, cli
from jaxmarl_port.cli import train as cli_train
from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.learners import METHODS
from jaxmarl_port.runner.compile_ahead import TARGETS
from tests.processes import ROOT, run

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
SCRIPTS = {
    "experiments/dial_switch.py": ["train", "dial"],
    "experiments/reproduce.py": ["reproduce"],
}
TINY = {"dial": "--updates 2", "dmc": "--frames 123e3"}
# These take minutes at any size, or need files that are not ours to ship.
ONLY_PARSED = re.compile(r"^(reproduce|import)|football.*--preset paper")
# Every other page must have an example that runs.
WITHOUT_EXAMPLES = {"api", "architecture", "CHANGELOG", "contributing", "limits"}


def pages(is_chosen):
    chosen = list(filter(is_chosen, PAGES))
    assert chosen
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(block):
    """The arguments of each `jaxmarl-port` in a block of shell, or of a script that calls it."""
    for line in re.split(r"\n|&&", block.replace("\\\n", " ")):
        if re.match(r"\s*(jaxmarl-port|\S*python) ", line):
            program, *words = shlex.split(line, comments=True)
            if program == "jaxmarl-port":
                yield words
            elif words[0] in SCRIPTS:
                yield SCRIPTS[words[0]] + words[1:]


def commands_on(page):
    return list(commands("\n".join(blocks(page, "sh"))))


def has_examples(page):
    return commands_on(page) or blocks(page, "python")


def quoted(page):
    """What the page has in backticks, outside its blocks."""
    return re.findall(r"`([^`]+)`", re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL))


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())


def save_files(page, folder):
    """Writes the blocks that the page asks to save, and returns them."""
    saved = re.findall(
        r"Save this as\s+`(.*?)`:\s+```(?:python|toml)\n(.*?)```", page.read_text(), re.DOTALL
    )
    for name, code in saved:
        (folder / name).write_text(code)
    return [code for _, code in saved]


@pages(links)
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pages(commands_on)
def test_commands_have_only_flags_that_exist(page, monkeypatch, tmp_path):
    save_files(page, tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    class ParsedError(Exception):
        pass

    def read_and_stop(parser, arguments, read=Parser.read):
        read(parser, arguments)
        raise ParsedError

    monkeypatch.setattr(Parser, "read", read_and_stop)
    for arguments in commands_on(page):
        with pytest.raises(ParsedError):
            cli.main(arguments)


def test_a_page_has_examples_unless_it_is_known_to_have_none():
    assert {page.stem for page in PAGES if not has_examples(page)} <= WITHOUT_EXAMPLES


def test_the_files_and_folders_that_describe_the_source_exist():
    tops = ("jaxmarl_port", "envs", "tests", "experiments", "scripts", ".ci")
    paths = [p for top in tops for p in (ROOT / top, *(ROOT / top).rglob("*"))]
    endings = "\n".join(f"/{p.relative_to(ROOT)}{'/' * p.is_dir()}" for p in paths) + "\n"
    for page in ("architecture.md", "contributing.md"):
        named = [q for q in quoted(ROOT / "docs" / page) if re.fullmatch(r"[\w./]+(/|\.py)", q)]
        assert named
        assert [name for name in named if f"/{name}\n" not in endings] == []


def test_the_flags_that_the_limits_name_exist(capsys):
    for arguments in [["eval"], ["match"], ["plot"], ["study"], *(["train", m] for m in METHODS)]:
        with contextlib.suppress(SystemExit):
            cli.main([*arguments, "--help"])
    known = set(re.findall(r"--[\w-]+", capsys.readouterr().out))
    named = [q.split()[0] for q in quoted(ROOT / "docs" / "limits.md") if q.startswith("--")]
    assert named
    assert set(named) <= known


def test_each_name_in_the_tables_of_public_names_can_be_imported():
    sections = re.findall(r"^## `(.*)`\n\n((?:\|.*\n)+)", (ROOT / "docs/api.md").read_text(), re.M)
    assert sections
    for package, table in sections:
        for row in table.splitlines()[2:]:
            _, purpose, names, _ = row.split("|")
            inner = re.match(r" In `(.*?)`", purpose)
            module = pkgutil.resolve_name(inner[1] if inner else package)
            assert [n for n in re.findall(r"`(\w+)`", names) if not hasattr(module, n)] == []


def test_the_public_names_are_listed_and_guarded():
    listed = (ROOT / "docs" / "api.md").read_text()
    for module, guarded in json.loads((ROOT / "tests/released/names.json").read_text())[
        "names"
    ].items():
        names = pkgutil.resolve_name(module).__all__
        assert set(names) <= set(guarded.split())
        assert [name for name in names if f"`{name}`" not in listed] == []


def test_a_commands_module_does_not_hide_the_function_of_its_name():
    program = """
from jaxmarl_port.cli import evaluate, plot, train
from jaxmarl_port import evaluate, export_douzero, import_douzero, plot, train
assert all(map(callable, [evaluate, export_douzero, import_douzero, plot, train]))
"""
    result = run(sys.executable, "-c", program)
    assert result.returncode == 0, result.stderr


@pytest.mark.slow
@pytest.mark.optimised
def test_the_manuals_game_of_communication_is_learnt(tmp_path, monkeypatch, capsys):
    page = ROOT / "docs" / "own-game.md"
    save_files(page, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for arguments in commands(blocks(page, "sh")[-1]):
        assert cli.main(arguments) == 0
    assert "prize" in capsys.readouterr().out
    summary = json.loads((tmp_path / "runs" / "doors" / "summary.json").read_text())
    assert summary["final"]["eval_return"][0] > 0.9  # one bit gives 0.5


@pytest.mark.slow
@pytest.mark.optimised
def test_a_learner_of_ones_own_gets_seeds_devices_resume_and_plots(tmp_path):
    page = ROOT / "docs" / "own-learner.md"
    save_files(page, tmp_path)
    results = [in_shell(line, tmp_path) for line in blocks(page, "sh")[0].splitlines()]
    assert "4 CPU devices" in results[0].stderr
    assert "from update 300" in results[1].stderr
    summary = json.loads((tmp_path / "runs/reinforce/summary.json").read_text())
    assert (summary["seeds"], summary["updates"]) == ([0, 1], 400)
    assert min(summary["final"]["eval_return"]) > -22  # random play gets -26.4
    assert (tmp_path / "reinforce.png").stat().st_size
    loaded = in_shell(shlex.join(["python", "-c", blocks(page, "python")[1]]), tmp_path)
    assert re.fullmatch(r"[0-4]\n", loaded.stdout)


def test_the_examples_of_change_are_short_and_use_public_names(tmp_path):
    public = json.loads((ROOT / "tests/released/names.json").read_text())["names"]
    for page in ("changing-mappo.md", "own-method.md"):
        save_files(ROOT / "docs" / page, tmp_path)
    for name, lines in {"predict": 20, "residual": 30, "dual_clip": 30, "q_lambda": 100}.items():
        code = (tmp_path / f"{name}.py").read_text()
        assert code.count("\n") < lines
        for module, names in re.findall(r"from (jaxmarl\S*) import (.*)", code):
            for imported in names.split(", "):
                assert imported in public[module].split() or f"{module}.{imported}" in public


@pytest.mark.learning
def test_a_method_of_ones_own_learns_on_the_device_and_the_host(tmp_path):
    page = ROOT / "docs" / "own-method.md"
    save_files(page, tmp_path)
    in_shell("set -e\n" + blocks(page, "sh")[0], tmp_path)
    for place, least in (("device", -23), ("host", 50)):  # random play gets -26.4 and 22
        summary = json.loads((tmp_path / "runs" / place / "summary.json").read_text())
        assert summary["final"]["eval_return"][0] > least
        assert (tmp_path / f"{place}.gif").stat().st_size


@pytest.mark.slow
def test_the_host_pages_example_plays():
    (example,) = blocks(ROOT / "docs" / "host.md", "python")
    result = run(sys.executable, "-c", example)
    assert re.fullmatch(r"episodes ended: (1[6-9]|2\d)\n", result.stdout), result.stderr


@pytest.mark.slow
def test_each_of_pongs_examples_runs_alone(tmp_path):
    examples = blocks(ROOT / "docs" / "pong.md", "python")
    assert len(examples) == 2
    for example in examples:
        in_shell(shlex.join(["python", "-c", example]), tmp_path)


def only_set_up(config):
    """All that `train` does before it compiles."""
    config.require_ready()
    jax.eval_shape(config.make_learner(Split()).init, jax.random.key(0))
    return 0


@pytest.mark.slow
@pages(lambda page: has_examples(page) and page.stem != "own-learner")
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    """A run is trained if a later example reads it, or if it has the page's own code."""
    saved = save_files(page, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    examples = "\n".join(blocks(page, "sh") + blocks(page, "python"))
    to_run = [words for words in commands_on(page) if not ONLY_PARSED.search(" ".join(words))]
    for arguments in to_run:
        line = " ".join(arguments)
        with monkeypatch.context() as patch:
            if arguments[0] == "train":
                out = re.search(r"--out (runs/[^/\s]+)", line)
                budget = TINY.get(arguments[1], "--steps 1")
                if out and f"protocol {out[1]}" in examples:
                    budget = "--updates 100"  # an untrained team may tell before anyone has spoken
                arguments += f"{budget} --seeds 1 --n-devices 1".split()
                arguments += ["--eval-episodes", "1", "--final-episodes", "1"]
                is_needed = ":" in line or (out and examples.count(out[1]) > 1)
                if "--coordinator" in line or not is_needed:  # its machines are not here
                    patch.setattr(cli_train, "train_and_print", only_set_up)
                if "--compile-for" in line:  # runner/test_compile_ahead.py has the plugin
                    at = arguments.index("--compile-for")
                    assert arguments[at + 1] in TARGETS
                    del arguments[at : at + 2]
                    patch.setattr(cli_train, "train_and_print", only_set_up)
            few = ["--episodes", "2"]
            shorter = {"study": ["--dry-run"], "bench": ["--list"], "match": few, "eval": few}
            arguments += shorter.get(arguments[0], [])
            assert cli.main(arguments) == 0, line
    program = "\n".join(code for code in blocks(page, "python") if code not in saved)
    assert to_run or program
    if "jaxmarl/" in program:
        pytest.importorskip("jaxmarl")
    if "import optuna" in program:
        pytest.importorskip("optuna")
    (tmp_path / "examples.py").write_text(program.replace("DialConfig(", "DialConfig(updates=2, "))
    if program:
        in_shell("python examples.py", tmp_path)


def in_shell(line, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    result = run("sh", "-c", line, cwd=folder, env=os.environ | {"PATH": path}, input="")
    assert result.returncode == 0, f"{line}\n{result.stderr}"
    return result
