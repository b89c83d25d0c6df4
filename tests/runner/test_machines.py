"""Real processes on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import jax
import numpy as np
import psutil
import pytest

from jaxmarl_port import HtsConfig, InputError, load_policy, train
from jaxmarl_port.runner.cluster.processes import SILENCE_SECONDS, ProcessGroup
from jaxmarl_port.runner.cluster.topology import Peer, own_gpus
from jaxmarl_port.runner.devices import Layout
from jaxmarl_port.storage.checkpoint import Checkpoints
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.metrics import read_metrics
from tests.processes import ROOT, TOY, checkpoints, contents, run
from tests.toy import ToyConfig

# One seed, so that both processes share its batch and a loss strands the other in a collective.
SPLIT = {"seeds": 1, "schedule_updates": 25, "final_episodes": 50, "eval_every": 50}


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


@contextmanager
def machines(out, n_devices, address=None, enter=lambda index: [], program=TOY, **options):
    """A process for each count of `n_devices`. Only the first is told the real folder."""
    address, processes = address or free_address(), []
    with ExitStack() as stack:
        for index, count in enumerate(n_devices):
            place = {"coordinator": address, "n_processes": len(n_devices), "process_id": index}
            own = place | {"n_devices": count, "out": out / "unused" if index else out}
            flags = [f"--{k.replace('_', '-')}={v}" for k, v in (options | own).items()]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            pipes["env"] = os.environ | {
                # A cached program would hang the next start, so nothing may come here either.
                "JAX_COMPILATION_CACHE_DIR": str(out / "unused"),
                "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
            }
            processes.append(
                stack.enter_context(
                    subprocess.Popen([*enter(index), *program, "--resume", *flags], **pipes)
                )
            )
            stack.callback(processes[-1].kill)
        yield processes
    assert not (out / "unused").exists()


def outcomes(processes):
    said = [process.communicate(timeout=300)[1] for process in processes]
    return [process.returncode for process in processes], said


def saved_update(out):
    return Checkpoints(out / "checkpoints").load_latest().update


def wait_for_a_checkpoint(out, processes, after=0):
    deadline = time.monotonic() + 300
    while not checkpoints(out) or int(checkpoints(out)[-1].stem.split("_")[1]) <= after:
        assert all(process.poll() is None for process in processes), outcomes(processes)
        assert time.monotonic() < deadline
        time.sleep(0.01)


def assert_same_metrics(folder, expected_folder):
    found = read_metrics(folder / "metrics.csv")
    for name, expected in read_metrics(expected_folder / "metrics.csv").items():
        np.testing.assert_allclose(found[name], expected, atol=1e-5, rtol=1e-5)


@pytest.mark.slow
def test_a_split_batch_survives_a_kill_and_resumes_to_the_single_process_result(tmp_path):
    out = tmp_path / "run"
    with machines(out, [1, 1], updates=10**9, checkpoint_seconds=0, **SPLIT) as (first, second):
        wait_for_a_checkpoint(out, [first, second], after=50)
        second.kill()
        (status,), (said,) = outcomes([first])
    assert (status, "Traceback" in said) == (1, False), said
    assert "Process 1 has died" in said

    budget = saved_update(out) + 70
    with machines(out, [2, 2], updates=budget, **SPLIT) as processes:
        statuses, said = outcomes(processes)
    assert statuses == [0, 0], said
    assert "4 CPU devices in 2 processes, 4 to a seed" in said[0]

    alone = train(ToyConfig(updates=budget, n_devices=1, out=tmp_path / "one", **SPLIT), quiet=True)
    assert_same_metrics(out, alone.folder)
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["n_devices"], summary["n_processes"]) == (4, 2)
    expected = alone.summary["final"]["eval_return"]
    assert summary["final"]["eval_return"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
def test_a_signal_to_one_saves_all_seeds_and_one_process_goes_on_exactly(tmp_path):
    options = SPLIT | {"seeds": 2, "sweep": "lr=0.1,0.2", "nan_seed": 1}
    out = tmp_path / "run"
    with machines(out, [1, 2], updates=10**9, checkpoint_seconds=1e6, **options) as processes:
        wait_for_a_checkpoint(out, processes)
        processes[1].send_signal(signal.SIGTERM)
        statuses, said = outcomes(processes)
    assert statuses == [128 + signal.SIGTERM] * 2, said
    assert all(f"Stopped and saved at update {saved_update(out)}." in text for text in said)

    options |= {"updates": saved_update(out) + 70, "n_devices": 1, "resume": True}
    resumed, alone = (
        train(ToyConfig(out=folder, **options), quiet=True) for folder in (out, tmp_path / "one")
    )
    assert (out / "metrics.csv").read_text() == (alone.folder / "metrics.csv").read_text()
    assert resumed.summary["final"] == alone.summary["final"]


HTS = [sys.executable, ROOT / "experiments" / "hts.py"]
HOST = {"env": "gymnasium/CartPole-v1", "n_envs": 4, "rollout": 16, "minibatches": 1, "epochs": 1}
HOST |= {"width": 8, "workers": 1, "eval_every": 5, "eval_episodes": 4, "final_episodes": 4}


@pytest.mark.slow
def test_processes_with_seeds_of_their_own_play_a_host_game_as_one_does(tmp_path):
    out, options = tmp_path / "run", HOST | {"seeds": 3, "steps": 640}
    with machines(out, [1, 1], program=HTS, **options) as processes:
        statuses, said = outcomes(processes)
    assert statuses == [0, 0], said
    alone = train(HtsConfig(n_devices=1, out=tmp_path / "one", **options), quiet=True)
    assert (out / "metrics.csv").read_text() == (alone.folder / "metrics.csv").read_text()


@pytest.mark.slow
def test_processes_train_a_users_game_and_resume_it_with_its_stored_options(tmp_path):
    """Checking such a game starts JAX, which they must have joined by then."""
    out, game = tmp_path / "run", {"env": "jaxmarl_envs.levers:Levers"}
    for options in (HOST | game | {"seeds": 2, "steps": 64}, game | {"steps": 128}):
        options.pop("workers", None)
        with machines(out, [1, 1], program=HTS, **options) as processes:
            statuses, said = outcomes(processes)
        assert statuses == [0, 0], said
    assert RunFolder(out).finished_at() == 2


@pytest.mark.slow
def test_a_shared_host_game_outlives_no_process_and_goes_on(tmp_path):
    out = tmp_path / "run"
    options = HOST | {"seeds": 1, "schedule": "sync", "schedule_updates": 10}
    endless = options | {"steps": 10**9, "checkpoint_seconds": 0}
    with machines(out, [1, 1], program=HTS, **endless) as (first, second):
        wait_for_a_checkpoint(out, [first, second], after=10)
        workers = [psutil.Process(each.pid).children(recursive=True) for each in (first, second)]
        second.kill()
        (status,), (said,) = outcomes([first])
    assert (status, "Process 1 has died" in said) == (1, True), said
    assert all(workers)
    _, alive = psutil.wait_procs(workers[0] + workers[1], timeout=10)
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)

    alone = train(HtsConfig(steps=640, n_devices=1, out=tmp_path / "one", **options), quiet=True)
    shared = read_metrics(out / "metrics.csv")
    for name, expected in read_metrics(alone.folder / "metrics.csv").items():
        np.testing.assert_allclose(shared[name][:2], expected, atol=1e-4, rtol=1e-4)

    killed_at = saved_update(out)
    with machines(out, [1, 1], program=HTS, **endless) as processes:
        wait_for_a_checkpoint(out, processes, after=killed_at + 2)
        processes[1].send_signal(signal.SIGTERM)
        statuses, said = outcomes(processes)
    assert statuses == [128 + signal.SIGTERM] * 2, said
    assert f"from update {killed_at}" in said[0]


def refusals(*differences, **common):
    """Of processes that are turned away before JAX starts, so threads can play them."""
    common = {"coordinator": free_address(), "n_processes": len(differences)} | common
    configs = [ToyConfig(**common | {"process_id": i} | own) for i, own in enumerate(differences)]
    with ThreadPoolExecutor(len(configs)) as pool:
        return [future.exception(120) for future in [pool.submit(train, c) for c in configs]]


@pytest.mark.parametrize(
    ("differences", "message"),
    [
        (({}, {}, {"lr": 0.2}), "--lr is 0.1 on process 0, but 0.2 on process 2"),
        (({}, {"n_processes": 3}), "--n-processes is 3 there and 2 on process 0"),
        (({}, {}, {"process_id": 1}), "another has that --process-id"),
        (({}, {}, {}), "already holds a run"),
    ],
)
def test_all_are_refused_together(tmp_path, differences, message):
    (tmp_path / "config.json").write_text("{}")
    before = contents(tmp_path)
    for error in refusals(*differences, out=tmp_path):
        assert isinstance(error, InputError)
        assert message in str(error)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("present", "absent"), [(0, 1), (1, 0)])
def test_a_process_that_never_joins_is_named(tmp_path, present, absent):
    (error,) = refusals({"process_id": present}, n_processes=2, join_seconds=0.2, out=tmp_path)
    assert isinstance(error, TimeoutError)
    assert f"Process {absent} did not join" in str(error)
    assert not contents(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_processes": None}, "need all of"),
        ({"coordinator": None}, "need all of"),
        ({"coordinator": "127.0.0.1"}, "must be HOST:PORT"),
        ({"coordinator": "127.0.0.1:65536"}, "must be HOST:PORT"),
        ({"process_id": 2}, "must be below --n-processes"),
    ],
)
def test_bad_places(options, message):
    with pytest.raises(InputError, match=message):
        ToyConfig(**{"coordinator": free_address(), "n_processes": 2, "process_id": 0} | options)


def test_a_port_in_use_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        (error,) = refusals({}, coordinator=address, n_processes=2, out=tmp_path)
    assert "Cannot listen on port" in str(error)


def test_a_stored_run_never_says_where_to_connect(tmp_path):
    place = {"coordinator": free_address(), "n_processes": 2, "process_id": 1}
    folder = RunFolder(tmp_path)
    folder.write_config(ToyConfig(**place))
    stored = json.loads(folder.config.read_text())
    assert not stored.keys() & place.keys()
    folder.config.write_text(json.dumps(stored | place))
    assert not folder.read_identity().options.keys() & place.keys()


def test_every_process_must_have_work():
    with pytest.raises(InputError, match="work for 1 device"):
        Layout.spread(jax.devices()[:2], 1, lambda count: False, ProcessGroup(0, 2))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("victim", "number"), [(0, signal.SIGKILL), (2, signal.SIGKILL), (1, signal.SIGSTOP)]
)
def test_the_others_stop_whichever_is_lost(tmp_path, victim, number):
    with machines(tmp_path, [1, 1, 1], updates=10**9, batch_size=6, **SPLIT) as processes:
        wait_for_a_checkpoint(tmp_path, processes)
        processes[victim].send_signal(number)
        others = [process for process in processes if process is not processes[victim]]
        for process in others:
            process.communicate(timeout=2 * SILENCE_SECONDS)
    assert all(process.returncode != 0 for process in others)
    assert np.isfinite(load_policy(tmp_path))


@pytest.fixture
def two_hosts():
    """Gives the words that run a command on either. Each one's own name resolves to loopback."""
    spaces = [f"jaxmarl-{os.getpid()}-{index}" for index in range(2)]
    with ExitStack() as stack:
        for space in spaces:
            if not shutil.which("ip") or run("ip", "netns", "add", space).returncode:
                pytest.skip("network namespaces need iproute2 and root")
            stack.callback(run, "ip", "netns", "delete", space)
        link = f"link add wire netns {spaces[0]} type veth peer name wire netns {spaces[1]}"
        commands = [link]
        for index, space in enumerate(spaces):
            commands.append(f"-n {space} address add 10.77.0.{index + 1}/24 dev wire")
            commands += [f"-n {space} link set {device} up" for device in ("lo", "wire")]
        for command in commands:
            run("ip", *command.split(), check=True)
        rename = ["unshare", "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "-"]
        yield lambda index: ["ip", "netns", "exec", spaces[index], *rename]


@pytest.mark.slow
def test_machines_whose_own_names_resolve_to_loopback_train_one_run(tmp_path, two_hosts):
    out = tmp_path / "run"
    with machines(out, [1, 1], "10.77.0.1:29500", two_hosts, updates=70, **SPLIT) as processes:
        statuses, said = outcomes(processes)
    assert statuses == [0, 0], said
    assert "in 2 processes, 2 to a seed" in said[0]
    alone = train(ToyConfig(updates=70, n_devices=1, out=tmp_path / "one", **SPLIT), quiet=True)
    assert_same_metrics(out, alone.folder)


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        ([("a", None, None), ("b", None, None)], [None, None]),
        ([("a", None, 1), ("b", None, 1), ("a", None, None)], [[0], None, [1]]),
        ([("a", "0,1,2,3", None)] * 2, [[0, 1], [2, 3]]),
        ([("a", "4,5,6,7", 1), ("a", "4,5,6,7", 8)], [[0], [1, 2]]),
        ([("a", "0", None), ("a", "1", None)], [None, None]),
        ([("a", "0", 1)] * 2, [None, None]),  # as under --gpus-per-task
    ],
)
def test_processes_on_one_machine_take_different_gpus(places, expected):
    everyone = [Peer(*place, address=None) for place in places]
    assert [own_gpus(everyone, index) for index in range(len(places))] == expected


@pytest.mark.parametrize(("status", "requeues"), [(143, True), (0, False), (2, False)])
def test_the_manuals_slurm_script_goes_on_after_its_time_limit(tmp_path, status, requeues):
    script = (ROOT / "examples" / "slurm.sh").read_text()
    scheduler = f'srun() {{ return {status}; }}; scontrol() {{ echo "$@" >> calls; }}\n'
    run("bash", "-c", scheduler + script, cwd=tmp_path, env={"SLURM_JOB_ID": "7"})
    assert ("requeue 7" in (tmp_path / "calls").read_text()) == requeues
