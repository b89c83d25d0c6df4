"""`jaxmarl-port import SOURCE --out DIR`."""

from dataclasses import dataclass
from pathlib import Path

from jaxmarl_envs.doudizhu.game import OBJECTIVES
from jaxmarl_port.api.douzero import import_douzero
from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.options.option import option
from jaxmarl_port.options.options import Options


@dataclass(frozen=True, kw_only=True)
class ImportOptions(Options):
    """Makes a run folder from DouZero's weights, to evaluate, play against or train further."""

    objective: str | None = option(
        None,
        "what they were trained for; by default as model.tar or their values show",
        choices=OBJECTIVES,
    )


def main(arguments: list[str]) -> int:
    parser = Parser("jaxmarl-port import", ImportOptions.__doc__)
    parser.add_argument(
        "source", type=Path, metavar="SOURCE", help="a folder of three .ckpt files, or model.tar"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new run folder")
    parser.add_options(ImportOptions)
    flags = parser.read(arguments)
    source, out = flags.pop("source"), flags.pop("out")
    print(f"Wrote {import_douzero(source, out, objective=ImportOptions(**flags).objective)}")
    return 0
