"""Checks and times everything on one GPU: python experiments/gpu_check.py --out gpu-check

With --cpu it runs an accelerator's programs at small sizes, to show that the check itself works.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from jaxmarl_envs import EngineError, InputError
from jaxmarl_port.bench.cases import BenchOptions, Case, Catalogue, Side
from jaxmarl_port.bench.learners import training
from jaxmarl_port.bench.results import Results, describe_machine
from jaxmarl_port.files.disk import write_output
from jaxmarl_port.runner.machine import count_cores
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.xla.platforms import VMAP_SWITCH

Findings = dict[str, tuple[bool | None, str]]  # by check: whether it passed, if it ran; what it saw


class Run(NamedTuple):
    flags: str
    metric: str
    mark: float | None  # for the median seed; None if learning takes too long for the check
    resumes_exactly: bool = True
    layout: str = "--seeds 2 --n-devices 1"


_PIXELS = (
    "--env pong --engine device --env-options observation=grey --n-envs 4 --rollout 16 "
    "--minibatches 1 --eval-episodes 2 --final-episodes 2"
)
MAIN_JOB = Run("--n-devices 8", "normalized_return", 0.99)
# Each mark lies between random play and what a CPU reaches.
RUNS = {
    "dial": Run("dial --preset fast --updates 500", "normalized_return", 0.85),
    "dmc": Run("dmc --objective wp --frames 3e5 --final-episodes 400", "wp", 0.8),
    "mappo": Run("mappo --steps 2e5 --gru-layers 1 --width 32", "eval_return", -22),
    "hts": Run("hts --env mpe/simple_spread --steps 2e5", "eval_return", -22),
    "mmd": Run("mmd --env poker/kuhn --steps 1e6", "eval_return", 0.08),
    "pool": Run("ippo --env poker/kuhn --opponent past --steps 1e6", "eval_return", 0.08),
    "happo": Run("happo --env matrix/halves --steps 5e4 --no-greedy", "eval_return", 0.9),
    "mat": Run("mat --env matrix/swap --steps 1e5", "eval_return", 0.9),
    "ic3net": Run("ic3net --env matrix/swap --steps 1e5", "eval_return", 0.9),
    "qmix": Run("qmix --env matrix/two_step --steps 5e4", "eval_return", 7.5),
    "pqn": Run("pqn --steps 2e5", "eval_return", -22),
    "masac": Run("masac --steps 1e5", "eval_return", -21),
    "host-sync": Run("mappo --env gymnasium/CartPole-v1 --steps 2e4", "eval_return", 60, False),
    "host-overlap": Run("hts --env gymnasium/CartPole-v1 --steps 2e4", "eval_return", 60, False),
    "bf16": Run("dial --preset fast --updates 500 --precision bf16", "normalized_return", 0.85),
    "pixels": Run(f"mappo {_PIXELS} --steps 640 --precision bf16", "eval_return", None),
    "smax": Run("mappo --env smax/2s3z --no-greedy --steps 4e5", "win_rate", 0.5),
    "split": Run("mappo --steps 2e5", "eval_return", -22, layout="--seeds 1 --n-devices 2"),
}
GAMES_TOLERANCE = 1e-4
# As a share of the largest gradient. TensorFloat-32 keeps 11 bits of an operand, and bfloat16 8.
CONVOLUTION_TOLERANCES = {"float32": 2e-3, "bf16": 2e-2}
_VERDICTS = {True: "ok     ", False: "FAILED ", None: "not run"}


class Check:
    def __init__(self, out: Path, machine: dict[str, Any]) -> None:
        self.out, self.on_cpu = out, machine["platform"] == "cpu"
        self.n_devices = machine["n_devices"]
        options = BenchOptions(out=out, repeats=3, quick=self.on_cpu)
        self.results, self.catalogue = Results(machine, options), Catalogue(options, self.on_cpu)
        self.deadline = 0.0  # of the step in hand, by `time.monotonic`

    def main_job(self) -> Findings:
        script = Path(__file__).with_name("dial_switch.py")
        small = ["--preset", "fast"] if self.on_cpu else []
        self._python("main", script, *MAIN_JOB.flags.split(), *small, "--out", self.out / "main")
        return {"main job": self._judge("main", MAIN_JOB)}

    def methods(self) -> Findings:
        """All at once, as most of their time goes into compiling."""
        with ThreadPoolExecutor(count_cores()) as threads:
            by_run = threads.map(lambda name: _or_failure(name, partial(self._method, name)), RUNS)
            return {what: finding for findings in by_run for what, finding in findings.items()}

    def agreement(self) -> Findings:
        found = json.loads(self._python("agreement", Path(__file__).with_name("agreement.py")))
        findings: Findings = {}
        for game, gap in found["games"].items():
            seen = f"differs by {gap:.1e} at most"
            findings[f"{game} steps as on a CPU"] = gap <= GAMES_TOLERANCE, seen
        for precision, gap in found["convolutions"].items():
            is_near = gap <= CONVOLUTION_TOLERANCES[precision]
            seen = f"differ by {gap:.1e} of the largest"
            findings[f"a convolution's gradients in {precision} are a CPU's"] = is_near, seen
        return findings

    def rates(self) -> Findings:
        sizes = {"dial": "paper", "dmc": "fast", "mappo": "fast"}
        cases = self.catalogue.select(["matmul", "games/mpe/simple_spread"])
        cases += [self._side_by_side(*size) for size in sizes.items()]
        self.results.measure([cases], self.deadline)
        problems = self.results.failed | dict.fromkeys(self.results.not_timed, "out of time")
        return {c.name: (c.name not in problems, problems.get(c.name, "timed")) for c in cases}

    def _side_by_side(self, method: str, preset: str) -> Case:
        """One seed, and as many as fill a GPU."""
        sides = []
        for seeds in (1, 4 if self.on_cpu else 128):
            options = self.catalogue.configured(method, preset=preset, seeds=seeds)
            label = f"{seeds} seed{'s' * (seeds > 1)}"
            sides.append(Side(label, partial(training, method, options)))
        return Case(f"seeds/{method}/{preset}", "steps", sides)

    def _method(self, name: str) -> Findings:
        run, whole = RUNS[name], RunFolder(self.out / name)
        if name == "split" and self.n_devices < 2 and not self.on_cpu:
            return {"sums across devices": (None, "they need two cards")}
        again = RunFolder(self.out / f"{name}-resumed")
        train = ["-m", "jaxmarl_port", "train", *run.flags.split(), *run.layout.split()]
        self._python(name, *train, "--out", whole.path)
        shutil.copytree(whole.path, again.path)
        max(again.checkpoints.iterdir()).unlink()  # as if it had been killed before its last save
        self._python(again.path.name, *train, "--out", again.path, "--resume")
        if run.mark is None:
            ends = [folder.read_summary()["updates"] for folder in (whole, again)]
            return {f"{name} trains and resumes": (ends[0] == ends[1], f"to update {ends[1]}")}
        findings: Findings = {f"{name} learns": self._judge(name, run)}
        if not run.resumes_exactly:  # host games start fresh episodes
            return findings | {f"{name} resumes": self._judge(again.path.name, run)}
        is_same = again.metrics.read_bytes() == whole.metrics.read_bytes()
        seen = f"metrics.csv {'is the same' if is_same else 'differs'}"
        return findings | {f"{name} resumes exactly": (is_same, seen)}

    def _judge(self, name: str, run: Run) -> tuple[bool, str]:
        assert run.mark is not None
        summary = RunFolder(self.out / name).read_summary()
        median = statistics.median(summary["final"][run.metric])
        return median >= run.mark, (
            f"median {run.metric} {median:.3f}, against a mark of {run.mark:g}; compiled in "
            f"{summary['compile_s']:.0f} s and trained in {summary['train_s']:.1f} s"
        )

    def _python(self, name: str, *arguments: str | Path) -> str:
        """What the program prints. Its standard error goes to NAME.log."""
        with (self.out / f"{name}.log").open("w") as log:
            left = self.deadline - time.monotonic()
            command = [sys.executable, *arguments]
            return subprocess.check_output(command, stderr=log, text=True, timeout=left)


def _or_failure(name: str, step: Callable[[], Findings]) -> Findings:
    try:
        return step()
    except subprocess.TimeoutExpired:
        return {name: (False, "out of time")}
    except subprocess.CalledProcessError as error:
        return {name: (False, f"exit status {error.returncode}; see its log")}


def check_all(out: Path, minutes: float | None, cpu: bool) -> bool:
    started = time.monotonic()
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} is not an empty folder. Choose another --out.")
    if cpu:
        os.environ["JAX_PLATFORMS"] = "cpu"
    machine = describe_machine(deadline=None)
    if machine["platform"] == "cpu" and not cpu:
        raise InputError(
            "JAX finds no GPU. Run jaxmarl-port doctor to see why, or add --cpu to try the check."
        )
    check = Check(out, machine)
    seconds = 60 * (minutes or (30 if check.on_cpu else 8)) - 5
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # its processes share the GPU
    os.environ[VMAP_SWITCH] = "1"

    lines, passed = [f"{machine['device']}, jax {machine['versions']['jax']}"], True
    # Each step must end within its share of the time, so that a slow one starves no other.
    steps = {check.main_job: 0.25, check.methods: 0.55, check.agreement: 0.65, check.rates: 1.0}
    for step, share in steps.items():
        check.deadline = started + share * seconds
        findings = _or_failure(step.__name__, step)
        passed &= all(is_good is not False for is_good, _ in findings.values())
        new = [f"{_VERDICTS[ok]} {what}: {seen}" for what, (ok, seen) in findings.items()]
        new.append(f"        after {time.monotonic() - started:.0f} s")
        print(*new, sep="\n", flush=True)
        lines += new
        write_output(out / "check.txt", "\n".join([*lines, ""]).encode())
    print(f"\n{check.results.as_text()}\n\n{'Passed' if passed else 'FAILED'}. All is in {out}")
    return passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu-check"), help="a new folder")
    parser.add_argument("--minutes", type=float, help="by default 8, or 30 on a CPU")
    parser.add_argument("--cpu", action="store_true", help="try the check without a GPU")
    try:
        # Its processes autotune beside each other, so their choices of kernels must not last.
        with tempfile.TemporaryDirectory() as cache:
            os.environ["JAX_COMPILATION_CACHE_DIR"] = cache
            os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
            sys.exit(0 if check_all(**vars(parser.parse_args())) else 1)
    except (EngineError, InputError) as error:
        parser.error(str(error))
