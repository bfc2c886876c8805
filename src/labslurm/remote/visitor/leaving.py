"""What happens when the connection ends, however it ends."""

from __future__ import annotations

import contextlib
import glob
import os
import signal
import time

from . import commands, files

_promised: dict[str, list[list[str]]] = {}


def promise(name: str, argvs: list[list[str]]) -> None:
    """Run these commands on leaving. An empty list takes the promise back."""
    _promised[name] = argvs


def leave(run_marker: str) -> None:
    for pid in list(commands.running):
        commands.end_group(pid)
    for argvs in reversed(list(_promised.values())):
        for argv in argvs:
            commands.run(argv)
    _end_role_processes(run_marker.encode())


def _end_role_processes(marker: bytes) -> None:
    # A package that is being set up may finish: a killed dpkg leaves the host needing repair.
    deadline = time.monotonic() + 300
    while "dpkg\n" in _marked(marker).values() and time.monotonic() < deadline:
        time.sleep(0.2)
    for pid in _marked(marker):
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGTERM)


def _marked(marker: bytes) -> dict[int, str | None]:
    """The names of the processes that this run's roles started, which carry the marker in their environment."""
    found = {}
    for folder in glob.glob("/proc/[0-9]*"):
        with contextlib.suppress(OSError):
            # Users' processes are not read: one that is stuck on a mount would block the read.
            if os.stat(folder).st_uid != 0:
                continue
            with open(folder + "/environ", "rb") as file:
                if marker in file.read().split(b"\0"):
                    found[int(os.path.basename(folder))] = files.text(folder + "/comm")
    return found
