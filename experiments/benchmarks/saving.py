"""What a 2 GB state costs: saving's share of a run, and the memory of a resume."""

import argparse
import multiprocessing
import signal
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from jaxmarl_port import QmixConfig, train
from jaxmarl_port.bench.worker import peak_bytes
from jaxmarl_port.runner.records import Records
from jaxmarl_port.runner.saver import Saver

OPTIONS: dict[str, Any] = {"seeds": 1, "n_devices": 1, "steps": 2e9, "buffer_size": 4_000_000}


def stretch(out: Path, seconds: float) -> str:
    """Trains from the first update for so long, and stops as on a scheduler's signal."""
    waited, save = [0.0], Records.save
    written: list[float] = []  # each checkpoint's CPU-seconds beside training
    began: list[float] = []

    def wait_and_note(method: Any) -> Any:
        def timed(*arguments: Any) -> None:
            if not began:
                began.append(time.perf_counter())
                threading.Timer(seconds, signal.raise_signal, [signal.SIGTERM]).start()
            started, before = time.perf_counter(), waited[0]
            method(*arguments)
            waited[0] = before + time.perf_counter() - started  # one calls the other

        return timed

    def save_and_note(*arguments: Any) -> None:
        started = time.thread_time()
        save(*arguments)
        is_beside = threading.current_thread() is not threading.main_thread()
        written.append(is_beside * (time.thread_time() - started))

    for name in ("begin", "save", "finish"):
        setattr(Saver, name, wait_and_note(getattr(Saver, name)))
    Records.save = save_and_note  # type: ignore[method-assign,assignment]
    with suppress(KeyboardInterrupt):
        train(QmixConfig(out=out, resume=True, **OPTIONS), quiet=True)
    elapsed = time.perf_counter() - began[0]
    size = max(out.glob("checkpoints/*")).stat().st_size
    return (
        f"{len(written)} checkpoints of {size / 1e9:.2f} GB in {elapsed:.0f} s. Training waited "
        f"for {waited[0] / elapsed:.1%} of that time, and the writing thread used a core for "
        f"{sum(written) / elapsed:.1%}. The device's memory peaked at {peak_bytes() / 1e9:.2f} GB."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10, help="of the fresh run")
    minutes = parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as folder:
        for name, seconds in {"Fresh": 60 * minutes, "Resumed": 10}.items():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                print(
                    f"{name}: {process.submit(stretch, Path(folder), seconds).result()}", flush=True
                )
