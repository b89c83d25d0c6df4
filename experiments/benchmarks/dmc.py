"""The peak memory of whole runs of DMC."""

import argparse
import os
import subprocess
import sys
import tempfile

from jaxmarl_port.bench.worker import resident_bytes

FRAMES = {"paper": 9_600, "fast": 300_000}


def peak_mebibytes(preset: str, frames: int) -> float:
    """The largest resident size of a whole `train dmc` command."""
    with tempfile.TemporaryDirectory() as folder:
        flags = f"--preset {preset} --frames {frames} --seeds 1 --final-episodes 200".split()
        command = [sys.executable, "-m", "jaxmarl_port", "train", "dmc", *flags]
        child = subprocess.Popen([*command, "--out", folder], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"Training failed with status {child.returncode}.")
    return resident_bytes(usage) / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", choices=tuple(FRAMES), required=True, help="of this preset")
    preset = parser.parse_args().memory
    # The first run may have to compile. The other two then find the program in the cache.
    for label, factor in (("first run", 1), ("again", 1), ("ten times", 10)):
        frames = factor * FRAMES[preset]
        print(f"{label:<10}{frames:>10,} frames{peak_mebibytes(preset, frames):>7,.0f} MiB")


if __name__ == "__main__":
    main()
