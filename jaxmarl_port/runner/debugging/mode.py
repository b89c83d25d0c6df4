"""Turns `--debug` on, for the whole process, as host games are played in threads."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from jaxmarl_envs.errors import InputError
from jaxmarl_port.runner.compilation import enable_compilation_cache, set_unstable_option
from jaxmarl_port.runner.debugging.breakpoints import showing_numbers
from jaxmarl_port.runner.debugging.nans import tracking_nans
from jaxmarl_port.xla.eager import is_eager

WHAT_IT_DOES = (
    "Debugging: nothing is compiled, and the seeds take turns on one device. breakpoint() shows "
    "numbers, and a NaN in the loss or the weights is traced to its line. It is very slow, and "
    "slowest up to the first update."
)
_JAX_OPTIONS = {
    "jax_disable_jit": True,
    "jax_disable_most_optimizations": True,  # XLA still builds a kernel for each operation,
    "jax_persistent_cache_min_compile_time_secs": 0,  # and the next run need not
}


@contextmanager
def debugging(is_asked: bool) -> Iterator[None]:
    """JAX_DISABLE_JIT asks for it too."""
    with ExitStack() as undo:
        if is_asked or is_eager():
            enable_compilation_cache()
            for name, value in _JAX_OPTIONS.items():
                undo.callback(set_unstable_option, name, set_unstable_option(name, value))
            undo.enter_context(showing_numbers())
            undo.enter_context(tracking_nans())
        yield


def require_debuggable(options: Mapping[str, Any]) -> None:
    """Of those of a run's `options` that are known so far."""
    if not (options.get("debug") or is_eager()):
        return
    asked = "--debug" if options.get("debug") else "JAX_DISABLE_JIT"
    if (options.get("n_processes") or 1) > 1:
        raise InputError(f"{asked} runs on one device. Leave out --coordinator and its flags.")
    if (precision := options.get("precision", "float32")) != "float32":
        raise InputError(
            f"{asked} compiles nothing, and --precision {precision} is a change to the "
            "compiled program. Debug a float32 run, which may --init-from this one."
        )
