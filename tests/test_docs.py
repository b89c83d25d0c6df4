"""The manual and `examples/`. A page's commands run in order, in one folder, with tiny budgets."""

import contextlib
import io
import json
import pkgutil
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import jax
import pytest

import jaxmarl_port
from jaxmarl_port import Split, cli
from jaxmarl_port.cli import train as cli_train
from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.core.methods import METHODS
from tests.processes import ROOT, run

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = ROOT / "examples"
FLAG = r"(?<![\w-])--[a-z][\w-]*"
TINY = {"dial": "--updates 2", "dmc": "--frames 123e3"}
SHORTER = {
    "study": "--dry-run",
    "bench": "--list",
    "match": "--episodes 2",
    "eval": "--episodes 2",
    "resume": "--steps 2e3",
}
# These take minutes at any size, or need a CUDA plugin or another machine.
ONLY_PARSED = re.compile(r"^reproduce|--compile-for|--coordinator|coord_ring|runs/fcp")
# What each example that is a program prints.
PROGRAMS = {
    "doudizhu_games.py": r"\['', '55', 'BR'\]",
    "from_python.py": r"^2 \d",
    "host_pool.py": r"episodes ended: (1[6-9]|2\d)\n",
    "optuna_search.py": r"\{'lr': ",
    "pong_opponents.py": r"ALPHA_PONG -\d",
    "random_play.py": r"'agent_3'",
}


def pages(is_chosen):
    chosen = list(filter(is_chosen, PAGES))
    assert chosen
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def quoted(page):
    """What the page has in backticks, outside its blocks."""
    return re.findall(r"`([^`]+)`", prose(page))


def links(page):
    return re.findall(r"""(?:\]\(|src=")(?!https?:)([^)"#]*)#?([^)"]*)""", prose(page))


def listings(page):
    return blocks(page, "(?:python|toml)")


def shell_lines(page):
    lines = re.split(r"\n|&&", "".join(blocks(page, "sh")).replace("\\\n", " "))
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def commands(page):
    """The arguments of each `jaxmarl-port` in the page's blocks, and of the main job."""
    found = []
    for program, *words in shell_lines(page):
        if program == "jaxmarl-port":
            found.append(words)
        elif words[:1] == ["experiments/dial_switch.py"]:
            found.append(["train", "dial", *words[1:]])
    return found


