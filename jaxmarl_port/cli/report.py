"""`jaxmarl-port report DIR... --out DIR`."""

from pathlib import Path

from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.report.files import write_report
from jaxmarl_port.report.options import ReportOptions


def main(arguments: list[str]) -> int:
    parser = Parser("jaxmarl-port report", ReportOptions.__doc__)
    parser.add_argument(
        "folders", type=Path, nargs="+", metavar="DIR", help="runs, or folders of runs"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for its files")
    given, options = parser.read_with(ReportOptions, arguments)
    folders = [folder.expanduser() for folder in given["folders"]]
    print(write_report(folders, given["out"].expanduser(), options))
    return 0
