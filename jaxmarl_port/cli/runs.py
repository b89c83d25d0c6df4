"""`jaxmarl-port eval`, `replay`, `match` and `plot`."""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

import jax

from jaxmarl_envs.errors import InputError
from jaxmarl_port.api import runs
from jaxmarl_port.api.options import EvalOptions, PolicyOptions, env_options_option
from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.files.figures import figure_format, printable
from jaxmarl_port.match.output import draw_match, format_match
from jaxmarl_port.match.players import MatchOptions
from jaxmarl_port.match.summary import run_match
from jaxmarl_port.options.option import option
from jaxmarl_port.report.plot import PlotOptions
from jaxmarl_port.report.table import format_table

_JSON_HELP = "print JSON in place of the table"


def evaluate(arguments: list[str]) -> int:
    parser = Parser("jaxmarl-port eval", EvalOptions.__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a run folder")
    parser.add_argument("--json", action=argparse.BooleanOptionalAction, help=_JSON_HELP)
    parser.add_options(EvalOptions)
    flags = parser.read(arguments)
    as_json = flags.pop("json", False)
    result = runs.evaluate(**flags)
    print(json.dumps(result) if as_json else format_table(result))
    return 0


@dataclass(frozen=True, kw_only=True)
class ReplayOptions(PolicyOptions):
    """Writes one episode of a stored policy, for a person to look at."""

    episode: int = option(0, "another number gives another episode", minimum=0)
    env_options: str | None = env_options_option()


def replay(arguments: list[str]) -> int:
    parser = Parser("jaxmarl-port replay", ReplayOptions.__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a run folder")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="what to write")
    given, options = parser.read_with(ReplayOptions, arguments)
    policy = runs.load_policy(
        given["folder"], env_options=options.env_options, **options.for_loading
    )
    if not hasattr(policy, "replay"):
        raise InputError("This method's policy cannot be replayed. Give it replay(key, path).")
    policy.replay(jax.random.key(options.episode), given["out"])
    print(f"Wrote {given['out']}")
    return 0


def match(arguments: list[str]) -> int:
    parser = Parser("jaxmarl-port match", MatchOptions.__doc__)
    rows = "run folders of one game; DIR:0-7 names some of a run's seeds"
    columns = "play only these, as the table's columns"
    parser.add_argument("folders", nargs="+", metavar="DIR", help=rows)
    parser.add_argument("--against", nargs="+", action="extend", metavar="DIR", help=columns)
    parser.add_argument("--json", action=argparse.BooleanOptionalAction, help=_JSON_HELP)
    parser.add_argument("--out", type=Path, metavar="FILE", help="also draw it: PNG, SVG or PDF")
    given, options = parser.read_with(MatchOptions, arguments)
    if "out" in given:
        figure_format(given["out"])
    result = run_match(given["folders"], options, against=given.get("against", ()))
    print(json.dumps(result) if given.get("json") else format_match(result))
    if "out" in given:
        draw_match(result, given["out"].expanduser())
    return 0


def plot(arguments: list[str]) -> int:
    parser = Parser("jaxmarl-port plot", PlotOptions.__doc__)
    parser.add_argument("folders", nargs="+", metavar="DIR", help="run folders")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="PNG, SVG or PDF")
    parser.add_argument(
        "--labels", nargs="+", action="extend", metavar="NAME", help="one for each folder, in order"
    )
    parser.add_options(PlotOptions)
    print(f"Wrote {printable(str(runs.plot(**parser.read(arguments))))}")
    return 0
