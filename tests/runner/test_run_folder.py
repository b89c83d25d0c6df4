"""A run folder is never harmed."""

import errno
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from jaxmarl_port import HtsConfig, InputError, load_policy, train
from jaxmarl_port.core.methods import config_class
from jaxmarl_port.runner.resume import reconcile
from jaxmarl_port.storage import lock
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.migrations import restore
from jaxmarl_port.storage.stored import StoredRun
from tests.processes import ROOT, TOY, checkpoints, contents
from tests.toy import ToyConfig

OPTIONS = {"seeds": 2, "n_devices": 1, "schedule_updates": 25, "final_episodes": 8}
N_SEQUENCES = int(os.environ.get("JAXMARL_PORT_SEQUENCES", 6))


def toy(out, updates, **options):
    return train(ToyConfig(out=out, updates=updates, resume=True, **OPTIONS | options), quiet=True)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return toy(tmp_path_factory.mktemp("finished"), 30).folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def test_results_without_a_checkpoint_are_not_trained_over(folder):
    shutil.rmtree(folder / "checkpoints")
    before = contents(folder)
    with pytest.raises(InputError, match="has results but no checkpoint"):
        toy(folder, 40)
    assert contents(folder) == before


def test_files_that_we_did_not_write_are_ignored_and_kept(folder):
    policy, first = load_policy(folder), checkpoints(folder)[0].read_bytes()
    names = ["update_best", "update_0000009999", "update_0000000030 (copy)", "update_0000000031"]
    theirs = {folder / "checkpoints" / f"{name}.safetensors": first for name in names}
    theirs[folder / ".1st draft.partial"] = b"notes"
    for path, content in theirs.items():
        path.write_bytes(content)
    assert load_policy(folder) == policy
    toy(folder, 60, checkpoint_seconds=0)
    in_the_way = folder / "checkpoints" / "update_0000000031.safetensors"
    theirs[Path(f"{in_the_way}.set-aside-1")] = theirs.pop(in_the_way)
    assert theirs.items() <= contents(folder).items()
    assert len(list((folder / "checkpoints").iterdir())) == len(names) + 2


def test_an_error_in_reading_is_not_damage(folder, monkeypatch):
    before, last, read = contents(folder), checkpoints(folder)[-1], Path.open

    def open_file(path, *how, **named):
        if path == last:
            raise OSError(errno.ESTALE, "Stale file handle", str(path))
        return read(path, *how, **named)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", open_file)
        for use in (lambda: toy(folder, 40), lambda: load_policy(folder)):
            with pytest.raises(OSError, match="Stale file handle"):
                use()
    assert contents(folder) == before


def test_what_a_fallback_would_overwrite_is_set_aside(folder, finished):
    checkpoints(folder)[-1].write_bytes(b"torn")
    before = set(contents(folder).values())
    toy(folder, 30)
    kept = {
        path.name.partition(".")[0]: path.read_bytes() for path in folder.rglob("*.set-aside-1")
    }
    assert kept.keys() == {"update_0000000030", "metrics", "summary"}
    assert set(kept.values()) <= before
    assert (folder / "metrics.csv").read_bytes() == (finished / "metrics.csv").read_bytes()


def test_a_rename_is_followed_by_a_sync_of_its_folder(folder, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    RunFolder(folder).write_summary({})
    assert synced == [(folder / "summary.json").stat().st_ino, folder.stat().st_ino]


def test_a_stored_run_that_has_lost_an_option_is_refused(tmp_path):
    folder = RunFolder(shutil.copytree(ROOT / "tests/released/format-1/mappo", tmp_path / "run"))
    stored = json.loads(folder.config.read_text())
    del stored["anneal_to"]
    folder.config.write_text(json.dumps(stored))
    with pytest.raises(InputError, match="It lacks anneal_to"):
        StoredRun.open(folder.path, config_class)
    with pytest.raises(InputError, match="It lacks anneal_to"):
        reconcile(config_class("mappo")(out=folder.path, resume=True), folder)


def test_a_preset_adds_no_game_option_to_a_stored_run():
    stored = HtsConfig(preset="paper", engine="envpool").as_json()
    assert stored["env_options"] == "stacked=True"
    assert restore(HtsConfig, stored | {"env_options": None}).env_options is None


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_without_flock_a_live_marker_keeps_others_out_and_a_dead_one_does_not(
    tmp_path, monkeypatch, number
):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("fcntl.flock", flock)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 1.5)
    marker = tmp_path / ".lease"
    with lock.locked(tmp_path):
        left_behind = marker.read_text()
        with pytest.raises(InputError, match=r"Another process .* holds .*\.lease"):
            ThreadPoolExecutor().submit(lock.locked(tmp_path).__enter__).result()
    assert socket.gethostname() in left_behind
    marker.write_text(left_behind.replace(socket.gethostname(), "another-node"))
    with lock.locked(tmp_path):
        assert "another-node" not in marker.read_text()
    assert not contents(tmp_path)


