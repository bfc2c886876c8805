#!/usr/bin/python3 -I
"""Opens each reservation of `labslurm reserve` to its people's jobs as it begins, and closes it before it ends.

A MAGNETIC reservation takes jobs that do not name it, but can have that flag only meanwhile. Before, Slurm's main
scheduler skips its nodes while any of those jobs waits. After, Slurm puts every such job on an administrator's hold.
A FLEX one ends without ending its jobs, but until then would let them go first on every node.

With --close it closes them all, for when this program is about to go.
"""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Iterator

PREFIX, MARK = "deadline-", "NO_HOLD_JOBS_AFTER_END"
CLOSED = "Flags=+FLEX,-MAGNETIC"
# It runs every minute, and may miss one.
OPEN_SECONDS, CLOSE_SECONDS = 75, 135


def updates(listing: str, now: float, close_all: bool = False) -> Iterator[tuple[str, str]]:
    """The name and the new flags of each that needs them, from `scontrol --oneliner show reservations`."""
    for line in listing.splitlines():
        told = {key: value for key, _, value in (item.partition("=") for item in reversed(line.split()))}
        name, flags = told.get("ReservationName", ""), told.get("Flags", "").split(",")
        if not (name.startswith(PREFIX) and MARK in flags):
            continue
        if close_all or int(told["EndTime"]) - now < CLOSE_SECONDS:
            if "MAGNETIC" in flags or "FLEX" not in flags:
                yield name, CLOSED
        elif int(told["StartTime"]) - now < OPEN_SECONDS and "MAGNETIC" not in flags:
            yield name, "Flags=-FLEX,+MAGNETIC"


def _scontrol(*arguments: str) -> subprocess.CompletedProcess[str]:
    environment = {**os.environ, "SLURM_TIME_FORMAT": "%s"}
    return subprocess.run(["scontrol", *arguments], env=environment, capture_output=True, text=True, errors="replace")


def main() -> int:
    listing = _scontrol("--oneliner", "show", "reservations")
    if listing.returncode:
        return 0  # `doctor` and the alerts speak of a slurmctld that is down.
    status = 0
    for name, flags in updates(listing.stdout, time.time(), close_all=sys.argv[1:] == ["--close"]):
        done = _scontrol("update", f"ReservationName={name}", flags)
        print(f"{name}: {flags}: {done.stderr.strip() or 'done'}")
        status |= bool(done.returncode)
    return status


if __name__ == "__main__":
    sys.exit(main())
