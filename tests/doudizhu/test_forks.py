"""DouZero's network as its forks save it, written by PyTorch."""

import argparse

import numpy as np
import pytest

from jaxmarl_envs import InputError
from jaxmarl_envs.doudizhu import SEATS
from jaxmarl_port import import_douzero, load_policy
from jaxmarl_port.cli import main
from jaxmarl_port.doudizhu.checkpoints import read_checkpoints, read_objective

pytestmark = pytest.mark.slow
torch = pytest.importorskip("torch")
models = pytest.importorskip("douzero.dmc.models")
nn = torch.nn


@pytest.fixture(scope="module")
def networks():
    return {seat: models.model_dict[seat]() for seat in SEATS}


def save_seats(folder, networks, saved=nn.Module.state_dict):
    for seat, network in networks.items():
        torch.save(saved(network), folder / f"{seat}.ckpt")


def save_tar(folder, networks, flags):
    by_seat = {seat: network.state_dict() for seat, network in networks.items()}
    torch.save({"model_state_dict": by_seat, "flags": flags}, folder / "model.tar")
    return folder / "model.tar"


def with_layers(network, **layers):
    return nn.ModuleDict(dict(network.named_children()) | layers).state_dict()


@pytest.mark.parametrize(
    "saved",
    [
        lambda net: nn.DataParallel(net).state_dict(),
        lambda net: nn.ModuleDict({"policy": nn.DataParallel(net)}).state_dict(),
        lambda net: with_layers(net, dense2=nn.DataParallel(net.dense2)),
        lambda net: {"state_dict": net.state_dict(), "device": torch.device("cuda", 1)},
        lambda net: torch.compile(nn.DataParallel(net), backend="eager").state_dict(),
    ],
)
def test_wrapped_weights_are_the_same_weights(tmp_path, networks, saved):
    save_seats(tmp_path, networks, saved)
    for arrays, network in zip(read_checkpoints(tmp_path), networks.values(), strict=True):
        np.testing.assert_equal(arrays, {k: v.numpy() for k, v in network.state_dict().items()})


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (lambda net: nn.ModuleDict({"bn1": nn.BatchNorm1d(8)}).state_dict(), "bn1.weight is not"),
        (lambda net: {"mask": torch.ones(2, dtype=bool)}, "mask is not part"),
        (lambda net: with_layers(net, dense2=nn.Linear(512, 8)), "dense2.weight has shape"),
        (lambda net: nn.ModuleDict({"q": net, "target": net}).state_dict(), "target.lstm"),
        (lambda net: with_layers(net, module=net), "module.lstm"),
    ],
)
def test_another_network_is_refused_as_one(tmp_path, networks, saved, cause):
    save_seats(tmp_path, networks, saved)
    with pytest.raises(InputError, match=f"{cause}.* another network"):
        read_checkpoints(tmp_path)


def test_seats_are_never_guessed_or_dropped_silently(tmp_path, networks, caplog):
    read_checkpoints(save_tar(tmp_path, networks | {"bidding": nn.Linear(1, 1)}, {}))
    assert "also holds bidding" in caplog.text
    in_a_list = [network.state_dict() for network in networks.values()]
    torch.save({"model_state_dict": in_a_list}, tmp_path / "model.tar")
    with pytest.raises(InputError, match="does not say which seat"):
        read_checkpoints(tmp_path)
    save_seats(tmp_path, networks | {"landlord": networks["landlord_up"]})
    with pytest.raises(InputError, match="another seat's"):
        read_checkpoints(tmp_path)


def test_where_the_objective_is_found(tmp_path, caplog):
    assert read_objective(tmp_path) is None
    assert read_objective(save_tar(tmp_path, {}, {"objective": "wp"})) == "wp"
    save_tar(tmp_path, {}, argparse.Namespace(objective="logadp"))
    assert read_objective(tmp_path) == "logadp"
    (tmp_path / "model.tar").write_bytes(b"PK")
    assert read_objective(tmp_path) is None
    assert "cut short" in caplog.text


@pytest.mark.parametrize(
    ("stored", "typed", "message"),
    [("wp", "adp", "is adp, but .* trained for wp"), ("mixed", None, "'mixed', which is not")],
)
def test_an_objective_in_doubt_is_refused(tmp_path, networks, stored, typed, message):
    save_seats(tmp_path, networks)
    for source in (save_tar(tmp_path, networks, {"objective": stored}), tmp_path):
        with pytest.raises(InputError, match=message):
            import_douzero(source, tmp_path / "run", objective=typed)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("flags", "typed", "objective"),
    [
        ({"objective": "wp"}, [], "wp"),
        ({"objective": "wp"}, ["--objective", "WP"], "wp"),
        ({}, ["--objective", "logadp"], "logadp"),
        ({}, [], "adp"),
    ],
)
def test_the_imported_objective(tmp_path, networks, caplog, flags, typed, objective):
    source = save_tar(tmp_path, networks, flags)
    assert main(["import", str(source), "--out", str(tmp_path / "run"), *typed]) == 0
    assert load_policy(tmp_path / "run").objective == objective
    assert ("adp is assumed" in caplog.text) == (not flags and not typed)
