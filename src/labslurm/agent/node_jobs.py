"""What a node knows of its jobs when there is no controller to ask."""

from __future__ import annotations

import contextlib
import glob
import gzip
import json
import os
import pwd
import re
import signal
import sys
import time
from typing import Any

_TITLE = re.compile(r"slurmstepd: \[(\d+)\.(\w+)")
# From 26.05, cgroup v2 names a job's folder by another id, which only its slurmstepd's being there ties to the job.
_CGROUP = re.compile(r"/(job_\d+|s[0-9A-Z]{13})(?:/|$)", re.MULTILINE)
_LOGGED = re.compile(r"\[(\d{4}-[\d-]+T[\d:]+)\S* (?:\[(\d+)\.\w+|Launching batch \D+(\d+)|launch task StepId=(\d+))")


def _text(path: str) -> str:
    with open(path, errors="replace") as file:
        return file.read()


def _processes() -> dict[int, dict[str, Any]]:
    found = {}
    for folder in glob.glob("/proc/[0-9]*"):
        with contextlib.suppress(OSError, KeyError):
            status = dict(line.split(":\t", 1) for line in _text(folder + "/status").splitlines() if ":\t" in line)
            uid = int(status["Uid"].split()[0])
            # Only a step's own title is read: that of a user's process which is stuck on a mount would block.
            title = _TITLE.match(_text(folder + "/cmdline")) if status["Name"] == "slurmstepd" and not uid else None
            cgroup = _CGROUP.search(_text(folder + "/cgroup"))
            if not status["State"].startswith("Z"):
                found[int(os.path.basename(folder))] = {
                    "parent": int(status["PPid"]),
                    "uid": uid,
                    "step": (int(title[1]), title[2]) if title else None,
                    "cgroup": cgroup[1] if cgroup else None,
                }
    return found


def _jobs() -> dict[int, dict[str, Any]]:
    """A job that has ended keeps its slurmstepd until a controller answers, so only its own processes are work."""
    processes = _processes()
    jobs: dict[int, dict[str, Any]] = {}
    for pid, process in processes.items():
        if process["step"]:
            jobs.setdefault(process["step"][0], {"pids": [], "working_uids": []})["pids"].append(pid)
    by_cgroup = {each["cgroup"]: each["step"][0] for each in processes.values() if each["step"] and each["cgroup"]}
    by_cgroup.update({f"job_{id}": id for id in jobs})
    for pid, process in processes.items():
        above = processes.get(process["parent"], {}).get("step")
        job = jobs.get(above[0] if above else by_cgroup.get(process["cgroup"], 0))
        if job and not process["step"]:
            job["pids"].append(pid)
            # The extern step holds a sleep of root's for as long as the job lasts.
            if process["uid"] or (above and above[1] != "extern"):
                job["working_uids"].append(process["uid"])
    return jobs


def _name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"uid {uid}"


def present() -> dict[int, str | None]:
    """The owner of each job that still works, and None for one that has ended."""
    return {id: _name(max(job["working_uids"])) if job["working_uids"] else None for id, job in _jobs().items()}


def end(ids: list[int]) -> list[int]:
    """Return those that would not end."""
    for _ in range(100):
        left = {id: job for id, job in _jobs().items() if id in ids}
        if not left:
            break
        for pid in (pid for job in left.values() for pid in reversed(job["pids"])):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.2)
    return list(left)


def logged(log: str, since: int) -> list[int]:
    """The jobs that slurmd's log and its rotated copies name from that time on."""
    start, ids = time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(since)), set[int]()
    for path in glob.glob(glob.escape(log) + "*"):
        with contextlib.suppress(OSError, EOFError):
            if os.path.getmtime(path) >= since:
                with (gzip.open if path.endswith(".gz") else open)(path, "rt", errors="replace") as file:
                    matches = filter(None, map(_LOGGED.match, file))
                    ids.update(int(found[2] or found[3] or found[4]) for found in matches if found[1] >= start)
    return sorted(ids)


if __name__ == "__main__":
    request = json.loads(sys.argv[1])
    actions: dict[str, Any] = {"present": present, "end": end, "logged": logged}
    json.dump(actions[request.pop("action")](**request), sys.stdout)
