import numpy as np
import pytest

from jaxmarl_port import InputError
from jaxmarl_port.storage.checkpoint import Checkpoint, Checkpoints
from jaxmarl_port.storage.trees import from_named_arrays

TRANSPOSED = np.arange(6, dtype=np.float32).reshape(2, 3).T


def save(store, update):
    arrays = {"w": TRANSPOSED + update, "flag": np.array([True]), "empty": np.zeros((1, 0))}
    store.save(Checkpoint(update, arrays, f"rows to {update}\n", 1.0, 2.0))


def test_the_last_two_are_kept_and_the_latest_comes_back_whole(tmp_path):
    store = Checkpoints(tmp_path)
    for update in (9, 10, 11):
        save(store, update)
    loaded = Checkpoints(tmp_path).load_latest()
    assert len(list(tmp_path.iterdir())) == 2
    assert (loaded.update, loaded.metrics_csv, loaded.train_s) == (11, "rows to 11\n", 2.0)
    np.testing.assert_array_equal(loaded.arrays["w"], TRANSPOSED + 11)


def test_no_cut_or_flipped_bit_gives_wrong_content(tmp_path):
    store = Checkpoints(tmp_path)
    save(store, 1)
    save(store, 2)
    last = max(tmp_path.iterdir())
    whole = last.read_bytes()
    rng = np.random.default_rng(0)
    for position in range(len(whole)):
        flipped = bytearray(whole)
        flipped[position] ^= 1 << rng.integers(8)
        for damaged in (whole[:position], flipped):
            last.write_bytes(damaged)
            assert Checkpoints(tmp_path).load_latest().update == 1


def test_only_damaged_checkpoints_are_an_error_and_stay(tmp_path):
    save(Checkpoints(tmp_path), 1)
    (only,) = tmp_path.iterdir()
    only.write_bytes(b"")
    with pytest.raises(InputError, match="Every checkpoint"):
        Checkpoints(tmp_path).load_latest()
    assert only.exists()


@pytest.mark.parametrize(("arrays", "found"), [({}, "missing"), ({"a/w": TRANSPOSED}, "float32")])
def test_an_array_that_does_not_fit_is_named(arrays, found):
    with pytest.raises(InputError, match=f"a/w is {found}"):
        from_named_arrays(arrays, {"a": {"w": np.zeros((2, 3), np.float32)}})
