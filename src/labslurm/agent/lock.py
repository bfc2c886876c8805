"""The lock that a changing run holds on each host, and taking it over from a run that has died.

Its file names the holder and the holder's process here, and is touched whenever that run is heard from.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import time
from typing import Any

from . import files

# Four of its heartbeats. A run that was only slow finds its connection closed, and does nothing more.
DEAD_AFTER_SECONDS = 20
_held: dict[str, int] = {}


def take(path: str, holder: str, patience: float) -> dict[str, Any] | None:
    """Take the lock until this process leaves. Else say who has it, and whether that run was heard from meanwhile."""
    deadline, first_heard = time.monotonic() + patience, _last_heard(path)
    while not _try(path, holder):
        other, _, pid = (files.text(path) or "another run").partition("\n")
        heard = _last_heard(path)
        if pid.isdigit() and time.time() - heard > DEAD_AFTER_SECONDS:
            _dismiss(int(pid), path)
        if time.monotonic() >= deadline:
            return {"holder": other, "alive": not pid or heard != first_heard}
        time.sleep(0.1)
    return None


def touch() -> None:
    for descriptor in list(_held.values()):
        os.utime(descriptor)


def release() -> None:
    """Not left to the end of the process, which a thread that is stuck on a mount would put off for ever."""
    files.remove(list(_held))
    while _held:
        os.close(_held.popitem()[1])


def _try(path: str, holder: str) -> bool:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    with contextlib.suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The last holder may have removed the file since it was opened.
        if os.path.samestat(os.fstat(descriptor), os.stat(path)):
            _held[path] = descriptor
            os.ftruncate(descriptor, 0)
            os.write(descriptor, f"{holder}\n{os.getpid()}".encode())
            return True
    os.close(descriptor)
    return False


def _last_heard(path: str) -> float:
    try:
        return os.stat(path).st_mtime
    except FileNotFoundError:
        return time.time()


def _dismiss(pid: int, path: str) -> None:
    """Have it tidy up and leave now. Its open files show that the number has not gone to another process."""
    with contextlib.suppress(OSError):
        folder = f"/proc/{pid}/fd"
        if any(os.readlink(f"{folder}/{name}") == os.path.realpath(path) for name in os.listdir(folder)):
            os.kill(pid, signal.SIGTERM)
