"""What happens when the connection ends, however it ends."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import shlex
import signal
import time

from . import commands, files

FAILURES = "/run/labslurm-failed-cleanups"
# What systemctl, scontrol and sacctmgr say where the run had not yet made what is to be undone.
_NOTHING_TO_UNDO = re.compile(r"not loaded|reservation is invalid|Invalid partition name|Nothing modified")
_on_disconnect: dict[str, list[list[str]]] = {}


def on_disconnect(name: str, argvs: list[list[str]]) -> None:
    """Run these commands on leaving. An empty list cancels them."""
    _on_disconnect[name] = argvs


def leave(run_marker: str) -> list[str]:
    """Return the commands that failed. They are kept for the next run too, as this one may hear nothing more."""
    for pid in list(commands.running):
        commands.end_group(pid)
    argvs = [argv for argvs in reversed(list(_on_disconnect.values())) for argv in argvs]
    failures = [failure for failure in map(_failure_of, argvs) if failure]
    for failure in failures:
        commands.run(["logger", "--tag", "labslurm", "--priority", "err", "--", f"could not clean up: {failure}"])
        with contextlib.suppress(OSError), open(FAILURES, "a", encoding="utf-8") as file:
            print(failure, file=file)
    _end_role_processes(run_marker.encode())
    return failures


def take_failures() -> list[str]:
    failures = (files.text(FAILURES) or "").splitlines()
    files.remove([FAILURES])
    return failures


def _failure_of(argv: list[str]) -> str | None:
    result = commands.run(argv)
    said = " ".join((result["stderr"] or result["stdout"]).split())[-200:]
    if result["code"] == 0 or _NOTHING_TO_UNDO.search(said):
        return None
    outcome = "did not end" if result["code"] is None else f"failed: {said or result['code']}"
    return f"`{shlex.join(argv)}` {outcome}".replace("\n", " ")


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
