"""`--coordinator HOST:PORT`."""

import ipaddress
import re

from jaxmarl_envs.errors import InputError

_ADDRESS = re.compile(r"(?:\[([\w:.%]+)\]|([\w-]{1,63}(?:\.[\w-]{1,63})*\.?)):(\d{1,5})", re.ASCII)


def split_address(address: str) -> tuple[str, int]:
    """The host and the port. An IPv6 host is written in brackets."""
    match = _ADDRESS.fullmatch(address)
    if match is None or not 0 < int(match[3]) < 2**16:
        raise InputError(f"--coordinator must be HOST:PORT, such as node1:29500, not {address!r}.")
    return match[1] or match[2], int(match[3])


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
