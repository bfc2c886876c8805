#!/usr/bin/python
"""The half of the labslurm_files action that runs on the host."""

from __future__ import annotations

import sys

if "" in sys.path:  # A json.py in the administrator's home must not be imported.
    sys.path.remove("")

import base64
import contextlib
import grp
import json
import os
import pwd
import stat
import subprocess
import tempfile
from pathlib import Path
from typing import Any

# Ansible fills this in. A module without its Python library starts in a tenth of the time.
ARGUMENTS = r"""<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>"""
RUNNING = ("active", "activating", "reloading")
# `systemctl enable` has nothing to do for these.
ENABLED = ("enabled", "alias", "static", "generated")


def access(entry: dict[str, Any]) -> tuple[int, int, int]:
    return pwd.getpwnam(entry["owner"]).pw_uid, grp.getgrnam(entry["owner"]).gr_gid, int(entry["mode"], 8)


def has_access(path: Path, entry: dict[str, Any]) -> bool:
    status = path.stat()
    return (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == access(entry)


def set_access(path: Path | int, entry: dict[str, Any]) -> None:
    uid, gid, mode = access(entry)
    os.chown(path, uid, gid)
    os.chmod(path, mode)


def place_folder(entry: dict[str, Any], check_only: bool) -> bool:
    path = Path(entry["path"])
    if path.is_dir() and has_access(path, entry):
        return False
    if not check_only:
        path.mkdir(parents=True, exist_ok=True)
        set_access(path, entry)
    return True


def place_file(entry: dict[str, Any], check_only: bool) -> bool:
    path = Path(entry["path"])
    content = base64.b64decode(entry["base64"]) if entry["content"] is None else entry["content"].encode()
    if path.is_file() and path.read_bytes() == content and has_access(path, entry):
        return False
    if not check_only:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix=".labslurm-")
        try:
            with open(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                # Not by name: the folder's owner could put a link there meanwhile.
                set_access(descriptor, entry)
                os.fsync(descriptor)
            os.replace(partial, path)
        finally:
            Path(partial).unlink(missing_ok=True)
    return True


def remove(name: str, check_only: bool) -> bool:
    existed = os.path.lexists(name)
    if not check_only:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(name)
    return existed


def systemctl(*arguments: str, check: bool = True) -> str:
    done = subprocess.run(["systemctl", *arguments], capture_output=True, text=True, errors="replace", check=False)
    if check and done.returncode != 0:
        raise OSError(f"`systemctl {' '.join(arguments)}` failed: {done.stderr.strip()}")
    return done.stdout.strip()


def shown(name: str, key: str) -> str:
    return systemctl("show", "--value", f"--property={key}", name)


def run_service(service: dict[str, Any], changed_paths: list[str], check_only: bool) -> bool:
    name = service["name"]
    at_boot = systemctl("is-enabled", name, check=False)
    enable = at_boot not in ENABLED
    restart = service["restart"] == "always" or (service["restart"] == "on_change" and bool(changed_paths))
    start = service["start"] and (restart or shown(name, "ActiveState") not in RUNNING)
    if check_only:
        return bool(enable or start)
    if service["unmask"] and at_boot.startswith("masked"):
        systemctl("unmask", "--no-reload", name)
    if enable:
        systemctl("enable", "--no-reload", name)
    # A reload reads every unit of the host, so there is one at most. A run that was cut off may still owe it.
    new_unit = any(path.startswith("/etc/systemd/") for path in changed_paths)
    if enable or new_unit or shown(name, "NeedDaemonReload") == "yes":
        systemctl("daemon-reload")
    if start:
        systemctl("restart" if restart else "start", name)
    return bool(enable or start)


def place(given: dict[str, Any]) -> dict[str, Any]:
    check_only = given["_ansible_check_mode"]
    changed = [entry["path"] for entry in given["folders"] if place_folder(entry, check_only)]
    changed += [entry["path"] for entry in given["files"] if place_file(entry, check_only)]
    changed += [name for name in given["absent"] if remove(name, check_only)]
    acted = given["service"] is not None and run_service(given["service"], changed, check_only)
    return {"changed": bool(changed) or acted, "paths": changed}


if __name__ == "__main__":
    os.umask(0o022)
    try:
        print(json.dumps(place(json.loads(ARGUMENTS))))
    except (OSError, KeyError) as error:
        print(json.dumps({"failed": True, "msg": str(error)}))
