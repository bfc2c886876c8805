"""A test job's task: ring.py SECONDS PORT,PORT... NODE[=ADDRESS]... Each node listens, and connects to the next.

It runs on a node's own Python, as an ordinary user.
"""

from __future__ import annotations

import os
import select
import socket
import sys
import threading
import time
from contextlib import suppress


def serve(listeners: list[socket.socket], greeting: bytes, deadline: float) -> None:
    """Until the node before this one has been greeted, and has said the same back."""
    while listeners and (left := deadline - time.monotonic()) > 0:
        for listener in select.select(listeners, [], [], left)[0]:
            with suppress(OSError), listener.accept()[0] as peer:
                peer.settimeout(2)
                peer.sendall(greeting)
                if peer.recv(len(greeting), socket.MSG_WAITALL) == greeting:
                    return


def connect(node: str, ports: list[int], greeting: bytes, deadline: float) -> str:
    while True:
        for port in ports:
            try:
                with socket.create_connection((node, port), timeout=2) as peer:
                    if peer.recv(len(greeting), socket.MSG_WAITALL) == greeting:
                        peer.sendall(greeting)
                        return "connected"
                why = "another program answers"
            except OSError as error:
                why = error.strerror or "no answer"
        if time.monotonic() > deadline:
            return f"cannot reach {node}:{ports[-1]}: {why}"
        time.sleep(0.2)


def main(seconds: str, port_list: str, *nodes: str) -> None:
    me, greeting = os.environ["SLURMD_NODENAME"], f"labslurm {os.environ['SLURM_JOB_ID']}".encode()
    ports, deadline = list(map(int, port_list.split(","))), time.monotonic() + float(seconds)
    listeners = []
    for port in ports:
        with suppress(OSError):
            listeners.append(socket.create_server(("", port)))
    server = threading.Thread(target=serve, args=(listeners, greeting, deadline))
    server.start()
    names = [node.partition("=")[0] for node in nodes]
    following = nodes[(names.index(me) + 1) % len(nodes)].rpartition("=")[2]
    print(me, connect(following, ports, greeting, deadline))
    server.join()


if __name__ == "__main__":
    main(*sys.argv[1:])
