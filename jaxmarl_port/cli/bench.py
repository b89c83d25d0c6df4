"""`jaxmarl-port bench [PART...]`."""

import json
import time

from jaxmarl_port.bench.cases import DEFAULT_PARTS, BenchOptions, Catalogue
from jaxmarl_port.bench.results import Results, describe_machine
from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.files.disk import write_output

_SECONDS_TO_END = 3  # for this command's own start, and for its last writing


def main(arguments: list[str]) -> int:
    parser = Parser("jaxmarl-port bench", BenchOptions.__doc__)
    parser.add_argument(
        "parts",
        nargs="*",
        metavar="PART",
        help=f"such as dmc, learners/dial/paper or all (default: {' '.join(DEFAULT_PARTS)})",
    )
    given, options = parser.read_with(BenchOptions, arguments)
    parts = given.get("parts", [])
    names = [case.name for case in Catalogue(options).select(parts)]
    if options.list:
        print("\n".join(names))
        return 0

    if options.out is not None:
        write_output(options.out / "bench.txt", b"")  # a bad path is refused before the work
    deadline = options.minutes and time.monotonic() + 60 * options.minutes - _SECONDS_TO_END
    machine = describe_machine(deadline)
    results = Results(machine, options)
    catalogue = Catalogue(options, results.on_cpu, machine["n_devices"])
    results.measure([[case] for case in catalogue.select(parts)], deadline)
    print(json.dumps(results.as_json(), indent=2) if options.json else results.as_text())
    return 1 if results.failed else 0
