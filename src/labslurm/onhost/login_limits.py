#!/usr/bin/python3 -ISB
"""limit-logins start UID|apply|lift: bound the memory and CPU time of each user's logins. Written by labslurm.

systemd runs `start` as a user's slice comes up, before it holds a process. A drop-in for user-.slice would also bind
the slices that are in use, and the kernel would kill what no longer fits. Jobs run in Slurm's cgroups, outside these.
"""

from __future__ import annotations

import contextlib
import grp
import json
import os
import pwd
import re
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

SETTINGS = Path("/etc/labslurm-login-limits.json")
NOTES = Path("/run/labslurm-login-limits")  # what systemd showed of each limit of ours, so as to know a person's
SLICES = Path("/sys/fs/cgroup/user.slice")
DROP_INS = Path("/run/systemd/system.control")
FIRST_PERSON = 1000
LEAST_MEMORY = 256 * 2**20
_SHOWN_AS = {"MemoryMax": "MemoryMax", "MemorySwapMax": "MemorySwapMax", "CPUQuota": "CPUQuotaPerSecUSec"}
_NONE = "infinity"


def limits_for(settings: Mapping[str, Any], meminfo: str, cpus: int) -> dict[str, str]:
    """A user gets the same share of the swap as of the memory, and at least one CPU."""
    total = {key: int(kb) * 1024 for key, kb in re.findall(r"^(\w+): +(\d+)", meminfo, re.MULTILINE)}
    memory = max(settings["memory_mb"] * 2**20 or total["MemTotal"] * settings["memory_percent"] // 100, LEAST_MEMORY)
    cpu_percent = max(settings["cpus"] * 100 or cpus * settings["cpu_percent"], 100)
    limits = {"CPUQuota": f"{cpu_percent}%"} if cpu_percent < cpus * 100 else {}
    if memory < total["MemTotal"]:
        limits["MemoryMax"] = str(memory)
        # systemd before 253 refuses a limit of 0.
        limits["MemorySwapMax"] = str(max(total["SwapTotal"] * memory // total["MemTotal"], 4096))
    return limits


def is_exempt(uid: int, settings: Mapping[str, Any]) -> bool:
    """Root, services and administrators. A low uid alone may be a person's."""
    try:
        account = pwd.getpwuid(uid)
    except KeyError:
        return uid < FIRST_PERSON
    is_service = uid < FIRST_PERSON and account.pw_shell.endswith(("/nologin", "/false"))
    if uid == 0 or is_service or account.pw_name in settings["users"]:
        return True
    gids = os.getgrouplist(account.pw_name, account.pw_gid)
    for name in settings["groups"]:
        with contextlib.suppress(KeyError):
            if grp.getgrnam(name).gr_gid in gids:
                return True
    return False


def changes_for(
    wanted: Mapping[str, str], shown: Mapping[str, str], ours: Mapping[str, str], in_use: bool
) -> dict[str, str]:
    """An empty value lifts a limit. Memory is never taken from a slice that is in use."""
    changes = {}
    for key, now in shown.items():
        value = wanted.get(key, "")
        is_theirs = now not in (_NONE, ours.get(key))
        takes_memory = key.startswith("Memory") and value and (now == _NONE or int(value) < int(now))
        if not (is_theirs or (in_use and takes_memory) or (value or _NONE) == now):
            changes[key] = value
    return changes


def _systemctl(*arguments: str) -> str:
    return subprocess.run(["systemctl", *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout


def _shown(unit: str) -> dict[str, str]:
    lines = _systemctl("show", f"--property={','.join(_SHOWN_AS.values())}", unit).splitlines()
    values = dict(line.split("=", 1) for line in lines)
    return {key: values.get(name, _NONE) for key, name in _SHOWN_AS.items()}


def limit(uid: int, wanted: Mapping[str, str], in_use: bool) -> None:
    unit, note = f"user-{uid}.slice", NOTES / str(uid)
    ours = json.loads(note.read_bytes()) if note.exists() else {}
    if not (wanted or ours) or not (changes := changes_for(wanted, _shown(unit), ours, in_use)):
        return
    _systemctl("set-property", "--runtime", unit, *(f"{key}={value}" for key, value in changes.items()))
    shown = _shown(unit)
    for key, value in changes.items():
        ours[key] = shown[key]
        if not value:
            del ours[key]
            # It would hide a limit that a person sets later.
            (DROP_INS / f"{unit}.d/50-{key}.conf").unlink(missing_ok=True)
    NOTES.mkdir(exist_ok=True)
    (NOTES / f".{uid}").write_text(json.dumps(ours))
    os.replace(NOTES / f".{uid}", note)


def _score_slurmctld() -> None:
    """Its drop-in counts only from its next start."""
    lines = _systemctl("show", "--property=MainPID,OOMScoreAdjust", "slurmctld.service").split()
    shown = dict(line.split("=") for line in lines)
    with contextlib.suppress(FileNotFoundError):
        Path(f"/proc/{shown['MainPID']}/oom_score_adj").write_text(shown["OOMScoreAdjust"])


def main() -> None:
    action = sys.argv[1]
    settings = None if action == "lift" else json.loads(SETTINGS.read_bytes())
    wanted = limits_for(settings, Path("/proc/meminfo").read_text(), os.cpu_count() or 1) if settings else {}
    if action == "start":
        uids = {int(sys.argv[2])}
    else:
        _systemctl("daemon-reload")
        _score_slurmctld()
        uids = {int(path.name[5:-6]) for path in SLICES.glob("user-[0-9]*.slice")}
        uids |= {int(path.name) for path in NOTES.glob("[0-9]*")}
    for uid in sorted(uids):
        limit(uid, wanted if settings and not is_exempt(uid, settings) else {}, in_use=action != "start")


if __name__ == "__main__":
    main()
