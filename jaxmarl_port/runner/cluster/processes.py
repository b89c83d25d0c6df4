"""The processes of one run, and how their hosts keep in step.

Devices exchange gradients through `jax.distributed`. Hosts talk over links of their own, as JAX
answers a refusal or a lost process by aborting, without a message that a user could act on.
"""

import contextlib
import json
import os
import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NoReturn, Self

import jax

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import Config
from jaxmarl_port.runner.cluster.links import accept_others, connect_to_first, listening_address
from jaxmarl_port.runner.cluster.topology import Peer, make_cpus_reachable, own_gpus
from jaxmarl_port.runner.compilation import set_unstable_option
from jaxmarl_port.runner.signals import Interrupted

SILENCE_SECONDS = 30  # after which JAX gives up on a machine
_GRACE_SECONDS = 5  # for a process to act on bad news by itself
_DATA, _REFUSAL, _FAILURE, _FAREWELL = b"D", b"R", b"F", b"B"  # a message's first byte


class ProcessGroup:
    """All processes must make the same calls in the same order. By default there is only this one.

    While it is open, bad input on any process raises on all, and any other fault ends them all.
    """

    def __init__(self, index: int = 0, count: int = 1) -> None:
        self.index, self.count = index, count
        self._links: dict[int, Connection] = {}
        self._inboxes: dict[int, queue.SimpleQueue[bytes]] = {}
        self._listeners: list[threading.Thread] = []
        self._sending, self._ending = threading.Lock(), threading.Lock()
        self._has_left = threading.Event()

    @classmethod
    def join(cls, config: Config) -> Self:
        processes = cls(config.process_id or 0, config.n_processes or 1)
        if config.coordinator is None or processes.count == 1:
            return processes
        place, seconds = (config.coordinator, processes.count), config.join_seconds
        if processes.is_first:
            processes._links = accept_others(*place, seconds)
        else:
            processes._links = connect_to_first(*place, processes.index, seconds)
        processes._inboxes = {other: queue.SimpleQueue() for other in processes._links}
        for other in processes._links:
            processes._listeners.append(
                threading.Thread(None, processes._listen, args=[other], daemon=True)
            )
            processes._listeners[-1].start()
        return processes

    @property
    def is_first(self) -> bool:
        return self.index == 0

    def start_jax(self, config: Config) -> None:
        if config.coordinator is None or self.count == 1:
            return
        own = Peer.of_this_process(self._links.values(), config.n_devices)
        everyone = [Peer(*theirs) for theirs in self.all_gather(own)]
        make_cpus_reachable(everyone, self.index)
        set_unstable_option("jax_enable_preemption_service", False)  # it would take over SIGTERM
        # Only process 0 fills the cache, and its stored programs deadlock with others' fresh ones.
        jax.config.update("jax_enable_compilation_cache", False)
        try:
            jax.distributed.initialize(
                config.coordinator,
                self.count,
                self.index,
                local_device_ids=own_gpus(everyone, self.index),
                cluster_detection_method="deactivate",  # under SLURM it would hide all GPUs but one
                heartbeat_timeout_seconds=SILENCE_SECONDS,
                coordinator_bind_address=listening_address(config.coordinator),
            )
        except RuntimeError as error:
            if type(error) is not RuntimeError:
                raise
            raise InputError(
                "JAX has already started in this program, so it cannot join other machines. "
                "Call train once, and before making any array."
            ) from error
        jax.devices()  # all must ask together, and the first may soon build a game alone

    def collect(self, content: bytes) -> list[bytes]:
        """Every process's `content` on the first, and nothing on the others."""
        if self.is_first:
            return [content, *map(self._receive, self._links)]
        self._send(_DATA + content)
        return []

    def announce(self, content: bytes) -> bytes:
        """The first process's `content`."""
        if not self.is_first:
            return self._receive(0)
        self._send(_DATA + content)
        return content

    def hand_out(self, content_for: Callable[[int], bytes]) -> bytes:
        """What the first process has for this one, by its index. The first itself gets nothing."""
        if not self.is_first:
            return self._receive(0)
        for other in self._links:
            self._send(_DATA + content_for(other), to=[other])
        return b""

    def all_gather(self, value: Any) -> list[Any]:
        """Every process's `value`, which JSON must be able to hold."""
        values = self.collect(json.dumps(value).encode())
        return json.loads(self.announce(b"[" + b",".join(values) + b"]"))

    def wait(self) -> None:
        """Returns once all have come this far."""
        self.all_gather(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if not self._links:
            return
        if not (error is None or isinstance(error, InputError | Interrupted)):
            time.sleep(0.5)  # if a lost process is the cause, its listener says so first
            if not isinstance(error, OSError | KeyboardInterrupt):
                traceback.print_exception(error)
            summary = traceback.format_exception_only(error)[0].strip().partition("\n")[0]
            reason = _with_advice(f"Process {self.index} failed with {summary}")
            self._end(_FAILURE, reason, tells_others=True)
        if isinstance(error, InputError):
            self._send(_REFUSAL + str(error).encode())
        self._has_left.set()
        self._send(_FAREWELL)
        self._wait_for_listeners()
        for link, listener in zip(self._links.values(), self._listeners, strict=True):
            if not listener.is_alive():
                link.close()
        jax.distributed.shutdown()

    def _send(self, message: bytes, to: list[int] | None = None) -> None:
        with self._sending:
            for other in to or self._links:
                with contextlib.suppress(OSError):  # its listener deals with a lost process
                    self._links[other].send_bytes(message)

    def _receive(self, other: int) -> bytes:
        message = self._inboxes[other].get()
        if message[:1] == _REFUSAL:
            raise InputError(message[1:].decode())
        return message[1:]

    def _listen(self, other: int) -> None:
        """A thread, as the main one may be waiting in a collective for a process that has gone."""
        while True:
            try:
                message = self._links[other].recv_bytes()
            except (EOFError, OSError):
                message = _FAILURE + _with_advice(f"Process {other} has died").encode()
            kind = message[:1]
            if kind == _DATA:
                self._inboxes[other].put(message)
                continue
            if kind == _REFUSAL:
                for inbox in self._inboxes.values():
                    inbox.put(message)
                if self._has_left.wait(_GRACE_SECONDS):
                    continue
            if kind == _FAREWELL or self._ending.locked():
                return
            self._end(kind, message[1:].decode())

    def _end(self, kind: bytes, reason: str, tells_others: bool = False) -> NoReturn:
        """Neither a collective nor JAX's exit can be cancelled. Files are written atomically."""
        self._ending.acquire()  # any second caller waits here for the exit
        print(f"error: {reason}", file=sys.stderr, flush=True)
        if self.is_first or tells_others:
            self._send(kind + reason.encode())
        if self.is_first:  # whose exit would abort the others before they can say why
            self._wait_for_listeners()
        os._exit(2 if kind == _REFUSAL else 1)

    def _wait_for_listeners(self) -> None:
        deadline = time.monotonic() + _GRACE_SECONDS
        for listener in self._listeners:
            if listener is not threading.current_thread():
                listener.join(max(deadline - time.monotonic(), 0))


def _with_advice(cause: str) -> str:
    return f"{cause.rstrip('.')}. All stop; --resume continues from the last checkpoint."
