"""Writes manual.toml: the commands, examples, flags and names of a release's manual.

At a release, run this file from the root of its checkout, with that checkout installed.
"""

import contextlib
import io
import re
import runpy
import sys
from pathlib import Path
from unittest.mock import patch

from jaxmarl_port import cli

KEPT = Path(__file__).with_name("manual.toml")
FLAG = r"(?<![\w-])--[a-z][\w-]*"


def run_script(path, arguments):
    """As `python` would, but in this process. Returns the exit status."""
    with patch.object(sys, "argv", [str(path), *arguments]):
        try:
            runpy.run_path(str(path), run_name="__main__")
        except SystemExit as stop:
            return stop.code or 0
    return 0


def help_of(command, root):
    """`command` is the words after `jaxmarl-port`, or the path of a script below `root`."""
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        if command.endswith(".py"):
            run_script(root / command, ["--help"])
        else:
            cli.main([*command.split(), "--help"])
    return text.getvalue()


def flags_of(command, root):
    """Those that its help lists, and not those that one flag's help mentions."""
    listed = re.findall(r"^  (-.*?)(?:  |$)", help_of(command, root), re.MULTILINE)
    return set(re.findall(FLAG, " ".join(listed)))


def named_flags(text, root):
    """For each command, method and script, those of its flags that `text` names."""
    commands, methods = (re.findall(r"^  (\w+) ", help_of(c, root), re.M) for c in ("", "train"))
    commands = [c for c in commands if c != "train"] + [f"train {method}" for method in methods]
    scripts = sorted(set(re.findall(r"python (experiments/\S+\.py)", text)))
    # A script that reads no flags would answer --help by running.
    with_flags = [s for s in scripts if re.search(r"argparse|\.cli ", (root / s).read_text())]
    named = set(re.findall(FLAG, text))
    flags = {command: sorted(flags_of(command, root) & named) for command in commands + with_flags}
    return {command: flags.get(command, []) for command in commands + scripts}


def public_names(page):
    """By module, from the list under the heading "Public names"."""
    items = re.findall(
        r"^- `([\w.]+)`: (.*(?:\n  .*)*)", page.partition("## Public names")[2], re.M
    )
    return {module: re.findall("`(.*?)`", names) for module, names in items}


def blocks_of(page, root):
    """Its commands, and whole each example that it names. A page only quotes from those."""
    for name in dict.fromkeys(re.findall(r"examples/\w+\.(?:py|toml)", page)):
        yield f'file = "{Path(name).name}"', (root / name).read_text()
    for code in re.findall(r"```sh\n(.*?)```", page, re.DOTALL):
        yield 'language = "sh"', code.replace("cd examples\n", "").replace("examples/", "")


def as_toml(root):
    paths = [root / "README.md", root / "BUILD.md", *sorted(root.glob("docs/*.md"))]
    pages = {path.name: path.read_text() for path in paths}
    tables = {
        "names": public_names(pages["contributing.md"]),
        "flags": named_flags("\n".join(pages.values()), root),
    }
    lines = [f"# Written by {Path(__file__).name} from the last release. Do not edit."]
    for title, table in tables.items():
        lines += [f"\n[{title}]", *(f'"{key}" = "{" ".join(x)}"' for key, x in table.items())]
    for name, page in pages.items():
        for kind, code in blocks_of(page, root):
            lines += [f'\n[[pages."{name}"]]', kind, f"code = '''\n{code}'''"]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    KEPT.write_text(as_toml(Path.cwd()))
