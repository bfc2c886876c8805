"""Which uids and gids are in use, and where their files can be. Nothing here changes the host."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import pwd
import re
import stat
import subprocess
import sys
import threading
from typing import Any

# Their files carry the numbers of users inside containers.
CONTAINER_STORES = (
    *("/var/lib/docker", "/var/lib/containerd", "/var/lib/containers", "/var/lib/machines", "/var/lib/lxc"),
    *("/var/lib/lxd", "/var/lib/incus", "/var/snap/lxd", "/var/snap/docker", "/run/containerd", "/run/docker"),
)
HOMES_SECONDS = 20


def text(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def processes() -> dict[int, dict[str, Any]]:
    found = {}
    for folder in glob.glob("/proc/[0-9]*"):
        status = dict(re.findall(r"^(\w+):[ \t]*(.*)$", text(folder + "/status"), re.MULTILINE))
        fields = text(folder + "/stat").rpartition(")")[2].split()
        if "Groups" in status and len(fields) > 19 and not (fields[0] == "Z" and status["Threads"] == "1"):
            found[int(os.path.basename(folder))] = {
                "name": status["Name"],
                "parent": int(status["PPid"]),
                "uid": [int(number) for number in status["Uid"].split()],
                "gid": [int(number) for number in f"{status['Gid']} {status['Groups']}".split()],
                "started": int(fields[19]),
                "cgroups": text(folder + "/cgroup"),
            }
    return found


def our_login(table: dict[int, dict[str, Any]], pid: int) -> set[int]:
    """The processes that lead to this one, and what systemd has started because of that login."""
    line = set()
    while pid in table and pid not in line:
        line.add(pid)
        pid = table[pid]["parent"]
    ours = set(line)
    for ancestor in (table[pid] for pid in line):
        for pid, process in table.items() if ancestor["uid"][0] else ():
            unit = re.search(rf"/user@{ancestor['uid'][0]}\.service/([^/\n]+)", process["cgroups"])
            of_any_login = unit and unit[1] in ("init.scope", "session.slice", "background.slice")
            if unit and (of_any_login or process["started"] >= _login_time(table, line)):
                ours.add(pid)
    return ours


def _login_time(table: dict[int, dict[str, Any]], line: set[int]) -> float:
    in_session = [table[pid]["started"] for pid in line if re.search(r"/session-\w+\.scope", table[pid]["cgroups"])]
    return float(min(in_session, default="inf"))


def running(login: str | None) -> dict[str, dict[int, str]]:
    table = processes()
    ours = our_login(table, os.getpid()) if login else set()
    found: dict[str, dict[int, str]] = {"uid": {}, "gid": {}}
    # The newest last, as it says more than "systemd".
    for pid in sorted(table.keys() - ours, key=lambda pid: table[pid]["started"]):
        for kind, numbers in found.items():
            numbers.update(dict.fromkeys(table[pid][kind], f"the process {pid} ({table[pid]['name']})"))
    for path in glob.glob("/var/spool/cron/atjobs/*"):
        with contextlib.suppress(OSError):
            found["uid"].setdefault(os.lstat(path).st_uid, "a job in `atq`")
    return found


def unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), field)


def parse_mounts(mountinfo: str) -> list[dict[str, Any]]:
    mounts: dict[int, dict[str, Any]] = {}
    for line in filter(None, mountinfo.split("\n")):
        own, _, shared = (part.split(" ") for part in line.partition(" - "))
        mounts[int(own[0])] = {
            "id": int(own[0]),
            "parent": int(own[1]),
            "device": own[2],
            "root": unescaped(own[3]),
            "path": unescaped(own[4]),
            "type": shared[0],
            "source": unescaped(shared[1]),
            "writable": "rw" in own[5].split(",") and "ro" not in shared[2].split(","),
        }
    children: dict[int, dict[str, int]] = {}
    for mount in mounts.values():
        if mount["parent"] != mount["id"]:
            children.setdefault(mount["parent"], {})[mount["path"]] = mount["id"]
    top = next((it["id"] for it in mounts.values() if it["parent"] == it["id"] or it["parent"] not in mounts), 0)
    return [{**mount, "covered": _mount_at(mount["path"], top, children) != mount["id"]} for mount in mounts.values()]


def _mount_at(path: str, current: int, children: dict[int, dict[str, int]]) -> int:
    """Follow a path down the mounts as the kernel does, without touching one that may hang."""
    parts = path.rstrip("/").split("/")
    for folder in ("/".join(parts[:count]) or "/" for count in range(1, len(parts) + 1)):
        while folder in children.get(current, {}):
            current = children[current][folder]
    return current


def describe(path: str) -> dict[str, Any]:
    status = os.stat(path)
    return {"path": path, "uid": status.st_uid, "gid": status.st_gid, "mode": stat.S_IMODE(status.st_mode)}


def homes(wanted: dict[str, str]) -> dict[str, dict[str, Any]]:
    """Those that exist, and whose server answers."""
    found = {}

    def look(name: str) -> None:
        with contextlib.suppress(OSError, ValueError):
            found[name] = describe(os.path.realpath(wanted[name]))

    def look_at_all() -> None:
        threads = [threading.Thread(target=look, args=(name,), daemon=True) for name in wanted]
        for action in (threading.Thread.start, threading.Thread.join):
            for thread in threads:
                action(thread)

    looking = threading.Thread(target=look_at_all, daemon=True)
    looking.start()
    looking.join(HOMES_SECONDS)
    return dict(found)


def key_files(login: str) -> list[dict[str, Any]]:
    account = pwd.getpwnam(login)
    patterns = [".ssh/authorized_keys", ".ssh/authorized_keys2"]
    with contextlib.suppress(OSError):
        asked = ["sshd", "-T", "-C", f"user={login},host=localhost,addr=127.0.0.1"]
        settings = subprocess.run(asked, capture_output=True, text=True, errors="replace", check=False).stdout
        patterns += " ".join(re.findall(r"^authorized(?:keys|principals)file (.*)", settings, re.MULTILINE)).split()
    tokens = {"h": account.pw_dir, "u": login, "U": str(account.pw_uid), "%": "%"}
    paths = set()
    for pattern in patterns:
        named = os.path.join(account.pw_dir, re.sub("%([huU%])", lambda token: tokens[token[1]], pattern))
        for path in (os.path.realpath(named), os.path.realpath(os.path.dirname(named))):
            while path != "/":
                paths.add(path)
                path = os.path.dirname(path)
    return [describe(path) for path in sorted(paths) if os.path.exists(path)]


def container_stores() -> list[str]:
    moved = re.findall(r'"data-root"\s*:\s*"([^"]+)"', text("/etc/docker/daemon.json"))
    return [os.path.realpath(path) for path in (*CONTAINER_STORES, *moved) if os.path.isdir(path)]


def joined() -> float | None:
    marks = [*glob.glob("/var/lib/labslurm/member.json"), *glob.glob("/var/lib/labslurm/stamps/*")]
    return min(map(os.path.getmtime, marks), default=None)


def use(login: str | None, wanted_homes: dict[str, str]) -> dict[str, Any]:
    shadow = [line.split(":") for line in text("/etc/shadow").split("\n")]
    return {
        "running": running(login),
        "homes": homes(wanted_homes),
        "key_files": key_files(login) if login else [],
        # After the homes, which an automounter may have mounted just now.
        "mounts": parse_mounts(text("/proc/self/mountinfo")),
        "exports": sorted({unescaped(line.split()[0]) for line in text("/var/lib/nfs/etab").splitlines() if line}),
        "container_stores": container_stores(),
        "joined": joined(),
        "has_every_id": text("/proc/self/uid_map").split() in ([], ["0", "0", "4294967295"]),
        "expiries": {fields[0]: fields[7] for fields in shadow if len(fields) == 9},
    }


if __name__ == "__main__":
    request = json.loads(sys.argv[1])
    print(json.dumps(use(request["login"], request["homes"])))
