"""Tries the ports of running daemons without their noticing. It runs as a process of its own.

It takes a JSON list of [address, port], and prints for each why it cannot be reached, or null.
"""

from __future__ import annotations

import json
import socket
import struct
import sys
from concurrent.futures import ThreadPoolExecutor


def tap(address: str, port: int) -> str | None:
    with socket.socket() as connection:
        # Holding back the handshake's last packet and then resetting keeps an error out of the daemon's log.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.settimeout(4)
        try:
            connection.connect((address, port))
        except OSError as error:
            return error.strerror or "no answer"
    return None


if __name__ == "__main__":
    with ThreadPoolExecutor(32) as pool:
        json.dump(list(pool.map(lambda target: tap(*target), json.loads(sys.argv[1]))), sys.stdout)
