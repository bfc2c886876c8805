"""The host's addresses, and whether ports can be reached."""

from __future__ import annotations

import errno
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

RTM_NEWADDR, RTM_GETADDR, DUMP_REQUEST, IFA_LOCAL = 20, 22, 0x301, 2
_listeners: list[socket.socket] = []


def addresses() -> list[dict[str, str]]:
    """Ask the kernel itself, since a bare host may lack the `ip` command."""
    found: list[dict[str, str]] = []
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as link:
        link.send(struct.pack("=IHHIIB7x", 24, RTM_GETADDR, DUMP_REQUEST, 1, 0, socket.AF_INET))
        while True:
            data = link.recv(65536)
            while data:
                length, kind = struct.unpack_from("=IH", data)
                if kind != RTM_NEWADDR:
                    return found
                prefix, index = struct.unpack_from("=xBxxI", data, 16)
                address = socket.inet_ntoa(_attributes(data[24:length])[IFA_LOCAL])
                found.append({"interface": socket.if_indextoname(index), "cidr": f"{address}/{prefix}"})
                data = data[_aligned(length) :]


def _attributes(data: bytes) -> dict[int, bytes]:
    attributes = {}
    while data:
        length, kind = struct.unpack_from("=HH", data)
        attributes[kind] = data[4:length]
        data = data[_aligned(length) :]
    return attributes


def _aligned(length: int) -> int:
    return (length + 3) & ~3


def listen(ports: list[int]) -> list[int]:
    """Hold these ports open in place of those held before, and return the ones that are in use already."""
    while _listeners:
        _listeners.pop().close()
    taken = []
    for port in ports:
        try:
            _listeners.append(socket.create_server(("", port), backlog=4096))
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            taken.append(port)
    return taken


def knock(targets: list[tuple[str, int]]) -> list[str | None]:
    """For each address and port, why it cannot be reached, or None if it can."""

    def attempt(target: tuple[str, int]) -> str | None:
        try:
            socket.create_connection((target[0], target[1]), timeout=4).close()
        except OSError as error:
            return error.strerror or "no answer"
        return None

    with ThreadPoolExecutor(32) as pool:
        return list(pool.map(attempt, targets))