LONG = OPTIONS | {"updates": 600, "eval_every": 3, "checkpoint_seconds": 0.05}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    run = train(ToyConfig(out=tmp_path_factory.mktemp("unbroken"), **LONG), quiet=True)
    return (run.folder / "metrics.csv").read_bytes()


@dataclass
class Ordeal:
    """Random things that happen to one run."""

    folder: Path
    chance: random.Random
    unbroken: bytes

    def start(self):
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in LONG.items()]
        command = [*TOY, *flags, "--resume", "--out", self.folder]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def interrupt(self):
        """By a signal or a closed pipe, at a random row."""
        way = self.chance.choice(["SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGKILL", "pipe"])
        metrics, size = self.folder / "metrics.csv", self.chance.randrange(len(self.unbroken))
        with self.start() as process:
            process.stdout.readline()
            while way != "pipe" and process.poll() is None:
                if metrics.is_file() and metrics.stat().st_size > size:
                    process.send_signal(getattr(signal, way))
                    break
                time.sleep(0.002)
            if way == "pipe":
                process.stdout.close()
            else:
                assert b"Traceback" not in process.stdout.read()

    def tamper(self):
        """Returns contents that must survive, and a way to undo what makes a file unreadable."""
        ours = [self.folder / name for name in ("metrics.csv", "clock.csv", "summary.json")]
        ours = [path for path in [*ours, *checkpoints(self.folder)] if path.is_file()]
        if not ours:
            return [], lambda: None
        path, noise = self.chance.choice(ours), self.chance.randbytes(12)
        content = path.read_bytes()
        match self.chance.choice(["foreign", "flip", "cut", "resave", "delete", "unreadable"]):
            case "foreign":
                name = self.chance.choice(["update_best", "update_0000000700", "update_7"])
                (path.parent / f"{name}.safetensors").write_bytes(content + noise)
                return [content + noise], lambda: None
            case "flip":
                path.write_bytes(noise + content[12:])
                return [noise + content[12:]], lambda: None
            case "cut":
                path.write_bytes(content[: self.chance.randrange(len(content) + 1)])
            case "resave":
                path.write_bytes(content.replace(b",", b";").replace(b"\n", b"\r\n"))
            case "delete":
                shutil.rmtree(path.parent) if path.parent != self.folder else path.unlink()
            case "unreadable":  # for root too
                path.unlink()
                path.symlink_to(path.name)
                return [], lambda: (path.unlink(missing_ok=True), path.write_bytes(content))
        return [], lambda: None

    def resume(self):
        """Whether it finished. If not, it must have been refused with the folder unchanged."""
        before = contents(self.folder), sorted(self.folder.rglob("*"))
        with self.start() as process:
            said = process.stdout.read().decode()
        assert "Traceback" not in said
        if process.returncode == 0:
            assert (self.folder / "metrics.csv").read_bytes() == self.unbroken
            return True
        assert "error: " in said
        assert (contents(self.folder), sorted(self.folder.rglob("*"))) == before
        return False


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(N_SEQUENCES))
def test_a_run_ends_as_an_unbroken_one_or_is_refused_unchanged(seed, unbroken, tmp_path):
    chance = random.Random(seed)
    ordeal = Ordeal(tmp_path, chance, unbroken)
    for _ in range(chance.randint(1, 2)):
        ordeal.interrupt()
    if chance.random() < 0.15:
        assert ordeal.resume()  # nothing but interruptions must ever be refused
    kept, undo = ordeal.tamper()
    if chance.random() < 0.5:
        ordeal.interrupt()
    is_unreadable = any(path.is_symlink() for path in tmp_path.rglob("*"))
    if not ordeal.resume() and is_unreadable:
        undo()
        assert ordeal.resume()
    assert set(kept) <= set(contents(tmp_path).values())
