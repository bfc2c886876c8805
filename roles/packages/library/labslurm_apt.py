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
import shutil
import struct
import subprocess
import time
from pathlib import Path
from typing import Any

# Ansible fills this in. A module without its Python library starts in a tenth of the time.
ARGUMENTS = r"""<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>"""
LOCK_SECONDS = 180
LOCKS = ("/var/lib/dpkg/lock-frontend", "/var/lib/dpkg/lock", "/var/lib/apt/lists/lock", "/var/cache/apt/archives/lock")
FLOCK = struct.Struct("hhqqi0q")
ENVIRONMENT = {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1", "LC_ALL": "C.UTF-8"}
APT = ["apt-get", "-q", f"-oDPkg::Lock::Timeout={LOCK_SECONDS}", "-oDPkg::Use-Pty=0", "-oAcquire::Retries=2"]
MANIFEST = "unpacked"
ONLY_ADD = ["--yes", "--no-install-recommends", "--no-remove", "-oDPkg::Options::=--force-confold"]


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


def update() -> list[str]:
    """Return apt's complaints. One dead third-party repository fails the update, yet need not stop the install."""
    wait_for_locks()
    if glob.glob("/var/lib/dpkg/updates/[0-9]*"):  # dpkg was cut off, and apt refuses until it has finished
        run("dpkg", "--configure", "--pending")
    return run(*APT, "update").stderr.splitlines()[:2]


def failure(done: subprocess.CompletedProcess[str], update_errors: list[str]) -> OSError:
    """apt names what stands in its way on stdout, and on stderr says only that something does."""
    lists = re.findall(r"^The following packages (?:have unmet|will be REMOVED).*(?:\n .*)+", done.stdout, re.MULTILINE)
    if lists:
        return OSError("\n".join([*lists[0].splitlines()[:8], *done.stderr.splitlines()[-1:]]))
    return OSError("\n".join([*update_errors, *done.stderr.splitlines()[-7:]]))


def add(action: str, wanted: list[str], update_errors: list[str]) -> None:
    """apt also tries to finish every half-configured package, and fails if one does, though ours are in."""
    command = (*APT, action, *ONLY_ADD, "--", *wanted)
    done = run(*command)
    for retry in (("dpkg", "--configure", "--pending"), command):
        if done.returncode == 0 or "dpkg returned an error" not in done.stderr or has_all(action, wanted):
            break
        run(*retry)
    if done.returncode != 0 and not has_all(action, wanted):
        raise failure(done, update_errors)


def has_all(action: str, wanted: list[str]) -> bool:
    rehearsal = run(*APT, "--simulate", action, *ONLY_ADD, "--", *wanted)
    if rehearsal.returncode != 0 or re.search(r"^Inst ", rehearsal.stdout, re.MULTILINE):
        return False
    unfinished = re.findall(r"^Conf ([^\s:]+)", rehearsal.stdout, re.MULTILINE)
    return not set(unfinished) & set(re.findall(r"[a-z0-9][a-z0-9.+-]+", " ".join(wanted)))


def install(names: list[str], newer_than: dict[str, str], check_only: bool) -> list[str]:
    versions = installed_versions()
    wanted = [name for name in names if name not in versions] + too_old(versions, newer_than)
    if wanted and not check_only:
        update_errors = update()
        add("install", wanted, update_errors)
        if old := too_old(installed_versions(), newer_than):
            cause = f"{old[0]} {newer_than[old[0]]} has a known vulnerability, and apt offers nothing newer"
            raise OSError("\n".join([*update_errors, f"{cause}: give this host its distribution's security updates"]))
    return wanted


def unpack(names: list[str], root: Path, check_only: bool) -> list[str]:
    """Put these packages' files under `root`, where they conflict with nothing, and install what they depend on."""
    update_errors = [] if check_only else update()
    listed = run(*APT, "download", "--print-uris", "--", *names)
    if listed.returncode != 0:
        raise failure(listed, update_errors)
    archives = sorted(line.split()[1] for line in listed.stdout.splitlines() if line.startswith("'"))
    if (root / MANIFEST).exists() and (root / MANIFEST).read_text().split() == archives:
        return []
    if check_only:
        return names
    draft, old = root.with_name(f".{root.name}.new"), root.with_name(f".{root.name}.old")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    os.chdir(draft)
    if (done := run(*APT, "-oAPT::Sandbox::User=root", "download", "--", *names)).returncode != 0:
        raise failure(done, update_errors)
    needs = [need.strip() for it in archives for need in run("dpkg-deb", "--field", it, "Depends").stdout.split(",")]
    add("satisfy", [need for need in needs if need and need.split()[0] not in names], update_errors)
    for archive in archives:
        if (done := run("dpkg-deb", "--extract", archive, ".")).returncode != 0:
            raise failure(done, [])
        os.unlink(archive)
    # One name for the libraries' folder on every architecture.
    for folder in glob.glob("usr/lib/*-linux-*")[:1]:
        os.symlink(folder, "lib")
    Path(MANIFEST).write_text("\n".join(archives) + "\n")
    shutil.rmtree(old, ignore_errors=True)
    if root.exists():
        root.rename(old)
    draft.rename(root)
    shutil.rmtree(old, ignore_errors=True)
    return names


def main(given: dict[str, Any]) -> dict[str, Any]:
    os.environ.update(given.get("environment", {}))
    # Ansible takes "a,b" for a list too.
    names = given["names"].split(",") if isinstance(given["names"], str) else given["names"]
    if given.get("root"):
        added = unpack(names, Path(given["root"]), given["_ansible_check_mode"])
    else:
        added = install(names, given.get("newer_than", {}), given["_ansible_check_mode"])
    return {"changed": bool(added), "installed": added}


if __name__ == "__main__":
    os.umask(0o022)
    try:
        print(json.dumps(main(json.loads(ARGUMENTS))))
    except OSError as error:
        print(json.dumps({"failed": True, "msg": str(error)}))