def help_of(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as said, contextlib.suppress(SystemExit):
        cli.main([*arguments, "--help"])
    return said.getvalue()


@pytest.fixture(scope="module")
def subcommands():
    return re.findall(r"^  (\w+)", help_of(), re.MULTILINE)


@pytest.fixture(scope="module")
def flags(subcommands):
    """Those that a command declares, where a line of its help begins, and the scripts' own."""
    helps = [*map(help_of, subcommands), *(help_of("train", method) for method in METHODS)]
    declared = re.findall(r"^  (-.*?)(?:  |$)", "\n".join(helps), re.MULTILINE)
    script = (ROOT / "scripts" / "build_gfootball.sh").read_text()
    return set(re.findall(FLAG, " ".join(declared + re.findall(rf"({FLAG})\)", script))))


@pytest.fixture
def examples(lab):
    """The examples, both in the current folder and below it, as pages name them either way."""
    for folder in (".", "examples"):
        shutil.copytree(
            EXAMPLES, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("runs", "__*")
        )


@pages(links)
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(linked), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_page_and_example_is_linked_or_quoted():
    reached = {(p.parent / target).resolve() for p in PAGES for target, _ in links(p)}
    reached |= {ROOT / listing.split()[1] for page in PAGES for listing in listings(page)}
    assert {*PAGES, *EXAMPLES.glob("*.*")} <= {path.resolve() for path in reached}


@pages(quoted)
def test_the_flags_that_a_page_names_exist(page, subcommands, flags):
    ours = re.compile(rf"--|(jaxmarl-port|{'|'.join(subcommands)}) ")
    named = re.findall(FLAG, " ".join(filter(ours.match, quoted(page))))
    assert set(named) - flags == set()


@pages(commands)
def test_commands_parse(page, examples, monkeypatch):
    class ParsedError(Exception):
        pass

    def read_and_stop(parser, arguments, read=Parser.read):
        read(parser, arguments)
        raise ParsedError

    monkeypatch.setattr(Parser, "read", read_and_stop)
    for arguments in commands(page):
        if arguments[0] != "resume":  # its flags are those of the stored run's method
            with pytest.raises(ParsedError):
                cli.main(arguments)


@pages(listings)
def test_code_is_quoted_from_the_example_that_it_names(page):
    """A line of `...` stands for lines that are left out."""
    for listing in listings(page):
        title, _, code = listing.partition("\n")
        assert title.startswith("# examples/")
        whole, shown = (
            re.sub(r"(?m)^ +", "", text) for text in ((ROOT / title[2:]).read_text(), code)
        )
        parts = map(re.escape, shown.split("...\n"))
        assert re.search("^" + "(?:.*\n)+".join(parts), whole, re.MULTILINE), listing


def test_the_files_and_folders_that_describe_the_source_exist():
    tops = ("jaxmarl_port", "envs", "tests", "examples", "experiments", "scripts", ".ci")
    paths = [p for top in tops for p in (ROOT / top, *(ROOT / top).rglob("*"))]
    endings = "\n".join(f"/{p.relative_to(ROOT)}{'/' * p.is_dir()}" for p in paths) + "\n"
    named = quoted(ROOT / "docs" / "contributing.md")
    named = [name for name in named if re.fullmatch(r"[\w./]+(/|\.py)", name)]
    assert named
    assert [name for name in named if f"/{name}\n" not in endings] == []


def test_the_public_names_are_listed_and_can_be_imported():
    page = (ROOT / "docs" / "contributing.md").read_text()
    lists = re.findall(r"^- `(jaxmarl\S*)`:(.*(?:\n  .*)*)", page, re.MULTILINE)
    assert lists
    for package, names in lists:
        module, listed = pkgutil.resolve_name(package), re.findall(r"`(\w+)`", names)
        assert [name for name in listed if not hasattr(module, name)] == []
        assert set(getattr(module, "__all__", ())) <= set(listed)


def test_the_examples_import_only_public_names():
    listed = quoted(ROOT / "docs" / "contributing.md")
    source = "".join(path.read_text() for path in EXAMPLES.glob("*.py"))
    imports = re.findall(r"^from (jaxmarl\S*) import (.*?)(?: as \w+)?$", source, re.MULTILINE)
    assert imports
    for module, names in imports:
        assert module in listed
        assert [n for n in names.split(", ") if not {n, f"{module}.{n}"} & set(listed)] == []


def test_a_commands_module_does_not_hide_the_function_of_its_name():
    program = """
from jaxmarl_port.cli import train
from jaxmarl_port import evaluate, export_douzero, import_douzero, plot, train
assert all(map(callable, [evaluate, export_douzero, import_douzero, plot, train]))
"""
    result = run(sys.executable, "-c", program)
    assert result.returncode == 0, result.stderr


def only_set_up(config):
    """All that `train` does before it compiles."""
    config.require_ready()
    jax.eval_shape(config.make_learner(Split()).init, jax.random.key(0))
    return 0


def runnable(page):
    """Without the commands of a test below, which runs them at their full budgets."""
    elsewhere = re.compile(rf"{ONLY_PARSED.pattern}|runs/(doors|reinforce)")
    return [words for words in commands(page) if not elsewhere.search(" ".join(words))]


@pytest.mark.slow
@pages(runnable)
def test_a_pages_commands_run(page, examples, monkeypatch):
    """A run is trained if a later command reads it, or if it has code from the examples."""
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    text = "".join(blocks(page, "sh"))
    for arguments in runnable(page):
        line = " ".join(arguments)
        arguments = [re.sub(r":\d+-\d+$", ":0", word) for word in arguments]  # as it has one seed
        with monkeypatch.context() as patch:
            if arguments[0] == "train":
                out = re.search(r"--out (runs/[^/\s]+)", line)
                budget = TINY.get(arguments[1], "--steps 1")
                if out and f"protocol {out[1]}" in text:
                    budget = "--updates 100"  # an untrained team may tell before anyone has spoken
                arguments += f"{budget} --seeds 1 --n-devices 1".split()
                arguments += ["--eval-episodes", "1", "--final-episodes", "1"]
                if not (":" in line or (out and text.count(out[1]) > 1)):
                    patch.setattr(cli_train, "train_and_print", only_set_up)
            assert cli.main(arguments + SHORTER.get(arguments[0], "").split()) == 0, line


@pytest.mark.slow
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_runs(name, examples, monkeypatch, capsys):
    def tiny(config=jaxmarl_port.MappoConfig, **options):
        return config(**options | {"steps": 2e3, "n_devices": 1, "final_episodes": 2})

    monkeypatch.setattr(jaxmarl_port, "MappoConfig", tiny)
    runpy.run_path(name, run_name="__main__")
    assert re.search(PROGRAMS[name], capsys.readouterr().out)


def test_every_example_is_run():
    """As a program, or by a page's command, or by another example that imports it."""
    text = "".join(block for page in PAGES for block in blocks(page, "sh"))
    others = {path.stem for path in EXAMPLES.glob("*.py") if path.name not in PROGRAMS}
    assert others <= set(re.findall(r" (\w+)(?::\w|\.py)", text))


def run_commands_with(word, page):
    chosen = [words for words in commands(ROOT / "docs" / page) if word in " ".join(words)]
    assert chosen
    for arguments in chosen:
        assert cli.main(arguments) == 0


def summary_of(folder):
    return json.loads(Path("runs", folder, "summary.json").read_text())


@pytest.mark.slow
@pytest.mark.optimised
def test_the_game_of_communication_is_learnt(examples, capsys):
    run_commands_with("runs/doors", "own-game.md")
    assert "prize" in capsys.readouterr().out
    assert summary_of("doors")["final"]["eval_return"][0] > 0.9  # one bit gives 0.5


@pytest.mark.slow
@pytest.mark.optimised
def test_a_learner_of_ones_own_gets_seeds_devices_resume_and_plots(examples):
    lines = shell_lines(ROOT / "docs" / "own-method.md")
    first, second = (run(sys.executable, *words[1:]) for words in lines if words[0] == "python")
    assert "4 CPU devices" in first.stderr
    assert "from update 300" in second.stderr
    summary = summary_of("reinforce")
    assert (summary["seeds"], summary["updates"]) == ([0, 1], 400)
    assert min(summary["final"]["eval_return"]) > -22  # random play gets -26.4
    run_commands_with("runs/reinforce", "own-method.md")
    assert jaxmarl_port.load_policy("runs/reinforce")(jax.numpy.zeros(18)) in range(5)
    jaxmarl_port.plot(["runs/reinforce"], "reinforce.png")
    assert Path("reinforce.png").stat().st_size


@pytest.mark.learning
def test_a_method_of_ones_own_learns_on_the_device_and_the_host(examples):
    run_commands_with("q_lambda", "own-method.md")
    for place, least in (("device", -23), ("host", 50)):  # random play gets -26.4 and 22
        assert summary_of(place)["final"]["eval_return"][0] > least
        assert cli.main(["replay", f"runs/{place}", "--out", f"{place}.gif"]) == 0
        assert Path(f"{place}.gif").stat().st_size
