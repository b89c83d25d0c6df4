import contextlib
import importlib
import os
import signal
import tempfile

import jax
import pytest

# The tests and their subprocesses stay on the CPU. experiments/gpu_check.py is for a GPU.
os.environ["JAX_PLATFORMS"] = "cpu"
jax.config.update("jax_platforms", "cpu")
# Before any array exists, so that tests can lay seeds out on several devices.
jax.config.update("jax_num_cpu_devices", 8)

# Tests share compiled programs with each other and their subprocesses, and leave the user's alone.
if "PYTEST_XDIST_WORKER" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="jaxmarl-port-tests-")
    os.environ["XDG_CACHE_HOME"] = _cache.name
    # Under nohup or `&`, the runs that tests start would inherit these signals as ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """rlcard unzips its tables into its own folder at the first import, and workers would race."""
    with contextlib.suppress(ImportError):
        importlib.import_module("rlcard.games.doudizhu.utils")


@pytest.fixture(scope="module")
def quick_compiling():
    """For tests that spend their time compiling programs which then run once."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)
