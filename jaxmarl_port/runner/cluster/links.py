"""The connections from process 0 to each of the others, made before JAX starts.

They carry JSON and raw bytes, and never code.
"""

import contextlib
import json
import socket
import time
from multiprocessing.connection import Connection
from typing import Any

from jaxmarl_envs.errors import InputError
from jaxmarl_port.options.address import is_loopback, split_address

_RETRY_SECONDS = 0.1
_GREETING_SECONDS = 5
_GREETING_BYTES = 256


def accept_others(coordinator: str, n_processes: int, seconds: float) -> dict[int, Connection]:
    """By process id. The port is then free again, for JAX's own service."""
    deadline = time.monotonic() + seconds
    links: dict[int, Connection] = {}
    with _listen(coordinator) as server:
        while missing := [str(i) for i in range(1, n_processes) if i not in links]:
            server.settimeout(max(deadline - time.monotonic(), 1e-3))
            try:
                link = _as_link(server.accept()[0])
            except TimeoutError:
                _turn_away(links.values(), _absence(", ".join(missing), coordinator, seconds))
            if (greeting := _read_greeting(link)) is None:
                link.close()
                continue
            process_id, their_count = greeting
            if their_count != n_processes:
                problem = f"--n-processes is {their_count} there and {n_processes} on process 0"
            elif str(process_id) not in missing:
                problem = "another has that --process-id"
            else:
                links[process_id] = link
                continue
            error = InputError(f"Process {process_id} cannot join: {problem}. Correct it.")
            _turn_away([*links.values(), link], error)
    for link in links.values():
        send_json(link, None)
    return dict(sorted(links.items()))


def connect_to_first(
    coordinator: str, n_processes: int, process_id: int, seconds: float
) -> dict[int, Connection]:
    """Returns once every process has joined."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            link = _as_link(socket.create_connection(split_address(coordinator), _GREETING_SECONDS))
            break
        except OSError:
            if time.monotonic() > deadline:
                raise _absence("0", coordinator, seconds) from None
            time.sleep(_RETRY_SECONDS)
    try:
        send_json(link, [process_id, n_processes])
        if not link.poll(seconds + _GREETING_SECONDS):
            raise EOFError
        refusal = json.loads(link.recv_bytes(2**20))
    except (EOFError, OSError, ValueError):
        raise ConnectionError(
            f"{coordinator} did not answer as a waiting process 0 does. Check --coordinator"
        ) from None
    if refusal is not None:
        is_input, message = refusal
        raise InputError(message) if is_input else TimeoutError(message)
    return {0: link}


def send_json(link: Connection, value: Any) -> None:
    link.send_bytes(json.dumps(value).encode())


def listening_address(coordinator: str) -> str:
    """Every interface, as a machine's own name may not be the others' way to it; or loopback."""
    host, port = split_address(coordinator)
    return coordinator if is_loopback(host) else f"[::]:{port}"


def _listen(coordinator: str) -> socket.socket:
    host, port = split_address(coordinator)
    try:
        if is_loopback(host):
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            return socket.create_server((host, port), family=family)
        if socket.has_dualstack_ipv6():
            return socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True)
        return socket.create_server(("", port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another in --coordinator, "
            "and give --process-id 0 to one process only."
        ) from None


def _as_link(connected: socket.socket) -> Connection:
    connected.setblocking(True)
    connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return Connection(connected.detach())


def _read_greeting(link: Connection) -> tuple[int, int] | None:
    """A process's id and its count of processes, or None from a stranger such as a port scan."""
    with contextlib.suppress(EOFError, OSError, ValueError, TypeError):
        if link.poll(_GREETING_SECONDS):
            process_id, n_processes = map(int, json.loads(link.recv_bytes(_GREETING_BYTES)))
            return process_id, n_processes
    return None


def _turn_away(links: Any, error: Exception) -> Any:
    for link in links:
        with link, contextlib.suppress(OSError):
            send_json(link, [isinstance(error, InputError), str(error)])
    raise error from None


def _absence(process_ids: str, coordinator: str, seconds: float) -> TimeoutError:
    return TimeoutError(
        f"Process {process_ids} did not join at {coordinator} within {seconds:g} s. "
        "Check that it has started, or raise --join-seconds"
    )
