"""Moving a file of any size over a session, a piece at a time."""

import base64
import io
import itertools
from collections.abc import Iterable, Iterator
from typing import IO, Any

from labslurm.transport.session import Session

PIECE = 4 * 2**20
_READ = f'dd if="$0" bs={PIECE} skip="$1" count=1 iflag=fullblock status=none | base64 -w0'
# Smaller, since many hosts are sent a file at once.
_SENT_PIECE = 2**19


class _Pieces(io.RawIOBase):
    def __init__(self, pieces: Iterable[bytes]) -> None:
        self._pieces, self._rest = iter(pieces), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(filter(None, self._pieces), b""))
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        return count


def as_stream(pieces: Iterable[bytes]) -> io.BufferedReader:
    return io.BufferedReader(_Pieces(pieces))


def download(session: Session, path: str) -> Iterator[bytes]:
    for number in itertools.count():
        piece = base64.b64decode(
            session.check_output("bash", "-o", "pipefail", "-c", _READ, path, str(number), timeout=300)
        )
        yield piece
        if len(piece) < PIECE:
            return


def upload(session: Session, stream: IO[bytes], path: str) -> None:
    """Root alone may read the result."""
    session.write(path, b"")
    while piece := stream.read(_SENT_PIECE):
        session.call("append", 300, path=path, content=base64.b64encode(piece).decode())
