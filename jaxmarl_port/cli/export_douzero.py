"""`jaxmarl-port export DIR --out DIR`."""

from dataclasses import dataclass
from pathlib import Path

from jaxmarl_port.api.douzero import export_douzero
from jaxmarl_port.cli.dmc_folder import add_dmc_folder
from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.learners.dmc import SHIPPED_POLICY
from jaxmarl_port.options.option import option
from jaxmarl_port.options.options import Options


@dataclass(frozen=True, kw_only=True)
class ExportOptions(Options):
    """Writes a DouDizhu policy as the three .ckpt files that DouZero loads."""

    seed: int | None = option(None, "whose policy; by default the first seed's", minimum=0)


def main(arguments: list[str]) -> int:
    parser = Parser("jaxmarl-port export", ExportOptions.__doc__)
    add_dmc_folder(parser, SHIPPED_POLICY)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where to write")
    parser.add_options(ExportOptions)
    flags = parser.read(arguments)
    folder, out = flags.pop("folder"), flags.pop("out")
    for path in export_douzero(folder, out, seed=ExportOptions(**flags).seed):
        print(f"Wrote {path}")
    return 0
