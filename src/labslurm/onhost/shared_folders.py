#!/usr/bin/python3 -I
"""Mounts a cluster's shared folders. What a mount would hide stays reachable at PATH.local. Written by labslurm.

look PATH...   describe these folders as JSON, and change nothing
apply ACCOUNT  read {path: [source, option...]} as JSON, and mount exactly those
leave          unmount them all, in use or not: their server no longer admits this host
boot           mount those of the last `apply` that are not mounted
"""

from __future__ import annotations

import contextlib
import fcntl
import glob
import grp
import json
import os
import pwd
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

LIST = Path("/etc/slurm/shared-folders.json")
SSHD_FILE = Path("/etc/ssh/sshd_config.d/labslurm-local-keys.conf")
ADMIN_GROUPS = ("sudo", "admin", "wheel")


class Refusal(Exception):
    pass


def run(*argv: str, seconds: int = 45) -> str:
    try:
        done = subprocess.run(argv, capture_output=True, text=True, timeout=seconds, stdin=subprocess.DEVNULL)
    except subprocess.TimeoutExpired:
        raise Refusal(f"`{' '.join(argv)}` got no answer in {seconds} s") from None
    if done.returncode != 0:
        raise Refusal(f"`{' '.join(argv)}` failed: {done.stderr.strip()}")
    return done.stdout


def parse(text: str) -> dict[str, list[str]]:
    """A source without options may stand alone."""
    return {path: [given] if isinstance(given, str) else given for path, given in json.loads(text).items()}


def listed() -> dict[str, list[str]]:
    return parse(LIST.read_text()) if LIST.exists() else {}


def replace(path: Path, text: str) -> None:
    """No text removes the file."""
    if not text:
        path.unlink(missing_ok=True)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    with partial.open("x") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def save(mounts: dict[str, list[str]]) -> None:
    short = {path: given if given[1:] else given[0] for path, given in mounts.items()}
    replace(LIST, json.dumps(short, indent=1) + "\n" if mounts else "")


def top_mount(path: str) -> tuple[str, str] | None:
    """Its type and source, from the kernel's table: asking the folder would hang with its server."""
    rows = [line.split() for line in Path("/proc/self/mounts").read_text(errors="replace").splitlines()]
    return next(((row[2], unescaped(row[0])) for row in reversed(rows) if row[1] == path), None)


def unescaped(field: str) -> str:
    """The kernel writes a space as a backslash and three octal digits."""
    return re.sub(r"\\([0-7]{3})", lambda found: chr(int(found[1], 8)), field)


def nfs_source(path: str) -> str | None:
    mount = top_mount(path)
    return mount[1] if mount and mount[0] in ("nfs", "nfs4") else None


def has_files(path: str) -> bool:
    return os.path.isdir(path) and bool(os.listdir(path))


def lineage(pid: int) -> list[tuple[int, str]]:
    """A process and its ancestors, with their names."""
    found = []
    while pid > 1:
        name, _, rest = Path(f"/proc/{pid}/stat").read_text(errors="replace").partition("(")[2].rpartition(")")
        found.append((pid, name))
        pid = int(rest.split()[1])
    return found


def uses(pid: int, path: str) -> bool:
    names = []
    for link in (f"/proc/{pid}/cwd", f"/proc/{pid}/exe", *glob.glob(f"/proc/{pid}/fd/*")):
        with contextlib.suppress(OSError):
            names.append(os.readlink(link))
    inside = any(f"{name}/".startswith(f"{path}/") for name in names)
    return inside or f" {path}/" in Path(f"/proc/{pid}/maps").read_text(errors="replace")


