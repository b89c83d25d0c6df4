"""DouZero's files as they really are, damaged, and hostile."""

import io
import os
import pickle
import zipfile

import numpy as np
import pytest

from jaxmarl_envs import InputError
from jaxmarl_envs.doudizhu import SEATS, format_cards
from jaxmarl_port.doudizhu import torch_file
from jaxmarl_port.doudizhu.checkpoints import read_checkpoints, tensor_shapes
from jaxmarl_port.doudizhu.torch_file import encode_state_dict, read_torch_file
from jaxmarl_port.learners.dmc.stored import read_any_deals

DECK = [card for card in [*range(3, 15), 17] for _ in range(4)] + [20, 30]
HANDS = ["33334444555566667777", "88889999TTTTJJJJQ", "QQQKKKKAAAA2222BR"]


def deal(convert=list):
    hands = map(convert, (DECK[:20], DECK[20:37], DECK[37:], DECK[:3]))
    return dict(zip([*SEATS, "three_landlord_cards"], hands, strict=True))


def state_dict(seat, value=0.5):
    return {name: np.full(shape, value, np.float32) for name, shape in tensor_shapes(seat).items()}


def write_seats(folder, name="{}.ckpt", value=0.5):
    for seat in range(3):
        (folder / name.format(SEATS[seat])).write_bytes(encode_state_dict(state_dict(seat, value)))


def with_pickle(content, edit):
    source, edited = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    with zipfile.ZipFile(edited, "w") as archive:
        for name in source.namelist():
            data = source.read(name)
            archive.writestr(name, edit(data) if name.endswith(".pkl") else data)
    return edited.getvalue()


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize("convert", [list, np.array, lambda cards: list(np.array(cards, "i2"))])
def test_pickled_deals(tmp_path, protocol, convert):
    (tmp_path / "deals.pkl").write_bytes(pickle.dumps([deal(convert)] * 2, protocol))
    deals = read_any_deals(tmp_path / "deals.pkl")
    assert [[format_cards(hand) for hand in hands] for hands in deals] == [HANDS] * 2


def test_the_content_tells_text_from_a_pickle(tmp_path):
    (tmp_path / "a").write_bytes(pickle.dumps([deal()]))
    (tmp_path / "b").write_text("\r\n" + " | ".join(HANDS).lower() + "\r\n", "utf-8-sig")
    np.testing.assert_array_equal(read_any_deals(tmp_path / "a"), read_any_deals(tmp_path / "b"))


def test_a_broken_deal_is_named(tmp_path):
    (tmp_path / "deals.pkl").write_bytes(pickle.dumps([deal(), deal() | {"landlord": [3]}]))
    with pytest.raises(InputError, match=r"deals\.pkl: Deal 2: .*landlord has 1 cards"):
        read_any_deals(tmp_path / "deals.pkl")


@pytest.mark.parametrize("form", ["deals", "old checkpoint", "checkpoint"])
def test_nothing_in_a_file_runs(tmp_path, form):
    content = pickle.dumps([MakesAFolder(tmp_path / "ran")])
    if form == "checkpoint":
        content = with_pickle(encode_state_dict({}), lambda _, payload=content: payload)
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=r"asks to run \w+\.mkdir"):
        (read_any_deals if form == "deals" else read_checkpoints)(tmp_path / "file")
    assert not (tmp_path / "ran").exists()


def test_arrays_of_objects_are_refused(tmp_path):
    (tmp_path / "deals.pkl").write_bytes(pickle.dumps([deal(lambda c: np.array(c, object))]))
    with pytest.raises(InputError, match="is not a file of DouZero's deals"):
        read_any_deals(tmp_path / "deals.pkl")


def test_any_cut_is_bad_input(tmp_path):
    checkpoint = encode_state_dict({"a": np.ones((2, 3))})
    for content, read in ((pickle.dumps([deal()]), read_any_deals), (checkpoint, read_torch_file)):
        for length in range(0, len(content) - 1, 7):
            (tmp_path / "cut.pkl").write_bytes(content[:length])
            with pytest.raises(InputError, match="cut short"):
                read(tmp_path / "cut.pkl")


def test_a_view_cannot_leave_its_storage(tmp_path):
    write_seats(tmp_path)
    path, no_offset = tmp_path / "landlord.ckpt", pickle.BINPERSID + pickle.BININT + b"\0"
    moved = with_pickle(path.read_bytes(), lambda data: data.replace(no_offset, b"QJ\1", 1))
    path.write_bytes(moved)
    with pytest.raises(InputError, match=r"lstm\.weight_ih_l0 is damaged"):
        read_checkpoints(tmp_path)


def test_a_file_that_unpacks_too_far_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(torch_file, "MAX_UNPACKED_BYTES", 2**20)
    write_seats(tmp_path)
    with pytest.raises(InputError, match="unpacks to more than 1 MiB"):
        read_checkpoints(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dense3.bias": None}, r"dense3\.bias is missing"),
        ({"dense1.weight": np.zeros((512, 501))}, r"dense1\.weight has shape \(512, 501\), not"),
        ({"dense6.bias": np.array([np.nan])}, r"dense6\.bias holds NaN"),
        ({"dense7.bias": np.zeros(1)}, r"dense7\.bias is not part"),
    ],
)
def test_a_wrong_tensor_is_named(tmp_path, change, message):
    write_seats(tmp_path)
    tensors = {name: x for name, x in (state_dict(2) | change).items() if x is not None}
    (tmp_path / "landlord_up.ckpt").write_bytes(encode_state_dict(tensors))
    with pytest.raises(InputError, match=rf"landlord_up\.ckpt, the tensor {message}"):
        read_checkpoints(tmp_path)


def test_which_files_are_read(tmp_path):
    with pytest.raises(InputError, match=r"has no landlord\.ckpt"):
        read_checkpoints(tmp_path)
    write_seats(tmp_path, "{}_weights_900.ckpt", 1)
    write_seats(tmp_path, "{}_weights_1000.ckpt", 2)
    assert [tensors["dense6.bias"][0] for tensors in read_checkpoints(tmp_path)] == [2, 2, 2]
    with pytest.raises(InputError, match="name the folder that holds all three"):
        read_checkpoints(tmp_path / "landlord_weights_900.ckpt")


@pytest.mark.slow
@pytest.mark.parametrize("as_zip", [True, False])
def test_what_torch_saves(tmp_path, as_zip):
    torch = pytest.importorskip("torch")
    base = torch.arange(24.0).reshape(4, 6)
    tensors = {
        "whole": base,
        "view": base[1:, ::2].T,
        "scalar": torch.tensor(3),
        "parameter": torch.nn.Parameter(base + 1),
        **{str(kind): base.to(kind) for kind in (torch.half, torch.bfloat16, torch.double)},
    }
    torch.save(tensors, tmp_path / "file", _use_new_zipfile_serialization=as_zip)
    for name, tensor in read_torch_file(tmp_path / "file").items():
        np.testing.assert_array_equal(tensor.read(), tensors.pop(name).detach().float())
    assert not tensors
