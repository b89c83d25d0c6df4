"""Times two runs with nothing cached, in this checkout and in another, which take turns."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from jaxmarl_port.bench.workload import Spread

COMMANDS = {
    "mappo": "-m jaxmarl_port train mappo --env mpe/simple_spread",
    "main-job": "experiments/dial_switch.py --n-devices 8",
}


def cold_run(command: str, checkout: Path) -> dict[str, float]:
    seen = {}
    with tempfile.TemporaryDirectory() as folder:
        own = {"XDG_CACHE_HOME": folder, "PYTHONPATH": f"{checkout}:{checkout / 'envs'}"}
        out, started = Path(folder, "run"), time.perf_counter()
        with psutil.Popen(
            [sys.executable, *command.split(), "--out", out],
            cwd=checkout,
            env=os.environ | own,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        ) as run:
            next(line for line in run.stderr if line.startswith(b"update 1/"))
            seen["CPU-s to the first update"] = sum(run.cpu_times()[:2])
            seen["s to the first update"] = time.perf_counter() - started
            run.communicate()
        seen["s in all"] = time.perf_counter() - started
        summary = json.loads((out / "summary.json").read_text())
    seen["s of updates"] = summary["train_s"]
    metric = "exact_return" if "exact_return" in summary["final"] else "eval_return"
    return seen | {f"median {metric}": Spread.of(summary["final"][metric]).median}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the other checkout")
    parser.add_argument("--only", choices=COMMANDS)
    parser.add_argument("--turns", type=int, default=3)
    given = parser.parse_args()
    checkouts = Path(__file__).resolve().parents[2], given.other.resolve()
    for name in [given.only] if given.only else COMMANDS:
        turns = [[cold_run(COMMANDS[name], each) for each in checkouts] for _ in range(given.turns)]
        for figure in turns[0][0]:
            ours, theirs = ([turn[side][figure] for turn in turns] for side in (0, 1))
            here, there = Spread.of(ours).median, Spread.of(theirs).median
            ratio = Spread.of_ratios(ours, theirs)
            print(
                f"{name}, {figure}: {here:.4g} here, {there:.4g} there; "
                f"ratio {ratio.median:.2f} ({ratio.low:.2f} to {ratio.high:.2f})",
                flush=True,
            )