def users_of(path: str) -> list[dict[str, Any]]:
    """The processes that use a folder, other than those of the login that runs this program."""
    own = lineage(os.getpid())
    connection = next((process for process in own if process[1].startswith("sshd")), None)
    found = []
    for pid in sorted(int(name) for name in os.listdir("/proc") if name.isdigit()):
        with contextlib.suppress(OSError):
            if pid == 1 or not uses(pid, path):
                continue
            family, cgroups = lineage(pid), Path(f"/proc/{pid}/cgroup").read_text()
            # Any login starts the services of session.slice, which merely sit in the home.
            if family[0] in own or connection in family or "/session.slice/" in cgroups:
                continue
            owner = str(os.stat(f"/proc/{pid}").st_uid)
            with contextlib.suppress(KeyError):
                owner = pwd.getpwuid(int(owner)).pw_name
            in_job = "/job_" in cgroups or "slurmstepd.scope" in cgroups
            found.append({"text": f"{family[0][1]} (pid {pid}) of {owner}", "in_job": in_job})
    return found


def in_fstab(path: str) -> str | None:
    """The source of an NFS mount that the administrator has listed."""
    argv = ["findmnt", "--fstab", "--noheadings", "--types=nfs,nfs4", "--output=SOURCE", f"--mountpoint={path}"]
    return subprocess.run(argv, capture_output=True, text=True, cwd="/").stdout.strip() or None


