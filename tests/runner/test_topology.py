"""The private parts of JAX that give Gloo an address may change."""

import socket

import pytest
from jax._src import xla_bridge
from jax._src.lib import _jax

from jaxmarl_port.runner.cluster.topology import Peer, make_cpus_reachable


@pytest.mark.parametrize("lost", ["registering", "gloo"])
def test_a_jax_without_them_starts_and_says_what_to_do(lost, monkeypatch, caplog):
    monkeypatch.setattr(socket, "gethostbyname", lambda _: "127.0.1.1")
    monkeypatch.setattr(xla_bridge, "make_cpu_client", lambda: "the usual client")
    clients = []
    if lost == "registering":
        monkeypatch.delattr(xla_bridge, "register_backend_factory")
    else:
        monkeypatch.delattr(_jax, "make_gloo_tcp_collectives")
        monkeypatch.setattr(
            xla_bridge, "register_backend_factory", lambda _, make, **__: clients.append(make())
        )
    make_cpus_reachable([Peer("first", None, None, "192.0.2.1")], 0)
    assert f"give {socket.gethostname()} the address 192.0.2.1" in caplog.text
    assert clients == ["the usual client"] * (lost == "gloo")
