import contextlib
import importlib
import os
import signal
import sys
import tempfile
from pathlib import Path

import jax
import pytest

from tests.compiling import describe_cpu, open_cache, optimise, set_option

# The tests and their subprocesses stay on the CPU. experiments/gpu_check.py is for a GPU.
set_option("jax_platforms", "cpu")
# Before any array exists, so that tests can lay seeds out on several devices.
jax.config.update("jax_num_cpu_devices", 8)
optimise(False)
jax.devices()  # XLA reads its flags now, whichever test comes first

if "PYTEST_XDIST_WORKER" not in os.environ:
    _kept = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jaxmarl_port_tests"
    # The user's cache is left alone, and no run of the tests trusts a game for the next.
    _scratch = tempfile.TemporaryDirectory(prefix="jaxmarl-port-tests-")
    os.environ["XDG_CACHE_HOME"] = _scratch.name
    try:
        _programs = open_cache(_kept / "xla", describe_cpu())
    except OSError:  # a read-only home
        _programs = open_cache(Path(_scratch.name), describe_cpu())
    set_option("jax_compilation_cache_dir", str(_programs))
    set_option("jax_persistent_cache_min_compile_time_secs", 0)
    # Under nohup or `&`, the runs that tests start would inherit these signals as ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """rlcard unzips its tables into its own folder at the first import, and workers would race."""
    with contextlib.suppress(ImportError):
        importlib.import_module("rlcard.games.doudizhu.utils")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """A hook and not a fixture, so that it comes before the fixtures of every scope."""
    is_marked = any(map(item.get_closest_marker, ("optimised", "learning")))
    optimise(is_marked)


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """An empty current folder, for code that is edited and imported again."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]
