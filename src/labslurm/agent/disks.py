"""Free space, asked for in a way that a hung mount cannot hold up."""

from __future__ import annotations

import contextlib
import os
import shutil
import threading
import time

DISK_SECONDS = 15


def free_bytes(folders: list[str]) -> dict[str, int | None]:
    """None for a folder that does not answer in time. One that is missing or refuses counts as its parent."""
    found: dict[str, int] = {}

    def ask(folder: str) -> None:
        place = folder
        while folder not in found:
            with contextlib.suppress(OSError):
                found[folder] = shutil.disk_usage(place).free
            place = os.path.dirname(place)

    threads = [threading.Thread(target=ask, args=(folder,), daemon=True) for folder in folders]
    for thread in threads:
        thread.start()
    deadline = time.monotonic() + DISK_SECONDS
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    return {folder: found.get(folder) for folder in folders}


def answering(folders: list[str]) -> dict[str, int | None]:
    free = free_bytes(folders)
    if hung := [folder for folder in folders if free[folder] is None]:
        raise TimeoutError(f"{hung[0]} has not answered in {DISK_SECONDS} s, so its mount or disk is hung")
    return free
