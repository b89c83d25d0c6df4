"""A benchmark's results so far, which are written after each case."""

import contextlib
import json
import sys
import time
from typing import Any

from jaxmarl_envs.errors import EngineError
from jaxmarl_port.bench.cases import BenchOptions, Case
from jaxmarl_port.bench.measure import Row, Stopwatch
from jaxmarl_port.bench.output import format_tables, plot
from jaxmarl_port.bench.worker import OutOfTimeError, Worker, WorkerError, WorkerInterface, can_pin
from jaxmarl_port.files.disk import write_output
from jaxmarl_port.runner.machine import count_cores
from jaxmarl_port.storage.folder import package_versions


class Results:
    def __init__(self, machine: dict[str, Any], options: BenchOptions) -> None:
        self._machine, self._options, self._started = machine, options, time.perf_counter()
        self.on_cpu = machine["platform"] == "cpu"
        self.rows: list[Row] = []
        self.failed: dict[str, str] = {}
        self.not_timed: list[str] = []
        self._not_installed: set[str] = set()
        self._write()

    def measure(self, groups: list[list[Case]], deadline: float | None) -> None:
        """A group's cases are in memory at once. `deadline` is by `time.monotonic`."""
        cases = [case for group in groups for case in group]
        self.not_timed += [case.name for case in cases]
        self._not_installed |= {name for c in cases for side in c.sides for name in side.missing}
        stopwatch = Stopwatch(self.on_cpu, self._options, deadline)
        self._write()
        with contextlib.suppress(OutOfTimeError):
            for number, group in enumerate(groups, start=1):
                names = ", ".join(case.name for case in group)
                print(f"[{number}/{len(groups)}] {names}", file=sys.stderr, flush=True)
                for case, outcome in stopwatch.measure(group):
                    self.not_timed.remove(case.name)
                    if isinstance(outcome, WorkerError):
                        self.failed[case.name] = str(outcome)
                    else:
                        self.rows += outcome
                    self._write()
                    if self._options.out is not None and self.rows:
                        plot(self.rows, self._title, self._options.out / "bench.png")
        self._write()

    def as_json(self) -> dict[str, Any]:
        return {
            "machine": self._machine,
            "precision": self._options.precision,
            "quick": self._options.quick,
            "repeats": self._options.repeats,
            "rows": self.rows,
            "failed": self.failed,
            "not_timed": self.not_timed,
            "not_installed": sorted(self._not_installed),
            "seconds": self._seconds,
        }

    def as_text(self) -> str:
        repeats = self._options.repeats
        notes = [f"Medians of {repeats}, with their range. It took {self._seconds:.0f} s."]
        if not self._machine["pinned"]:
            notes.append("This system cannot hold a process to one core, so ratios are not fair.")
        if missing := ", ".join(sorted(self._not_installed)):
            notes.append(f"Peers were left out for want of: {missing}.")
        if self.not_timed:
            notes.append(f"Not timed before it stopped: {', '.join(self.not_timed)}.")
        notes += [f"{name} failed: {error}" for name, error in self.failed.items()]
        return "\n\n".join(filter(None, [self._title, format_tables(self.rows), "\n".join(notes)]))

    @property
    def _title(self) -> str:
        title = f"{self._machine['device']}, jax {self._machine['versions']['jax']}"
        return f"{title}, {self._options.precision}{', quick sizes' * self._options.quick}"

    def _write(self) -> None:
        self._seconds = time.perf_counter() - self._started
        if self._options.out is not None:
            as_json = json.dumps(self.as_json(), indent=2)
            write_output(self._options.out / "bench.txt", f"{self.as_text()}\n".encode())
            write_output(self._options.out / "bench.json", f"{as_json}\n".encode())


def describe_machine(deadline: float | None) -> dict[str, Any]:
    """Asks a worker, as this process must leave the accelerator to them."""
    try:
        with Worker(None, deadline) as worker:
            machine = worker.ask(WorkerInterface.describe_device)
    except WorkerError as error:
        raise EngineError(f"JAX cannot start. {error} Run jaxmarl-port doctor.") from None
    except OutOfTimeError:
        raise EngineError("The time was up before JAX had started. Raise --minutes.") from None
    if machine["platform"] == "cpu":
        machine["n_devices"] = count_cores()
    return machine | {"pinned": can_pin(), "versions": package_versions()}
