"""The Xid errors that NVIDIA's driver has put in the kernel's log."""

from __future__ import annotations

import os
import re
import time
from pathlib import Path

# A priority below 8 is of the kernel's own facility, which no program can write with.
_XID = re.compile(
    rb"^[0-7],\d+,(\d+),[^;\n]*;NVRM: Xid \((?:PCI:)?(\w{4,8}:\w\w:\w\w)(?:\.\d)?[^)\n]*\): (\d{1,4}),", re.MULTILINE
)


class XidLog:
    def __init__(self, path: Path = Path("/dev/kmsg")) -> None:
        self._path = path
        self._descriptor: int | None = None
        self._rest = b""
        self._latest: dict[tuple[str, int], float] = {}

    def read(self) -> dict[tuple[str, int], float]:
        """The last time of each, by PCI address and number. The first call reads all that the kernel has kept."""
        while chunk := self._next():
            lines, _, self._rest = (self._rest + chunk).rpartition(b"\n")
            for microseconds, place, xid in _XID.findall(lines):
                age = max(0, time.monotonic() - int(microseconds) / 1e6)
                self._latest[f"{place.decode().lower()}.0", int(xid)] = time.time() - age
        return self._latest

    def _next(self) -> bytes:
        try:
            if self._descriptor is None:
                self._descriptor = os.open(self._path, os.O_RDONLY | os.O_NONBLOCK)
            return os.read(self._descriptor, 8192)
        except BrokenPipeError:  # The kernel has overwritten lines that we had not read.
            return b"\n"
        except OSError:
            return b""
