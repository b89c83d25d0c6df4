"""A fresh process for each workload, so that its cores, devices and peak memory are its own."""

import contextlib
import multiprocessing
import os
import platform
import resource
import signal
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self

import jax

from jaxmarl_envs.errors import describe_failure
from jaxmarl_port.bench.flops import matmul
from jaxmarl_port.bench.workload import Workload


class WorkerError(RuntimeError):
    """A workload raised, or its process died."""


class OutOfTimeError(Exception):
    """The deadline passed before a worker answered."""


class WorkerInterface:
    """What a worker can be asked."""

    def describe_device(self) -> dict[str, Any]:
        devices = jax.devices()
        name = _processor() if devices[0].platform == "cpu" else devices[0].device_kind
        return {"platform": devices[0].platform, "device": name, "n_devices": len(devices)}

    def start(self, build: Callable[[], Workload], seconds: float) -> dict[str, Any]:
        """Compiles and warms up. The peak is read now, before the yardstick can raise it."""
        self._workload = workload = build()
        workload.rate(seconds)
        return {
            "compile_s": workload.compile_s,
            "peak_bytes": peak_bytes(),
            "program_bytes": workload.program_bytes,
        }

    def rate(self, seconds: float) -> float:
        return self._workload.rate(seconds)

    def start_matmul(self, precision: str) -> None:
        self._matmul = matmul(precision)
        self._matmul.rate(0)

    def matmul_rate(self, seconds: float) -> float:
        return self._matmul.rate(seconds)

    def flop_per_unit(self) -> float | None:
        return self._workload.flop_per_unit() if self._workload.flop_per_unit else None


class Worker:
    """A `WorkerInterface` with a CPU device for each of `cores`, or else on JAX's default devices.

    `deadline` is by `time.monotonic`.
    """

    def __init__(self, cores: list[int] | None, deadline: float | None) -> None:
        self._deadline = deadline
        context = multiprocessing.get_context("spawn")
        self._line, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end, cores), daemon=True)
        self._process.start()
        far_end.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._line.close()

    def send(self, question: Callable[..., Any], *arguments: Any) -> None:
        """`question` is a method of `WorkerInterface`."""
        with contextlib.suppress(ConnectionError):  # `receive` reports it
            self._line.send((question, arguments))

    def receive(self) -> Any:
        if self._deadline is not None:
            left = self._deadline - time.monotonic()
            if left <= 0 or not self._line.poll(left):
                raise OutOfTimeError
        try:
            answer = self._line.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            raise WorkerError(f"Its process died with status {self._process.exitcode}.") from None
        if isinstance(answer, WorkerError):
            raise answer
        return answer

    def ask(self, question: Callable[..., Any], *arguments: Any) -> Any:
        self.send(question, *arguments)
        return self.receive()


def can_pin() -> bool:
    return hasattr(os, "sched_setaffinity")


def _serve(line: Connection, cores: list[int] | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends this process
    os.dup2(2, 1)  # peers print, and the parent's output may be JSON
    jax.config.update("jax_enable_compilation_cache", False)
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # so that the sides can share a GPU
    if cores is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # for PyTorch
        jax.config.update("jax_platforms", "cpu")
        jax.config.update("jax_num_cpu_devices", len(cores))
        if can_pin():
            os.sched_setaffinity(0, cores)  # before any array, as XLA sizes its threads then
    interface = WorkerInterface()
    with contextlib.suppress(EOFError, ConnectionError):  # the parent is gone
        while True:
            question, arguments = line.recv()
            try:
                answer = question(interface, *arguments)
            except Exception as error:
                answer = WorkerError(describe_failure(error))
            line.send(answer)


def peak_bytes() -> int:
    """On an accelerator the most that its allocator has lent, or else the largest resident size."""
    if lent := (jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use"):
        return lent
    return resident_bytes(resource.getrusage(resource.RUSAGE_SELF))


def resident_bytes(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _processor() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