def answers(path: str) -> bool:
    """Asking also sets off an automount."""
    # No pipes and no wait after the kill: a process that hangs on a server may never end.
    asking = subprocess.Popen(["stat", "-f", f"{path}/"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    with contextlib.suppress(subprocess.TimeoutExpired):
        asking.wait(10)
    asking.kill()
    return asking.returncode == 0


def describe(path: str, ours: dict[str, list[str]]) -> dict[str, Any]:
    alive = answers(path)
    known: dict[str, Any] = {"ours": ours[path][0], "options": ours[path][1:]} if path in ours else {}
    if source := nfs_source(path):
        return {**known, "mounted": source, "answers": alive, "users": users_of(path)}
    if (mount := top_mount(path)) and mount[0] == "autofs" and in_fstab(path):
        return {**known, "fstab": in_fstab(path)}
    if mount and mount[0] == "autofs":
        return {**known, "mounted": f"the automounter ({mount[1]})"}
    return {
        **known,
        "fstab": in_fstab(path),
        "plain": os.path.realpath(path) == path and (os.path.isdir(path) or not os.path.exists(path)),
        "has_files": has_files(path),
        "local_taken": path not in ours and bool(top_mount(f"{path}.local") or has_files(f"{path}.local")),
        "users": users_of(path),
    }


def refuse_if_used(path: str) -> None:
    if users := users_of(path):
        raise Refusal(f"{path} is in use by {', '.join(user['text'] for user in users[:5])}")


def keep_local(path: str) -> None:
    os.makedirs(path, exist_ok=True)
    if has_files(path):
        if not top_mount(f"{path}.local"):
            os.makedirs(f"{path}.local", exist_ok=True)
            run("mount", "--rbind", path, f"{path}.local")
        # Else the share would appear there too.
        run("mount", "--make-rprivate", f"{path}.local")


def mount(path: str, source: str, *options: str) -> None:
    """Of two options that disagree, the later counts."""
    kind = "nfs" if "vers=3" in options else "nfs4"
    run("mount", "-t", kind, "-o", ",".join(("hard", *options, "nosuid", "nodev", "retry=0")), source, path)


def unmount(path: str) -> None:
    # Lazily, because our own login has its home there.
    if nfs_source(path):
        run("umount", "--lazy", "--no-canonicalize", path)
    if top_mount(f"{path}.local"):
        run("mount", "--make-rprivate", f"{path}.local")
        run("umount", "--lazy", f"{path}.local")
    with contextlib.suppress(OSError):
        os.rmdir(f"{path}.local")


def key_files(user: str) -> list[str]:
    settings = run("sshd", "-T", "-C", f"user={user},host=localhost,addr=127.0.0.1").splitlines()
    return next(line.split()[1:] for line in settings if line.startswith("authorizedkeysfile "))


def local_key_files(files: list[str], home: str, path: str) -> list[str]:
    """Where the key files inside a home are to be found once `path` is hidden."""
    local_home = f"{path}.local{home[len(path) :]}"
    inside = [name[3:] if name.startswith("%h/") else name for name in files if name != "none"]
    return [f"{local_home}/{name}" for name in inside if not name.startswith("/")]


def keep_keys(paths: list[str], administrator: str) -> None:
    """Have sshd go on accepting the keys in administrators' own homes on this host."""
    before = SSHD_FILE.read_text() if SSHD_FILE.exists() else ""
    names = {administrator, *(line.split()[2] for line in before.splitlines() if line.startswith("Match User "))}
    for group in ADMIN_GROUPS:
        with contextlib.suppress(KeyError):
            names.update(grp.getgrnam(group).gr_mem)
    wanted = {}
    for name in sorted(names) if os.path.isdir("/run/sshd") else ():
        with contextlib.suppress(KeyError):
            home = pwd.getpwnam(name).pw_dir
            for path in paths:
                if f"{home}/".startswith(f"{path}/") and os.path.isdir(f"{path}.local{home[len(path) :]}"):
                    files = key_files(name)
                    wanted[name] = list(dict.fromkeys([*files, *local_key_files(files, home, path)]))
    text = "".join(f"Match User {name}\n    AuthorizedKeysFile {' '.join(files)}\n" for name, files in wanted.items())
    text = text and f"# Written by labslurm: the keys in homes that a shared folder hides.\n{text}"
    if text != before:
        replace(SSHD_FILE, text)
        print("changed", SSHD_FILE)
    try:
        if any(key_files(name) != files for name, files in wanted.items()):
            raise Refusal(f"sshd does not follow {SSHD_FILE}, so your SSH key could stop working: Include it")
    except Refusal:
        replace(SSHD_FILE, before)
        raise
    if text or before:
        # An sshd that got its port from ssh.socket dies of a reload. Logins outlive a restart.
        from_socket = run("systemctl", "show", "--value", "--property=ActiveState", "ssh.socket").strip() == "active"
        run("systemctl", "try-restart" if from_socket else "try-reload-or-restart", "ssh.service")


def apply(wanted: dict[str, list[str]], administrator: str) -> None:
    ours = listed()
    for path, source in list(ours.items()):
        if wanted.get(path) != source:
            if nfs_source(path):
                refuse_if_used(path)
            unmount(path)
            del ours[path]
            save(ours)
            print("unmounted", path)
    for path, source in wanted.items():
        if not nfs_source(path):
            refuse_if_used(path)
            save({**ours, path: source})
            try:
                keep_local(path)
                keep_keys([*ours, path], administrator)
                mount(path, *source)
            except Refusal:
                if path not in ours:
                    unmount(path)
                    save(ours)
                    keep_keys(list(ours), administrator)
                raise
            ours[path] = source
            print("mounted", path)
    keep_keys(list(ours), administrator)


def leave() -> None:
    for path in listed():
        unmount(path)
        print("unmounted", path)
    save({})
    keep_keys([], "root")


def boot() -> None:
    """One server that is away does not hold up the folders of the others."""
    failures = []
    for path, source in listed().items():
        try:
            if not nfs_source(path):
                keep_local(path)
                mount(path, *source)
        except Refusal as refusal:
            failures.append(str(refusal))
    if failures:
        raise Refusal("\n".join(failures))


def main(command: str, *arguments: str) -> None:
    os.chdir("/")
    os.umask(0o022)
    if command == "look":
        ours = listed()
        print(json.dumps({path: describe(path, ours) for path in dict.fromkeys([*arguments, *ours])}))
        return
    with open(os.open("/run/labslurm-shared-folders.lock", os.O_CREAT, 0o600)) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if command == "apply":
            apply(parse(sys.stdin.read()), *arguments)
        elif command == "leave":
            leave()
        else:
            boot()


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Refusal as error:
        sys.exit(str(error))
