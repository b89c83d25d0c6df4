"""`jaxmarl-port match DIR...`."""

import argparse
import json
from pathlib import Path

from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.files.figures import figure_format
from jaxmarl_port.match.output import draw_match, format_match
from jaxmarl_port.match.players import MatchOptions
from jaxmarl_port.match.summary import run_match


def main(arguments: list[str]) -> int:
    parser = Parser("jaxmarl-port match", MatchOptions.__doc__)
    parser.add_argument("folders", nargs="+", metavar="DIR", help="run folders of one game")
    parser.add_argument(
        "--json", action=argparse.BooleanOptionalAction, help="print JSON in place of the table"
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="also draw it: PNG, SVG or PDF")
    parser.add_options(MatchOptions)
    flags = parser.read(arguments)
    folders, as_json, out = flags.pop("folders"), flags.pop("json", False), flags.pop("out", None)
    if out is not None:
        figure_format(out)
    match = run_match(folders, MatchOptions(**flags))
    print(json.dumps(match) if as_json else format_match(match))
    if out is not None:
        draw_match(match, out.expanduser())
    return 0
