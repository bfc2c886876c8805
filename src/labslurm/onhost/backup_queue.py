"""Having slurmctld save its queue before a backup, and noting in the manifest what that state is sure to hold."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable
from typing import Any, Protocol

# slurmctld saves a change within five seconds, by a clock that counts whole ones.
SAVE_SECONDS = 6.5
_JOBS = ("env", "SLURM_TIME_FORMAT=%s", "squeue", "-ah", "--Format=JobID:|,State:|,NodeList:|,Requeue:|,EndTime:|")


class Controller(Protocol):
    """This host itself at night, and at the end of a connection for `labslurm backup`."""

    def now(self) -> float: ...
    def succeeds(self, *argv: str) -> bool: ...
    def output(self, *argv: str) -> str: ...
    def expand(self, host_list: str) -> Iterable[str]: ...
    def modified(self, path: str) -> float:
        """0 where there is no such file."""


def manifest_once_saved(controller: Controller, state_dir: str, reason: str) -> dict[str, Any]:
    """Wait until the state on disk has all that slurmctld knows now."""
    manifest = {"time": int(controller.now()), "reason": reason, "next_job_id": 0, "running": {}}
    if not controller.succeeds("scontrol", "ping"):
        return manifest
    if next_id := re.search(r"^NEXT_JOB_ID\s*= (\d+)", controller.output("scontrol", "show", "config"), re.MULTILINE):
        manifest["next_job_id"] = int(next_id[1])
    rows = [line.split("|") for line in controller.output(*_JOBS).splitlines()]
    running = [row for row in rows if row[1] in ("RUNNING", "SUSPENDED")]
    listed = controller.now()
    # A job that backfill started is not saved for minutes. Setting what a job already has makes slurmctld save.
    any(controller.succeeds("scontrol", "update", f"JobId={row[0]}", f"Requeue={row[3]}") for row in running[:5])
    time.sleep(SAVE_SECONDS)
    if controller.modified(f"{state_dir}/job_state") >= listed - 0.01:
        manifest["running"] = {
            row[0]: {"nodes": list(controller.expand(row[2])), "ends": int(row[4]) if row[4].isdecimal() else None}
            for row in running
        }
    return manifest
