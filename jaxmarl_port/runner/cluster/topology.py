"""Tells `jax.distributed` what it would guess wrongly: each process's GPUs, and its address."""

import contextlib
import ipaddress
import logging
import os
import socket
from collections.abc import Iterable
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from jaxmarl_port.options.address import is_loopback

logger = logging.getLogger(__name__)

_CHANGED_INTERNALS = (ImportError, AttributeError, TypeError)


class Peer(NamedTuple):
    """One process of the run."""

    machine: str
    visible_gpus: str | None  # as CUDA_VISIBLE_DEVICES lists them
    n_devices: int | None  # that it asks for
    address: str | None  # by which other machines reach it, if its links show one

    @classmethod
    def of_this_process(cls, links: Iterable[Connection], n_devices: int | None) -> "Peer":
        outward = (address for address in map(_own_address, links) if not is_loopback(address))
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        return cls(socket.gethostname(), visible, n_devices, next(outward, None))


def own_gpus(everyone: list[Peer], index: int) -> list[int] | None:
    """Among those that it sees. None leaves it all of them, as no other process sees the same."""
    own = everyone[index]
    sharers = [i for i, other in enumerate(everyone) if other[:2] == own[:2]]
    counts = [everyone[i].n_devices or 1 for i in sharers]
    if own.visible_gpus is not None:
        # With fewer than one each, a scheduler has given each its own under the same number.
        share = len(own.visible_gpus.split(",")) // len(sharers)
        counts = [min(everyone[i].n_devices or share, share) for i in sharers]
    if len(sharers) == 1 or not all(counts):
        return None
    rank = sharers.index(index)
    return list(range(sum(counts[:rank]), sum(counts[: rank + 1])))


def make_cpus_reachable(everyone: list[Peer], index: int) -> None:
    """Gloo listens at the address of the machine's own name, which Debian makes 127.0.1.1."""
    address = everyone[index].address or everyone[0].address  # over loopback, the machine is one
    with contextlib.suppress(OSError):
        if not is_loopback(socket.gethostbyname(socket.gethostname())):
            return
    if address is None:
        return
    try:
        _listen_at(address)
    except _CHANGED_INTERNALS:
        _warn_of_loopback(address)


def _listen_at(address: str) -> None:
    """JAX has no option for it, and any version may change these private names."""
    from jax._src import distributed, xla_bridge
    from jax._src.lib import _jax

    make_usual_client = xla_bridge.make_cpu_client

    def make_client() -> Any:
        try:
            client: Any = distributed.global_state.client
            return make_usual_client(_jax.make_gloo_tcp_collectives(client, hostname=address))
        except _CHANGED_INTERNALS:
            _warn_of_loopback(address)
            return make_usual_client()

    xla_bridge.register_backend_factory("cpu", make_client, priority=0, fail_quietly=False)


def _warn_of_loopback(address: str) -> None:
    """Not an error, as GPUs do without Gloo."""
    logger.warning(
        "This version of JAX cannot be told this machine's address, so other machines' CPU devices "
        "may not reach it. In /etc/hosts, give %s the address %s, or install an earlier jax.",
        socket.gethostname(),
        address,
    )


def _own_address(link: Connection) -> str:
    with socket.socket(fileno=os.dup(link.fileno())) as same:
        address = ipaddress.ip_address(same.getsockname()[0])
    return str(getattr(address, "ipv4_mapped", None) or address)
