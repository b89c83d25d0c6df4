"""Writes docs/reference.md from the commands' own parsers: `python scripts/write_reference.py`."""

import contextlib
import io
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from jaxmarl_port.api.options import TrustOptions
from jaxmarl_port.cli import COMMANDS, main
from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.core.methods import METHODS, config_class
from jaxmarl_port.options.option import BY_PRESET, Option, flag
from jaxmarl_port.options.options import describe

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
_HEAD = """# Reference

Every command and flag, as `--help` has them. `scripts/write_reference.py` writes this page.

A default stands in brackets. A star means that the presets give the value, which
`train METHOD --dry-run` shows. A switch such as `--gae` has its opposite in `--no-gae`.
"""


def reference() -> str:
    return "\n".join([_HEAD, *_methods(), *_commands()])


def _methods() -> Iterator[str]:
    yield "## Methods\n"
    yield from (f"- `{name}`: {method.summary}" for name, method in METHODS.items())
    users: dict[str, list[str]] = defaultdict(list)  # by an option's line
    for method in METHODS:
        for spec in describe(config_class(method)).values():
            users[_line(spec)].append(method)
    sections: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for line, methods in users.items():
        sections[tuple(methods)].append(line)
    for group in sorted(sections, key=lambda group: -len(group)):
        yield f"\n### {'Every method' if len(group) == len(METHODS) else ', '.join(group)}\n"
        yield from sections[group]


def _line(spec: Option) -> str:
    choices = f" {'|'.join(spec.choices)}" * bool(spec.choices)
    star = "\\*" * (spec.default is BY_PRESET)
    has_default = not (star or spec.default is None or spec.default is False)
    return f"- `{flag(spec.name)}{choices}`{star}: {spec.help}" + f" [{spec.default}]" * has_default


def _commands() -> Iterator[str]:
    yield "\n## Commands"
    for command, (_, summary) in COMMANDS.items():
        yield f"\n### {command}\n\n{summary[0].upper()}{summary[1:]}.\n"
        parser = _parser_of([command, "dmc"] if command == "train" else [command])
        specs = describe(parser.options) if parser.options else {}
        of_code = (
            describe(TrustOptions) if issubclass(parser.options or object, TrustOptions) else {}
        )
        for action in parser._actions[1:]:  # after --help
            if action.dest not in specs:
                yield f"- `{next(iter(action.option_strings), action.metavar)}`: {action.help}"
            elif command != "train" and action.dest not in of_code:
                yield _line(specs[action.dest])
        if of_code:
            yield f"- {', '.join(f'`{flag(name)}`' for name in of_code)}: allow importing your code"
    yield ""


def _parser_of(arguments: list[str]) -> Parser:
    with (
        mock.patch.object(Parser, "print_help", autospec=True) as print_help,
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.suppress(SystemExit),
    ):
        main([*arguments, "--help"])
    return print_help.call_args.args[0]


if __name__ == "__main__":
    PAGE.write_text(reference())
