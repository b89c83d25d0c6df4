"""Training in real processes, for the tests that kill or limit them."""

import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parent.parent
TOY = [sys.executable, ROOT / "tests" / "toy.py"]
DIAL = [sys.executable, ROOT / "experiments" / "dial_switch.py"]


def run(*command, **options):
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=300, **options
    )


@contextmanager
def running(*command, until):
    """The process, once `until()` holds. It does not outlive the block."""
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as process:
        try:
            deadline = time.monotonic() + 300
            while not until():
                assert process.poll() is None, process.stderr.read()
                assert time.monotonic() < deadline
                time.sleep(0.01)
            yield process
        finally:
            process.kill()


def checkpoints(folder):
    return sorted(folder.glob("checkpoints/*.safetensors"))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
