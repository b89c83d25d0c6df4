"""`jaxmarl-port plot DIR... --out FILE`."""

from pathlib import Path

from jaxmarl_port.api.runs import plot
from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.files.figures import printable
from jaxmarl_port.report.plot import PlotOptions


def main(arguments: list[str]) -> int:
    parser = Parser("jaxmarl-port plot", PlotOptions.__doc__)
    parser.add_argument("folders", nargs="+", metavar="DIR", help="run folders")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="PNG, SVG or PDF")
    parser.add_argument(
        "--labels", nargs="+", action="extend", metavar="NAME", help="one for each folder, in order"
    )
    parser.add_options(PlotOptions)
    print(f"Wrote {printable(str(plot(**parser.read(arguments))))}")
    return 0
