"""The cluster's lock, as the nightly backup and a roll of updates take it. agent/lock.py is how a run does."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator

# Without a process id after it, so that no run takes it for dead. A run that reads this waits.
HOLDER = "the nightly backup"


class Busy(Exception):
    pass


@contextlib.contextmanager
def held(path: str, patience: float, holder: str = HOLDER) -> Iterator[None]:
    deadline = time.monotonic() + patience
    while True:
        with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0) as file:
            if _take(file.fileno(), path):
                try:
                    file.truncate()
                    file.write(holder.encode())
                    yield
                    return
                finally:
                    os.unlink(path)
            if time.monotonic() >= deadline:
                other = file.readline(200).decode(errors="replace").strip()
                raise Busy(f"all night, the cluster was being changed by {other}")
        time.sleep(1)


def _take(descriptor: int, path: str) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The last holder may have removed the file since it was opened.
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    except (BlockingIOError, FileNotFoundError):
        return False
