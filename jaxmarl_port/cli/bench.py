"""`jaxmarl-port bench [PART...]`."""

import json
import time
from dataclasses import dataclass
from pathlib import Path

from jaxmarl_port.bench.cases import DEFAULT_PARTS, Catalogue
from jaxmarl_port.bench.results import Results, describe_machine
from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.files.disk import write_output
from jaxmarl_port.options.option import option
from jaxmarl_port.options.options import Options
from jaxmarl_port.xla.precision import PRECISIONS

_SECONDS_TO_END = 3  # for this command's own start, and for its last writing


@dataclass(frozen=True, kw_only=True)
class BenchOptions(Options):
    """Times games and learners beside their installed peers, and how training grows."""

    precision: str = option("float32", "of the learners' products", choices=PRECISIONS)
    repeats: int = option(5, "timings of each side", minimum=1, maximum=1000)
    games: int | None = option(
        None, "played at once in the games' cases; by default by device", minimum=1, maximum=2**16
    )
    continuous: bool = option(False, "continuous actions in the particle games' cases")
    quick: bool = option(False, "tiny sizes, which show that it works and not how fast")
    minutes: float | None = option(
        None, "stop after this long, and name the cases left out", minimum=0.2, maximum=10_000
    )
    json: bool = option(False, "print one JSON object in place of the tables")
    out: Path | None = option(
        None, "a folder for bench.txt, bench.json and bench.png, written after each case"
    )
    list: bool = option(False, "print the names of the chosen cases, and time nothing")


def main(arguments: list[str]) -> int:
    parser = Parser("jaxmarl-port bench", BenchOptions.__doc__)
    parser.add_argument(
        "parts",
        nargs="*",
        metavar="PART",
        help=f"such as dmc, learners/dial/paper or all (default: {' '.join(DEFAULT_PARTS)})",
    )
    parser.add_options(BenchOptions)
    flags = parser.read(arguments)
    parts = flags.pop("parts", [])
    options = BenchOptions(**flags)
    names = [case.name for case in Catalogue(on_cpu=True, n_devices=1).select(parts)]
    if options.list:
        print("\n".join(names))
        return 0

    if options.out is not None:
        write_output(options.out / "bench.txt", b"")  # a bad path is refused before the work
    deadline = options.minutes and time.monotonic() + 60 * options.minutes - _SECONDS_TO_END
    machine = describe_machine(deadline)
    results = Results(machine, options.out, options.precision, options.repeats, options.quick)
    catalogue = Catalogue(
        results.on_cpu,
        machine["n_devices"],
        options.precision,
        options.quick,
        options.games,
        options.continuous,
    )
    results.measure([[case] for case in catalogue.select(parts)], deadline)
    print(json.dumps(results.as_json(), indent=2) if options.json else results.as_text())
    return 1 if results.failed else 0
