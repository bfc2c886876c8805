#!/usr/bin/python
"""Install missing packages. Unlike `apt`, it needs no python3-apt, and never removes one or restarts a service."""

from __future__ import annotations

import sys

if "" in sys.path:  # A json.py in the administrator's home must not be imported.
    sys.path.remove("")

import contextlib
import fcntl
import glob
import json
import os
import re
import struct
import subprocess
import time
from typing import Any

# Ansible fills this in. A module without its Python library starts in a tenth of the time.
ARGUMENTS = r"""<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>"""
LOCK_SECONDS = 180
LOCKS = ("/var/lib/dpkg/lock-frontend", "/var/lib/dpkg/lock", "/var/lib/apt/lists/lock", "/var/cache/apt/archives/lock")
FLOCK = struct.Struct("hhqqi0q")
ENVIRONMENT = {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1", "LC_ALL": "C.UTF-8"}
APT = ["apt-get", "-qq", f"-oDPkg::Lock::Timeout={LOCK_SECONDS}", "-oDPkg::Use-Pty=0", "-oAcquire::Retries=2"]
INSTALL = ["install", "--yes", "--no-install-recommends", "--no-remove", "-oDPkg::Options::=--force-confold"]


def holder(lock: str) -> str | None:
    """The process that holds a lock. Only asking, and not trying it, leaves another's apt undisturbed."""
    try:
        with open(lock, "rb") as file:
            answer = fcntl.fcntl(file, fcntl.F_GETLK, FLOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0))
    except FileNotFoundError:
        return None
    kind, *_, pid = FLOCK.unpack(answer)
    if kind == fcntl.F_UNLCK:
        return None
    with contextlib.suppress(OSError), open(f"/proc/{pid}/comm") as name:
        return f"{name.read().strip()}, process {pid}"
    return "unknown"


def wait_for_locks() -> None:
    deadline = time.monotonic() + LOCK_SECONDS
    while held := [(lock, process) for lock in LOCKS if (process := holder(lock))]:
        if time.monotonic() > deadline:
            lock, process = held[0]
            raise OSError(f"another package manager ({process}) has held {lock} for {LOCK_SECONDS} s")
        time.sleep(1)


def run(*argv: str) -> subprocess.CompletedProcess[str]:
    # Not pipes, which something that a package leaves running would hold open.
    with open(os.memfd_create("stdout"), "w+b") as output, open(os.memfd_create("stderr"), "w+b") as errors:
        environment = {**os.environ, **ENVIRONMENT}
        code = subprocess.call(argv, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        output.seek(0)
        errors.seek(0)
        return subprocess.CompletedProcess(
            argv, code, output.read().decode(errors="replace"), errors.read().decode(errors="replace")
        )


def installed_versions() -> dict[str, str]:
    listing = run("dpkg-query", "--show", "--showformat", "${Package} ${db:Status-Status} ${Version}\n").stdout
    return dict(re.findall(r"^(\S+) installed (\S+)$", listing, re.MULTILINE))


def too_old(versions: dict[str, str], newer_than: dict[str, str]) -> list[str]:
    return [
        name
        for name, limit in newer_than.items()
        if name in versions and run("dpkg", "--compare-versions", versions[name], "le", limit).returncode == 0
    ]


def install(given: dict[str, Any]) -> dict[str, Any]:
    # Ansible takes "a,b" for a list too.
    names = given["names"].split(",") if isinstance(given["names"], str) else given["names"]
    versions, newer_than = installed_versions(), given.get("newer_than", {})
    wanted = [name for name in names if name not in versions] + too_old(versions, newer_than)
    if wanted and not given["_ansible_check_mode"]:
        wait_for_locks()
        if glob.glob("/var/lib/dpkg/updates/[0-9]*"):  # dpkg was cut off, and apt refuses until it has finished
            run("dpkg", "--configure", "--pending")
        # One dead third-party repository fails the update, yet need not stop the install.
        update_errors = run(*APT, "update").stderr.splitlines()[:3]
        if (done := run(*APT, *INSTALL, "--", *wanted)).returncode != 0:
            raise OSError("\n".join(update_errors + done.stderr.splitlines()[-5:]))
        if old := too_old(installed_versions(), newer_than):
            cause = f"{old[0]} {newer_than[old[0]]} has a known vulnerability, and apt offers nothing newer"
            raise OSError("\n".join([*update_errors, f"{cause}: give this host its distribution's security updates"]))
    return {"changed": bool(wanted), "installed": wanted}


if __name__ == "__main__":
    try:
        print(json.dumps(install(json.loads(ARGUMENTS))))
    except OSError as error:
        print(json.dumps({"failed": True, "msg": str(error)}))
