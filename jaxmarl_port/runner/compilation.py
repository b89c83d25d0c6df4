"""What makes a start quick: a cache, lean tracing, and cheap compiling in threads."""

import contextlib
import gc
import os
import re
import warnings
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
from jax.stages import Compiled, Lowered

from jaxmarl_port.files.disk import cache_folder

MAX_CACHE_BYTES = 2**30
_UNREADABLE = re.compile(r"Error reading persistent compilation cache entry for '([\w.-]+)'")
_LEVEL = "xla_backend_optimization_level"


def compile_program(lowered: Lowered, on_cpu: bool, runs_once: bool = False) -> Compiled:
    """With no more optimisation than pays. A level that the user has set for XLA stands.

    On a CPU, updates are as fast at level 1 as at the usual 2. At level 0 they take 2.6 times as
    long. jax 0.10's old emitters compile sooner still, but then a seed's first weights depend on
    how many seeds share its device.
    """
    has_own_level = jax.config.values.get("jax_disable_most_optimizations")
    if not on_cpu or has_own_level or _LEVEL in os.environ.get("XLA_FLAGS", ""):
        return lowered.compile()
    return lowered.compile({_LEVEL: 0 if runs_once else 1})


def compile_in_thread(lowered: Lowered, on_cpu: bool, n_processes: int) -> "Future[Compiled]":
    """Begins `compile_program`, so that the next program can be traced and compiled meanwhile."""
    thread = ThreadPoolExecutor(1, "compiler")
    compiling = thread.submit(compile_program, lowered, on_cpu)
    # Several processes autotune together, so they must take their programs in one order.
    thread.shutdown(wait=n_processes > 1)
    return compiling


def enable_compilation_cache() -> None:
    """Keeps compiled programs between runs, unless the user has chosen a folder for them."""
    if _cache_in_use() is not None:
        return
    folder = cache_folder() / "xla"
    with contextlib.suppress(OSError):  # a read-only home only costs the time to compile
        folder.mkdir(parents=True, exist_ok=True)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
        trim_cache(folder, MAX_CACHE_BYTES)


def trim_cache(folder: Path, most_bytes: int) -> None:
    """Keeps the programs used last. JAX's own limit needs locks, which clusters may lack."""
    total = 0
    for path, stat in sorted(cached(folder), key=lambda e: -max(e[1].st_atime, e[1].st_mtime)):
        total += stat.st_size
        if total > most_bytes:
            path.unlink(missing_ok=True)


def cached(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for path in folder.rglob("*-cache"):
        with contextlib.suppress(FileNotFoundError):  # another run has dropped it
            yield path, path.stat()


@contextlib.contextmanager
def mending_cache() -> Iterator[None]:
    """JAX warns of an entry that a kill has torn, but never writes over it."""
    show = warnings.showwarning

    def drop_or_show(message: Any, *details: Any, **named: Any) -> None:
        torn, folder = _UNREADABLE.match(str(message)), _cache_in_use()
        if torn is None or folder is None:
            return show(message, *details, **named)
        with contextlib.suppress(OSError):
            for path in Path(folder).glob(f"{torn[1]}-*-cache"):  # it names only the program
                path.unlink(missing_ok=True)
        return None

    with warnings.catch_warnings():
        warnings.filterwarnings("always", _UNREADABLE.pattern)
        warnings.showwarning = drop_or_show
        yield


@contextlib.contextmanager
def lean_tracing() -> Iterator[None]:
    """Leaves out garbage collection and each operation's call stack."""
    was_collecting = gc.isenabled()
    gc.disable()
    frames = set_unstable_option("jax_traceback_in_locations_limit", 0)
    try:
        yield
    finally:
        set_unstable_option("jax_traceback_in_locations_limit", frames)
        if was_collecting:
            gc.enable()


def set_unstable_option(name: str, value: Any) -> Any:
    """Returns the value before. A JAX that has dropped the option is left as it is."""
    before = jax.config.values.get(name)
    if before is not None:
        jax.config.update(name, value)
    return before


def _cache_in_use() -> str | None:
    return jax.config.jax_compilation_cache_dir  # type: ignore[attr-defined]
