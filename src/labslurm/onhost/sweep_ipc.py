#!/usr/bin/python3 -I
"""sweep-ipc NODE MARK: free the RAM that ended jobs and logins still hold in shared memory.

Written by labslurm, in place of logind's RemoveIPC, which knows no jobs. A closed file may be opened again, so a
user's things go only once that user has neither a job nor a process here. The exception is what libraries make under
random names. Nothing that is older than the file MARK is touched, and nothing at all while Slurm does not answer.
"""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

FOLDERS = (Path("/dev/shm"), Path("/dev/mqueue"))
PROC = Path("/proc")
SQUEUE = "/usr/local/bin/squeue"
FIRST_USER = 1000
# systemd's dynamic users, and nobody.
NOT_PEOPLE = range(61184, 65536)
# Of PyTorch, NCCL, Python's multiprocessing and joblib. Only the processes that made one know its name.
TEMPORARY = re.compile(r"torch_(?P<pid>\d+)_\d+(_\d+)?|nccl-\w{6}|sem\.mp-\w{8}|sem\.loky-\d+-\w{8}")
TEMPORARY_SECONDS = 3600
IPCRM_OPTIONS = {"shm": "--shmem-id", "sem": "--semaphore-id", "msg": "--queue-id"}


class Entry(NamedTuple):
    path: Path
    status: os.stat_result


class SysV(NamedTuple):
    kind: str
    id: str
    owner: int


def is_person(uid: int) -> bool:
    return uid >= FIRST_USER and uid not in NOT_PEOPLE


def text_of(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except (FileNotFoundError, ProcessLookupError):
        return ""


def entries(since: float) -> list[Entry]:
    found = []
    for folder in filter(Path.is_dir, FOLDERS):
        device = folder.stat().st_dev
        for path in folder.iterdir():
            with contextlib.suppress(OSError):
                status = path.lstat()
                if is_person(status.st_uid) and status.st_ctime > since and status.st_dev == device:
                    found.append(Entry(path, status))
    return found


def sysv_objects(since: float) -> list[SysV]:
    found = []
    for kind in IPCRM_OPTIONS:
        table = [line.split() for line in text_of(PROC / "sysvipc" / kind).splitlines()]
        for values in table[1:]:
            row = dict(zip(table[0], values))
            if is_person(int(row["uid"])) and int(row["ctime"]) > since and row.get("nattch", "0") == "0":
                found.append(SysV(kind, values[1], int(row["uid"])))
    return found


def process_owners() -> set[int]:
    lines = (re.search(r"^Uid:(.*)", text_of(process / "status"), re.MULTILINE) for process in PROC.glob("[0-9]*"))
    return {int(uid) for line in lines if line for uid in line[1].split()}


def job_owners(node: str) -> set[int]:
    """A job has no process here between its steps."""
    argv = [SQUEUE, "--all", "--noheader", f"--nodelist={node}", "--format=%U"]
    return set(map(int, subprocess.check_output(argv, timeout=60).split()))


def traces_of(process: Path) -> str:
    """What a process has mapped, mounted or open, where it works, and its arguments and environment."""
    texts = []
    for name in ("maps", "mountinfo", "cmdline", "environ"):
        with contextlib.suppress(OSError):
            texts.append(text_of(process / name))
    with contextlib.suppress(OSError):
        for link in (process / "cwd", *(process / "fd").iterdir()):
            with contextlib.suppress(OSError):
                texts.append(os.readlink(link))
    return "\n".join(texts).replace("\0", "\n")


def unused(candidates: list[Entry]) -> list[Entry]:
    """Those of which no process shows a trace. One user's job may read what another has staged."""
    folders = "|".join(re.escape(str(folder)) for folder in FOLDERS)
    seen = set()
    for traces in map(traces_of, PROC.glob("[0-9]*")):
        for folder, name in re.findall(rf"(?=({folders})/+([^/\n]+))", traces):
            # In a command line or a list of paths, other text may follow the name.
            seen |= {(folder, name), (folder, re.split(r"""[\s:,;'")]""", name)[0])}
        # A semaphore is mapped under a name that it no longer has, and a container mounts a folder under another.
        seen.update(re.findall(r"^\S+ \S+ \S+ (\w+:\w+) (\d+) ", traces, re.MULTILINE))
        seen.update(re.findall(r"^\d+ \d+ (\d+:\d+) (/[^/ ]+)", traces, re.MULTILINE))

    def marks(path: Path, status: os.stat_result) -> set[tuple[str, str]]:
        major, minor = os.major(status.st_dev), os.minor(status.st_dev)
        mapped, mounted = (f"{major:02x}:{minor:02x}", str(status.st_ino)), (f"{major}:{minor}", f"/{path.name}")
        return {(str(path.parent), path.name), mapped, mounted}

    return [entry for entry in candidates if seen.isdisjoint(marks(*entry))]


def is_stale_temporary(entry: Entry) -> bool:
    name = TEMPORARY.fullmatch(entry.path.name)
    if name is None or (name["pid"] and (PROC / name["pid"]).exists()):
        return False
    return time.time() - entry.status.st_ctime > TEMPORARY_SECONDS


def remove(entry: Entry, mark: Path) -> None:
    # find follows no link, even one that is swapped in meanwhile. What is in it of other users stays.
    owned = ("-uid", str(entry.status.st_uid), "-cnewer", str(mark))
    subprocess.run(["find", entry.path, "-xdev", *owned, "-delete"], stderr=subprocess.DEVNULL, check=False)
    if not os.path.lexists(entry.path):
        print(f"removed {str(entry.path)!a} of uid {entry.status.st_uid}")


def sweep(node: str, mark: Path) -> None:
    # Listed before their owners are looked for, so that nothing of a job that starts meanwhile is among them.
    since = mark.stat().st_mtime
    files, objects = entries(since), sysv_objects(since)
    owners = {entry.status.st_uid for entry in files} | {it.owner for it in objects}
    gone = owners - process_owners() if owners else set()
    if not (gone or any(map(is_stale_temporary, files))):
        return
    gone -= job_owners(node)
    files = [entry for entry in files if entry.status.st_uid in gone or is_stale_temporary(entry)]
    files = unused(files) if files else []
    gone -= process_owners()
    for entry in files:
        if entry.status.st_uid in gone or is_stale_temporary(entry):
            remove(entry, mark)
    for it in objects:
        if it.owner in gone and subprocess.run(["ipcrm", IPCRM_OPTIONS[it.kind], it.id], check=False).returncode == 0:
            print(f"removed the System V {it.kind} {it.id} of uid {it.owner}")


def main() -> int:
    try:
        sweep(sys.argv[1], Path(sys.argv[2]))
    except subprocess.SubprocessError:
        print("Slurm does not say whose jobs are here, so nothing is removed")
    return 0


if __name__ == "__main__":
    sys.exit(main())
