import tracemalloc

import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.numpy

from jaxmarl_port import InputError
from jaxmarl_port.storage.checkpoint import Checkpoint, Checkpoints
from jaxmarl_port.storage.tensor_file import file_parts, read_arrays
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


def test_the_formats_own_library_reads_our_files_and_we_read_its(tmp_path):
    types = ["bool", "u1", "i1", "u2", "i2", "f2", "u4", "i4", "f4", "u8", "i8", "f8", jnp.bfloat16]
    arrays = {f"é/{np.dtype(dtype)}": TRANSPOSED.astype(dtype, order="C") for dtype in types}
    arrays |= {"scalar": np.array(7, np.int8), "empty": np.zeros((1, 0))}
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    ours.write_bytes(b"".join(file_parts(arrays)))
    safetensors.numpy.save_file(arrays, theirs)
    for found in (safetensors.numpy.load_file(ours), dict(read_arrays(theirs))):
        assert found.keys() == arrays.keys()
        for name, array in arrays.items():
            np.testing.assert_array_equal(found[name], array, strict=True)


def test_saving_copies_no_array_and_loading_holds_one_state(tmp_path):
    arrays, store = {str(i): np.ones(2**18) for i in range(8)}, Checkpoints(tmp_path)
    state = sum(array.nbytes for array in arrays.values())
    tracemalloc.start()
    for update in (1, 2):
        store.save(Checkpoint(update, arrays, "", 0.0, 0.0))
    saving = tracemalloc.get_traced_memory()[1]
    store.load_latest(to_train_on=True)
    loading = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert saving < 0.1 * state < state <= loading < 1.3 * state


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
