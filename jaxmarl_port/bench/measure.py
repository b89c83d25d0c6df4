"""Times the sides of a case, in turn, and works out their ratios."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from jaxmarl_port.bench.cases import BenchOptions, Case, Side
from jaxmarl_port.bench.worker import Worker, WorkerError, WorkerInterface
from jaxmarl_port.bench.workload import Spread
from jaxmarl_port.runner.machine import list_cores

Row = dict[str, Any]  # one side's figures, as the JSON holds them


@dataclass
class _Timings:
    side: Side
    has_share: bool
    workers: list[Worker]
    facts: dict[str, Any] = field(default_factory=dict)
    rates: list[float] = field(default_factory=list)
    matmul_rates: list[float] = field(default_factory=list)

    def send(self, *question: Any) -> None:
        for worker in self.workers:
            worker.send(*question)

    def receive(self) -> list[Any]:
        return [worker.receive() for worker in self.workers]


@dataclass(frozen=True)
class Stopwatch:
    on_cpu: bool
    options: BenchOptions
    deadline: float | None = None  # by `time.monotonic`; past it, all raise OutOfTimeError

    @property
    def seconds(self) -> float:
        """Of one repeat, at least."""
        return 0.02 if self.options.quick else 0.4

    def measure(self, cases: list[Case]) -> Iterator[tuple[Case, list[Row] | WorkerError]]:
        """Each case's rows, one for each side that is installed, or else how it failed.

        All are compiled before any is timed. For an accelerator they compile at once.
        """
        with ExitStack() as stack:
            started = [self._start(case, stack) for case in cases]
            outcomes = [_or_error(self._prepare, timings) for timings in started]
            for case, timings, error in zip(cases, started, outcomes, strict=True):
                error = error or _or_error(self._take_turns, timings)
                yield case, error or [_row(case, one, timings[0]) for one in timings]

    def _start(self, case: Case, stack: ExitStack) -> list[_Timings]:
        timings, cores = [], list_cores()
        for side in (side for side in case.sides if not side.missing):
            is_pinned = self.on_cpu or not side.uses_jax
            places = [
                cores[i : i + side.devices] if is_pinned else None for i in range(side.copies)
            ]
            workers = [stack.enter_context(Worker(place, self.deadline)) for place in places]
            timings.append(_Timings(side, case.has_share and side is case.sides[0], workers))
            if not self.on_cpu:
                timings[-1].send(WorkerInterface.start, side.build, self.seconds)
        return timings

    def _prepare(self, timings: list[_Timings]) -> None:
        for one in timings:
            if self.on_cpu:  # in turn, as they have the same core
                one.send(WorkerInterface.start, one.side.build, self.seconds)
            one.facts = one.receive()[0]
            if one.has_share:
                one.workers[0].ask(WorkerInterface.start_matmul, self.options.precision)

    def _take_turns(self, timings: list[_Timings]) -> None:
        for _ in range(self.options.repeats):
            for one in timings:
                one.send(WorkerInterface.rate, self.seconds)
                one.rates.append(sum(one.receive()))
                if one.has_share:
                    rate = one.workers[0].ask(WorkerInterface.matmul_rate, self.seconds / 2)
                    one.matmul_rates.append(rate)
        for one in timings:
            if one.has_share:
                one.facts["flop_per_unit"] = one.workers[0].ask(WorkerInterface.flop_per_unit)


def _or_error(
    step: Callable[[list[_Timings]], None], timings: list[_Timings]
) -> WorkerError | None:
    try:
        step(timings)
    except WorkerError as error:
        for worker in (worker for one in timings for worker in one.workers):
            worker.close()  # or it would go on compiling beside the next timing
        return error
    return None


def _row(case: Case, own: _Timings, first: _Timings) -> Row:
    row: Row = {"case": case.name, "side": own.side.label, "unit": case.unit}
    spreads = {"rate": Spread.of(own.rates)}
    if own.side.needs:
        spreads["our_lead"] = Spread.of_ratios(first.rates, own.rates)
    elif own is not first:
        spreads["gain"] = Spread.of_ratios(own.rates, first.rates)
    if own.side.growth:
        row["grown"], row["factor"] = own.side.growth
    if own.has_share:
        gflops = [rate * own.facts["flop_per_unit"] / 1e9 for rate in own.rates]
        spreads["matmul_gflops"] = Spread.of(own.matmul_rates)
        spreads["share"] = Spread.of_ratios(gflops, own.matmul_rates)
    return row | {name: spread._asdict() for name, spread in spreads.items()} | own.facts
