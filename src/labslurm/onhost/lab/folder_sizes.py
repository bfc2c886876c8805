"""What takes up a user's space, as `du` counts it."""

from __future__ import annotations

import contextlib
import os
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

# Over NFS, most of the time is spent waiting for the server.
_AT_ONCE = 8
_SECONDS_EACH_AT_LEAST = 0.5


def entries_of(folder: str, owner: int | None = None) -> list[str]:
    found = []
    with os.scandir(folder) as entries:
        for entry in entries:
            with contextlib.suppress(OSError):
                if owner is None or entry.stat(follow_symlinks=False).st_uid == owner:
                    found.append(entry.path)
    return sorted(found)


def own_entries(folder: str, home: str, uid: int) -> list[str]:
    """In the user's home if that is in `folder`. Else the user's entries there, or what is in the only one."""
    try:
        if os.path.commonpath([os.path.realpath(folder), os.path.realpath(home)]) == os.path.realpath(folder):
            return entries_of(home)
        own = entries_of(folder, uid)
        return entries_of(own[0]) if len(own) == 1 and _is_folder(own[0]) else own
    except OSError:
        return []


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def measure(paths: Sequence[str], seconds: float | None) -> dict[str, int | None]:
    """Bytes on disk, the biggest first. None, before all others, for a folder that took longer than `seconds`."""
    start = time.monotonic()

    def size(path: str) -> int | None:
        if not _is_folder(path):
            with contextlib.suppress(OSError):
                return os.lstat(path).st_blocks * 512
            return 0
        left = None if seconds is None else start + seconds - time.monotonic()
        if seconds is not None and time.monotonic() > start + 2 * seconds:
            return None
        try:
            timeout = None if left is None else max(left, _SECONDS_EACH_AT_LEAST)
            done = subprocess.run(["du", "-sxk", "--", path], capture_output=True, timeout=timeout, check=False)
        except subprocess.TimeoutExpired:
            return None
        return int(done.stdout.partition(b"\t")[0] or 0) * 1024

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        sizes = dict(zip(paths, pool.map(size, paths)))
    return dict(sorted(sizes.items(), key=lambda item: (item[1] is not None, -(item[1] or 0))))
