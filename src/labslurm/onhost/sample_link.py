"""How a node's sampler talks to the controller's collector: one question and one answer, each a signed line of JSON.

The key is root's alone. Each end picks half of a nonce, so that nothing can be played back, whatever the clocks say.
"""

from __future__ import annotations

import hmac
import json
import os
import socket
import time
from collections.abc import Callable
from typing import Any

SECONDS = 2
MOST_BYTES = 2**18


def ask(address: tuple[str, int], key: str, question: Any) -> Any:
    deadline = time.monotonic() + SECONDS
    with socket.create_connection(address, SECONDS) as peer:
        link = _Link(peer, key, deadline, "sampler")
        link.send(question)
        return link.receive()


def answer(peer: socket.socket, key: str, respond: Callable[[Any], Any]) -> None:
    link = _Link(peer, key, time.monotonic() + SECONDS, "collector")
    link.send(respond(link.receive()))


class _Link:
    """Whatever goes wrong is an OSError."""

    def __init__(self, peer: socket.socket, key: str, deadline: float, side: str) -> None:
        self._peer, self._key, self._deadline, self._unread = peer, key.encode(), deadline, b""
        self._side, self._other = side, "collector" if side == "sampler" else "sampler"
        own = os.urandom(16).hex().encode()
        peer.settimeout(SECONDS)
        peer.sendall(own + b"\n")
        theirs = self._line()
        self._nonce = b" ".join((own, theirs) if side == "sampler" else (theirs, own))

    def send(self, message: Any) -> None:
        text = json.dumps(message).encode()
        self._peer.sendall(b"%s %s\n" % (self._signature(self._side, text), text))

    def receive(self) -> Any:
        signature, _, text = self._line().partition(b" ")
        if not hmac.compare_digest(signature, self._signature(self._other, text)):
            raise ConnectionError(f"the {self._other} has another key")
        return json.loads(text)

    def _signature(self, side: str, text: bytes) -> bytes:
        return hmac.new(self._key, b"\n".join([side.encode(), self._nonce, text]), "sha256").hexdigest().encode()

    def _line(self) -> bytes:
        while b"\n" not in self._unread:
            left = self._deadline - time.monotonic()
            if left <= 0 or len(self._unread) > MOST_BYTES:
                raise ConnectionError(f"the {self._other} is too slow, or says too much")
            self._peer.settimeout(left)
            if not (chunk := self._peer.recv(2**16)):
                raise ConnectionError(f"the {self._other} hung up")
            self._unread += chunk
        line, _, self._unread = self._unread.partition(b"\n")
        return line
