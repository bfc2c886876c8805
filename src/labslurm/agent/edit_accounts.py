"""Changing many accounts at once. Every request can be repeated.

usermod cannot swap two uids, refuses the account that we are logged in with, and walks a home even on NFS.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import stat
import subprocess
import sys
from collections.abc import Iterator, Mapping
from typing import Any

Lines = list[list[str]]


def read(path: str) -> Lines:
    with open(path, encoding="utf-8", errors="surrogateescape", newline="") as file:
        return [line.split(":") for line in file.read().rstrip("\n").split("\n")]


@contextlib.contextmanager
def editing(path: str) -> Iterator[Lines]:
    lines = read(path)
    yield lines
    if lines == read(path):
        return
    status, partial = os.stat(path), path + "+"
    with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o600), "wb") as file:
        os.fchown(file.fileno(), status.st_uid, status.st_gid)
        os.fchmod(file.fileno(), stat.S_IMODE(status.st_mode))
        file.write("".join(":".join(line) + "\n" for line in lines).encode(errors="surrogateescape"))
        file.flush()
        os.fsync(file.fileno())
    os.replace(partial, path)
    folder = os.open(os.path.dirname(path), os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


def set_field(lines: Lines, column: int, values: Mapping[str, object]) -> None:
    for line in lines:
        if line[0] in values and len(line) > column:
            line[column] = str(values[line[0]])


def add(lines: Lines, *fields: object) -> None:
    if not any(line[0] == fields[0] for line in lines):
        # Nothing after a line for NIS would be read.
        place = next((at for at, line in enumerate(lines) if line[0].startswith("+")), len(lines))
        lines.insert(place, [str(field) for field in fields])


def edit(etc: str, request: dict[str, Any]) -> None:
    uids, gids, new = request.get("uids", {}), request.get("gids", {}), request.get("new", [])
    known = {line[0] for line in read(f"{etc}/passwd")}
    with editing(f"{etc}/shadow") as shadow:
        set_field(shadow, 7, request.get("expiries", {}))
        for account in (it for it in new if it["name"] not in known):
            # A deleted user of that name may have left a password behind.
            shadow[:] = [line for line in shadow if line[0] != account["name"]]
            add(shadow, account["name"], "!", "", "", "", "", "", account["expiry"], "")
    with contextlib.suppress(FileNotFoundError), editing(f"{etc}/gshadow") as gshadow:
        for name in gids:
            add(gshadow, name, "!", "", "")
    with editing(f"{etc}/group") as group:
        for name, gid in gids.items():
            add(group, name, "x", gid, "")
        set_field(group, 2, gids)
    shells = {line[0] for line in read(f"{etc}/shells")} if new else set()
    with editing(f"{etc}/passwd") as passwd:
        for it in new:
            shell = it["shell"] if it["shell"] in shells else "/bin/sh"
            add(passwd, it["name"], "x", uids[it["name"]], it["gid"], it["comment"], it["home"], shell)
        set_field(passwd, 2, uids)
        set_field(passwd, 3, request.get("primary_gids", {}))


@contextlib.contextmanager
def keys_valid_throughout(files: list[dict[str, Any]]) -> Iterator[None]:
    """sshd takes keys that are the user's or root's. While they are root's, either uid can log in."""
    opened = []
    for file in files:
        with contextlib.suppress(FileNotFoundError):
            if os.path.realpath(file["path"]) == file["path"]:
                opened.append((os.open(file["path"], os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), file))
    for descriptor, _ in opened:
        os.fchmod(descriptor, 0o711 if stat.S_ISDIR(os.fstat(descriptor).st_mode) else 0o644)
        os.fchown(descriptor, 0, 0)
        os.fsync(descriptor)
    yield
    for descriptor, file in opened:
        os.fchown(descriptor, file["uid"], file["gid"])
        os.fchmod(descriptor, file["mode"])
        os.fsync(descriptor)


def make_homes(new: list[dict[str, Any]]) -> None:
    """Only beside other homes, since another host chose the path. On NFS it is there already, or not ours to make."""
    names = {account["name"] for account in new}
    others = [line for line in read("/etc/passwd") if len(line) == 7 and line[0] not in names and line[2].isdecimal()]
    places = {"/home", *(os.path.dirname(line[5]) for line in others if 1000 <= int(line[2]) < 60000)}
    for account in new:
        parent = os.path.dirname(account["home"].rstrip("/"))
        if parent in places and not parent.startswith(("/etc", "/usr", "/var", "/run")) and parent != "/":
            kind = subprocess.run(["stat", "-fc", "%T", parent], capture_output=True, text=True, check=False).stdout
            if kind and not kind.startswith(("nfs", "autofs", "smb", "cifs")):
                subprocess.run(["mkhomedir_helper", account["name"], "0077"], capture_output=True, check=False)


def main(request: dict[str, Any]) -> None:
    # The lock of lckpwdf(3), which passwd and useradd take.
    with open(os.open("/etc/.pwd.lock", os.O_WRONLY | os.O_CREAT, 0o600), "wb") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        with keys_valid_throughout(request.get("key_files", [])):
            edit("/etc", request)
            with contextlib.suppress(FileNotFoundError):
                for table in ("passwd", "group"):
                    subprocess.run(["nscd", "--invalidate", table], capture_output=True, check=False)
    make_homes(request.get("new", []))


if __name__ == "__main__":
    try:
        main(json.loads(sys.argv[1]))
        print("null")
    except OSError as error:
        print(json.dumps(str(error)))
