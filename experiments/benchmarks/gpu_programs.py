"""Times each choice in an accelerator's programs, by training with it and without it."""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from jaxmarl_port.bench.cases import BenchOptions, Case, Side
from jaxmarl_port.bench.learners import training
from jaxmarl_port.bench.results import Results, describe_machine
from jaxmarl_port.bench.workload import Workload
from jaxmarl_port.xla import packing, unrolling
from jaxmarl_port.xla.platforms import VMAP_SWITCH

# What to set, so that the programs are made without it.
WITHOUT: dict[str, tuple[Any, str, Any]] = {
    "packing": (packing, "_MOST_NUMBERS", 0),
    "unrolling": (unrolling, "_SMALL_BODY", 0),
    "backward kernels": (unrolling, "keep_backward_kernel", lambda operation: operation),
}
LOOPS_IN_GRAPHS = "--xla_gpu_enable_command_buffer=+WHILE --xla_gpu_command_buffer_unroll_loops"
PIXELS = {"env": "pong", "engine": "device", "env_options": "observation=grey"}


def without(choice: str, build: Callable[[], Workload]) -> Workload:
    module, name, value = WITHOUT[choice]
    getattr(module, name)  # a name that has gone must not pass for a choice that gains nothing
    setattr(module, name, value)
    return build()


def with_loops_in_graphs(build: Callable[[], Workload]) -> Workload:
    """XLA reads its flags when it starts, which in a worker is within `build`."""
    os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {LOOPS_IN_GRAPHS}".strip()
    return build()


def case(name: str, seeds: int, choices: list[str], **options: Any) -> Case:
    method, _, preset = name.partition("/")
    options = {"seeds": seeds, "n_devices": 1} | (options or {"preset": preset})
    build = partial(training, method, options)
    sides = [Side("as it is", build)]
    if method != "dmc":  # with these flags, jax 0.11.2 fails to run its update
        sides.append(Side("loops in graphs", partial(with_loops_in_graphs, build)))
    sides += [Side(f"without {choice}", partial(without, choice, build)) for choice in choices]
    if preset == "pixels":
        sides.append(Side("bf16", partial(training, method, options | {"precision": "bf16"})))
    return Case(f"{name}, {seeds} seed(s)", "steps", sides)


CASES = [
    case("mappo/fast", 1, ["packing", "unrolling"]),
    case("mappo/fast", 128, ["packing"]),
    case("mappo/paper", 1, ["packing", "unrolling"]),
    case("dial/paper", 1, ["unrolling"]),
    case("dmc/paper", 1, ["unrolling"]),
    case("mappo/pixels", 2, ["backward kernels"], **PIXELS),
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="a folder for the results")
    os.environ[VMAP_SWITCH] = "1"
    results = Results(describe_machine(None), BenchOptions(out=parser.parse_args().out))
    results.measure([CASES], deadline=None)
    print(results.as_text())
