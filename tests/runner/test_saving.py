"""Checkpoints are written beside training, and a resume needs no more memory than a start."""

import errno
import gc
import sys
import threading
from types import SimpleNamespace

import jax
import numpy as np
import pytest

from jaxmarl_port import train
from jaxmarl_port.runner import saver, trainer
from jaxmarl_port.storage.checkpoint import Checkpoints
from tests.runner.test_machines import machines, outcomes
from tests.toy import ToyConfig

BATCH = 1237  # by which the state's largest array is known


def toy(out, on_row=None, **options):
    options = {"seeds": 3, "n_devices": 1, "eval_every": 1, "schedule_updates": 9} | options
    return train(ToyConfig(out=out, batch_size=BATCH, **options), quiet=True, on_row=on_row)


@pytest.mark.parametrize("side_by_side", ["0", "1"])
def test_training_goes_on_during_a_save_and_leaves_its_content_alone(
    side_by_side, tmp_path, monkeypatch
):
    monkeypatch.setenv("JAXMARL_PORT_VMAP", side_by_side)
    save, trained_on, written = Checkpoints.save, threading.Event(), {}

    def slow_save(self, checkpoint):
        if checkpoint.update > 1:
            assert trained_on.wait(60)
        save(self, checkpoint)
        written[checkpoint.update] = Checkpoints(tmp_path / "long" / "checkpoints").load_latest()

    def on_row(row):
        if row["update"] == 8:
            trained_on.set()

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "save", slow_save)
        toy(tmp_path / "long", on_row, updates=9, checkpoint_seconds=0)
    assert list(written)[:2] == [1, 2]
    short = Checkpoints(toy(tmp_path / "short", updates=2).folder / "checkpoints").load_latest()
    np.testing.assert_equal(written[2].arrays, short.arrays)
    assert written[2].metrics_csv == short.metrics_csv


def test_a_save_that_fails_in_the_background_ends_the_run(tmp_path, monkeypatch):
    save = Checkpoints.save

    def fill_the_disk(self, checkpoint):
        if checkpoint.update > 1:
            raise OSError(errno.ENOSPC, "No space left on device")
        save(self, checkpoint)

    monkeypatch.setattr(Checkpoints, "save", fill_the_disk)
    with pytest.raises(OSError, match="No space left"):
        toy(tmp_path, updates=10**9, checkpoint_seconds=0)
    assert Checkpoints(tmp_path / "checkpoints").load_latest().update == 1


@pytest.mark.parametrize(
    ("copying", "writing", "shares_cores", "gap"),
    [(0.1, 0.2, True, 30), (2, 6, True, 240), (2, 6, False, 60)],
)
def test_a_dear_checkpoint_is_followed_by_a_longer_gap(
    copying, writing, shares_cores, gap, monkeypatch
):
    clock = SimpleNamespace(now=0.0)
    clock.monotonic = clock.thread_time = lambda: clock.now
    monkeypatch.setattr(saver, "time", clock)

    def spend(seconds):
        clock.now += seconds

    saving = saver.Saver(0, seconds=30)
    saving.shares_cores = shares_cores
    saving.begin(1, lambda: spend(copying) or (lambda: spend(writing)))
    saving.finish()
    spend(gap - 1)
    assert not saving.is_due()
    spend(2)
    assert saving.is_due()


@pytest.mark.parametrize("how", ["resume", "init_from"])
def test_no_other_state_is_on_the_devices_when_one_is_restored(how, tmp_path, monkeypatch):
    first, scatter, found = toy(tmp_path / "first", updates=2), trainer.scatter, []

    def states():
        gc.collect()
        return sum(BATCH in array.shape for array in jax.live_arrays())

    def counting_scatter(*arguments):
        found.append(states() - at_rest)
        restored = scatter(*arguments)
        found.append(states() - at_rest)
        return restored

    monkeypatch.setattr(trainer, "scatter", counting_scatter)
    at_rest = states()
    if how == "resume":
        toy(first.folder, updates=4, resume=True)
    else:
        toy(tmp_path / "second", updates=2, init_from=first.folder)
    assert found[0] == 0 < found[1]


COUNTING_TOY = """
import sys
from jaxmarl_port import train_command
from jaxmarl_port.runner.cluster.processes import ProcessGroup
from tests.toy import ToyConfig
receive, messages = ProcessGroup._receive, []
ProcessGroup._receive = lambda *link: messages.append(receive(*link)) or messages[-1]
status = train_command(ToyConfig)
print("Received", sum(map(len, messages)), file=sys.stderr)
sys.exit(status)
"""


@pytest.mark.slow
def test_another_process_is_sent_only_its_own_seeds(tmp_path):
    options = {"seeds": 4, "batch_size": 100_000, "schedule_updates": 4, "final_episodes": 2}
    train(ToyConfig(out=tmp_path, updates=2, n_devices=1, **options), quiet=True)
    program = [sys.executable, "-c", COUNTING_TOY]
    with machines(tmp_path, [1, 1], program=program, updates=4, **options) as processes:
        statuses, said = outcomes(processes)
    assert statuses == [0, 0], said
    of_one_seed = 4 * options["batch_size"]
    assert 2 < int(said[1].partition("Received")[2].split()[0]) / of_one_seed < 2.1
