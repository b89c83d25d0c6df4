"""The optional DIR of the commands that read a DouDizhu policy."""

from pathlib import Path

from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.learners.dmc import SHIPPED_POLICY


def add_dmc_folder(parser: Parser) -> None:
    parser.add_argument(
        "folder",
        type=Path,
        nargs="?",
        default=SHIPPED_POLICY,
        metavar="DIR",
        help="a dmc run; by default the policy in the package",
    )
