"""Real signals, to a process that holds a `StopRequest` open."""

import signal
import sys
import time
from contextlib import contextmanager

import pytest

from tests.processes import TOY, checkpoints, running

pytestmark = pytest.mark.slow

PROGRAM = """
import contextlib, ctypes, os, pathlib, signal, sys, time
from jaxmarl_port.runner.signals import StopRequest, as_a_command
ready, work, caller = pathlib.Path(sys.argv[1]), *sys.argv[2:]

def save():
    ready.touch()
    while not ready.with_name("go").exists():
        time.sleep(0.01)

def deadlock():
    mutex, libc = ctypes.create_string_buffer(64), ctypes.CDLL(None)
    libc.pthread_mutex_lock(mutex)
    ready.touch()
    libc.pthread_mutex_lock(mutex)

def compute():
    import jax
    def endless(x):
        return jax.lax.while_loop(lambda x: x < 2, jax.lax.sin, x)
    compiled = jax.jit(endless).lower(1.0).compile()
    ready.touch()
    float(compiled(1.0))

try:
    with as_a_command() if caller == "command" else contextlib.nullcontext():
        with StopRequest() as stop:
            globals()[work]()
    print("saved after signal", stop.signal_number, file=sys.stderr)
except KeyboardInterrupt:
    print("the caller lives", file=sys.stderr)
assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
assert signal.set_wakeup_fd(-1) == -1
"""
BEYOND_AN_ECHO = 1.5  # seconds


@contextmanager
def signalled_twice(folder, work, caller, number=signal.SIGINT, gap=BEYOND_AN_ECHO):
    ready = folder / "ready"
    with running(sys.executable, "-c", PROGRAM, ready, work, caller, until=ready.exists) as live:
        time.sleep(0.2)
        live.send_signal(number)
        time.sleep(gap)
        assert live.poll() is None
        live.send_signal(number)
        yield live


@pytest.mark.parametrize(
    ("work", "caller"), [("compute", "command"), ("deadlock", "command"), ("deadlock", "program")]
)
def test_a_second_ctrl_c_ends_a_process_that_is_stuck_outside_python(work, caller, tmp_path):
    with signalled_twice(tmp_path, work, caller) as live:
        said = live.communicate(timeout=3 if caller == "command" else 30)[1]
    assert live.returncode == 130
    assert said.index("Ctrl-C again ends it at once") < said.index("Ended without saving")


def test_a_users_program_gets_an_exception_and_lives(tmp_path):
    with signalled_twice(tmp_path, "save", "program") as live:
        said = live.communicate(timeout=30)[1]
    assert (live.returncode, said.splitlines()[-1]) == (0, "the caller lives")


@pytest.mark.parametrize(
    ("number", "gap"), [(signal.SIGINT, 0.1), (signal.SIGTERM, BEYOND_AN_ECHO)]
)
def test_an_echo_or_a_schedulers_repeat_does_not_cut_the_save(number, gap, tmp_path):
    with signalled_twice(tmp_path, "save", "command", number, gap) as live:
        time.sleep(BEYOND_AN_ECHO)
        (tmp_path / "go").touch()
        said = live.communicate(timeout=30)[1]
    assert (live.returncode, said.splitlines()[-1]) == (0, f"saved after signal {number}")


def test_a_run_that_is_ended_while_saving_keeps_its_earlier_checkpoint(tmp_path):
    slow_disk = f"""
import os, pathlib, runpy, sys, time
folder = pathlib.Path({str(tmp_path)!r})
def sync(descriptor, sync=os.fsync):
    whole = {{path.suffix == ".safetensors" for path in folder.glob("run/checkpoints/*")}}
    if whole == {{True, False}}:
        (folder / "saving").touch()
        time.sleep(300)
    sync(descriptor)
os.fsync = sync
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
"""
    out = tmp_path / "run"
    options = ["--updates", "1e9", "--checkpoint-seconds", 0, "--out", out]
    command = [sys.executable, "-c", slow_disk, TOY[1], *options]
    with running(*command, until=(tmp_path / "saving").exists) as live:
        before = {path: path.read_bytes() for path in checkpoints(out)}
        live.send_signal(signal.SIGINT)
        time.sleep(BEYOND_AN_ECHO)
        live.send_signal(signal.SIGINT)
        said = live.communicate(timeout=3)[1]
    assert (live.returncode, "Traceback" in said) == (130, False)
    assert {path: path.read_bytes() for path in checkpoints(out)} == before != {}
