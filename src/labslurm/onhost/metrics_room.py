"""Keeping Prometheus from filling a disk that is smaller, or fuller, than its own limit. Written by labslurm."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from .textfile import Gauge

LEAST_FREE_BYTES = 2 * 10**9


def _size(block: Path) -> int:
    total = 0
    for folder, _, names in os.walk(block):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                total += os.lstat(os.path.join(folder, name)).st_size
    return total


class Room:
    """While the disk is nearly full, each new block of metrics takes the place of the oldest.

    No more than that is deleted: somebody else's full disk is no reason to lose a year of history.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._most_bytes: int | None = None

    def keep(self) -> Iterator[Gauge]:
        if self._folder.is_dir():
            self.trim(shutil.disk_usage(self._folder).free)
        yield Gauge("metrics_held_back", self._most_bytes is not None)

    def trim(self, free_bytes: int) -> None:
        if free_bytes >= LEAST_FREE_BYTES:
            self._most_bytes = None
            return
        # A block's name starts with the time at which it was written.
        blocks = {it: _size(it) for it in sorted(self._folder.iterdir()) if re.fullmatch("[0-9A-Z]{26}", it.name)}
        if self._most_bytes is None:
            self._most_bytes = sum(blocks.values())
        while sum(blocks.values()) > self._most_bytes:
            oldest = next(iter(blocks))
            del blocks[oldest]
            # Prometheus passes over such a name, so it never meets half a block.
            shutil.rmtree(oldest.rename(f"{oldest}.tmp-for-deletion"))
