"""Passing an encrypted backup from the controller to the host that keeps the copies.

That host listens only to the controller's address and to a port below 1024, which no user can send from. Each side then
shows that it has the token. The controller can only offer bytes: the keeper names the file, limits its size and chooses
what to delete, and nothing can be read back.

    keeper:      CHALLENGE
    controller:  OWN_CHALLENGE SIZE SHA256 SIGNATURE        a size of 0 only asks whether all is well
    keeper:      SIGNATURE ready                            or, here and below, why not
    controller:  the file
    keeper:      SIGNATURE kept
"""

from __future__ import annotations

import contextlib
import errno
import hashlib
import hmac
import json
import os
import re
import secrets
import shutil
import socket
import sys
import time
from dataclasses import dataclass
from typing import IO, Any

from .backup_names import ENCRYPTED, NIGHTLY, expired_nightly, file_name, stamp_of

PIECE = 2**20
CONNECT_SECONDS, SILENCE_SECONDS, IDLE_SECONDS = 5, 120, 60
# The keeper has work of its own: copies take at most this share of its disk, and leave it this much.
LARGEST_SHARE, RESERVE_BYTES = 0.1, 2**30
_SOURCE_PORTS = range(1023, 664, -1)  # Those that NFS takes its own from.
_OFFER = re.compile(r"([0-9a-f]{32} ([0-9]{1,15}) ([0-9a-f]{64})) ([0-9a-f]{64})")
_PARTIAL = ".partial"
_LONGEST_LINE = 400
_SOCKET_FROM_SYSTEMD = 3


class Refused(Exception):
    pass


@dataclass(frozen=True)
class Keeper:
    cluster: str
    controller: str  # its address
    token: str
    folder: str
    keep: int


def _signature(token: str, *words: str) -> str:
    return hmac.new(token.encode(), " ".join(words).encode(), "sha256").hexdigest()


def _line(stream: IO[bytes]) -> str:
    return re.sub(r"[^ -~]", "", stream.readline(_LONGEST_LINE).decode("ascii", "ignore"))


def connect(own_address: str, address: str, port: int) -> socket.socket:
    for source_port in _SOURCE_PORTS:
        try:
            return socket.create_connection((address, port), CONNECT_SECONDS, (own_address, source_port))
        except OSError as error:
            if error.errno not in (errno.EADDRINUSE, errno.EADDRNOTAVAIL):
                raise
    raise Refused(f"nothing can be sent from {own_address}")


def send(connection: socket.socket, token: str, file: IO[bytes]) -> None:
    """Return only once the keeper has it whole on its disk. An empty file is offered, and not kept."""
    digest = hashlib.sha256()
    while piece := file.read(PIECE):
        digest.update(piece)
    size, own_challenge = file.tell(), secrets.token_hex(16)
    connection.settimeout(SILENCE_SECONDS)
    with connection.makefile("rb") as stream:

        def expect(word: str) -> None:
            signature, _, said = _line(stream).partition(" ")
            if not hmac.compare_digest(signature, _signature(token, "answer", own_challenge, said)):
                raise Refused("it hung up, or does not have this cluster's token")
            if said != word:
                raise Refused(said)

        challenge, offer = _line(stream), f"{own_challenge} {size} {digest.hexdigest()}"
        connection.sendall(f"{offer} {_signature(token, 'offer', challenge, offer)}\n".encode())
        expect("ready")
        if size:
            file.seek(0)
            connection.sendfile(file)
            expect("kept")


def receive(connection: socket.socket, keeper: Keeper) -> None:
    connection.settimeout(SILENCE_SECONDS)
    challenge = secrets.token_hex(16)
    with connection.makefile("rb") as stream:
        connection.sendall(f"{challenge}\n".encode())
        offer = _OFFER.fullmatch(_line(stream))
        if not (offer and hmac.compare_digest(offer[4], _signature(keeper.token, "offer", challenge, offer[1]))):
            return

        def answer(text: str) -> None:
            text = re.sub(r"[^ -~]", "?", text)[:200]
            connection.sendall(f"{_signature(keeper.token, 'answer', offer[0][:32], text)} {text}\n".encode())

        name, size = file_name(keeper.cluster, stamp_of(time.time()), NIGHTLY) + ENCRYPTED, int(offer[2])
        try:
            expired = expired_nightly(os.listdir(keeper.folder), name, keeper.keep)
            _require_room(keeper.folder, size, expired)
            answer("ready")
            if size:
                _store(stream, size, offer[3], os.path.join(keeper.folder, name))
                for old in expired:
                    os.unlink(os.path.join(keeper.folder, old))
                answer("kept")
        except (Refused, OSError) as error:
            answer(str(error))


def _require_room(folder: str, size: int, expired: list[str]) -> None:
    disk = shutil.disk_usage(folder)
    staying = sum(entry.stat().st_size for entry in os.scandir(folder) if entry.name not in (*expired, _PARTIAL))
    if staying + size > disk.total * LARGEST_SHARE:
        raise Refused(f"the copies would take more than {LARGEST_SHARE:.0%} of its disk")
    if disk.free - size < RESERVE_BYTES:
        raise Refused(f"its disk would have less than {RESERVE_BYTES // 2**20} MB free")


def _store(stream: IO[bytes], size: int, sha256: str, path: str) -> None:
    """The file gets its name only once it is whole and on the disk."""
    partial, digest = os.path.join(os.path.dirname(path), _PARTIAL), hashlib.sha256()
    try:
        with open(partial, "wb") as file:
            while piece := stream.read(min(PIECE, size - file.tell())):
                digest.update(piece)
                file.write(piece)
            file.flush()
            os.fsync(file.fileno())
        if digest.hexdigest() != sha256:
            raise Refused("the copy did not arrive whole")
        os.replace(partial, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(partial)


def is_controllers_root(peer: tuple[Any, ...], keeper: Keeper) -> bool:
    return bool(peer[0] == keeper.controller and peer[1] < 1024)


def serve(listener: socket.socket, keeper: Keeper) -> None:
    """Anybody else is dropped before a byte is read, and so cannot hold the controller's turn."""
    listener.settimeout(IDLE_SECONDS)
    while True:
        try:
            connection, peer = listener.accept()
        except socket.timeout:
            return
        with connection, contextlib.suppress(OSError):
            if is_controllers_root(peer, keeper):
                receive(connection, keeper)


def main() -> None:
    """systemd passes the socket, and the settings as input, since this runs as a user who cannot open them."""
    os.umask(0o077)
    serve(socket.socket(fileno=_SOCKET_FROM_SYSTEMD), Keeper(**json.load(sys.stdin)))
