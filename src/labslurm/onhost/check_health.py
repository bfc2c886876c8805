"""check-health [NODE]: drain this node while a card, a mount or a disk is at fault, and resume it afterwards.

Written by labslurm. Slurm runs it as slurmd starts and every HealthCheckInterval, and kills it after 60 s. Whatever can
hang is therefore a process of its own, with a time limit. It prints the problem and exits 1, or else exits 0.
"""

from __future__ import annotations

import os
import re
import sys
import syslog
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from . import check_gpus

CONFIG = Path("/etc/slurm")
DISK_SECONDS = 20
# A disk is full when it has less free than both of these.
LEAST_BYTES, LEAST_SHARE = 100 * 2**20, 0.05
Runner = Callable[[list[str], int], tuple[Any, str]]


def text_of(name: str) -> str:
    path = CONFIG / name
    return path.read_text(errors="replace") if path.exists() else ""


def listed(name: str) -> list[str]:
    return [line for line in text_of(name).splitlines() if line.startswith("/")]


def slurm_folders(conf: str) -> list[str]:
    found = re.findall(r"^(SlurmdSpoolDir|SlurmdLogFile)=(/[^\s%]+)$", conf, re.MULTILINE | re.IGNORECASE)
    return [os.path.dirname(path) if key.lower().endswith("file") else path for key, path in found]


def mount_problem(run: Runner, path: str) -> str | None:
    # Asking for its size wakes an automount, and goes to the server of a network file system.
    code, _ = run(["stat", "--file-system", "--", path], DISK_SECONDS)
    if code is None:
        return f"{path} does not answer; look at its file server"
    kinds = run(["findmnt", "--noheadings", "--output=FSTYPE", "--mountpoint", path], DISK_SECONDS)[1].split()
    if not set(kinds) - {"autofs"}:
        return f"{path} is not mounted"
    return None if code == 0 else f"{path} is mounted but cannot be read"


def space_problem(run: Runner, path: str) -> str | None:
    code, output = run(["stat", "--file-system", "--format=%S %b %a %c %d", "--", path], DISK_SECONDS)
    if code != 0:
        return f"{path} does not answer" if code is None else f"{path} is missing or cannot be read"
    block, blocks, free_blocks, inodes, free_inodes = map(int, output.split())
    if free_blocks * block < min(LEAST_BYTES, blocks * block * LEAST_SHARE):
        return f"the disk under {path} is full"
    return f"the disk under {path} is full: it has no inodes left" if inodes and not free_inodes else None


def find_reason(node: str) -> str | None:
    mounts = listed("required-mounts")
    folders = [*slurm_folders(text_of("slurm.conf")), *listed("watched-folders")]
    with ThreadPoolExecutor(1 + len(mounts) + len(folders)) as pool:
        cards = pool.submit(check_gpus.find_problem, node, CONFIG / "accepted-gpus.json")
        disks = [pool.submit(mount_problem, check_gpus.run, path) for path in mounts]
        disks += [pool.submit(space_problem, check_gpus.run, path) for path in folders]
    problems = [(check_gpus.REASON, cards), *((check_gpus.HEALTH_REASON, disk) for disk in disks)]
    return next((f"{prefix}{check.result()}" for prefix, check in problems if check.result()), None)


def detach() -> bool:
    """True in a child that Slurm neither waits for nor kills along with its parent."""
    child = os.fork()
    if child:
        os.waitpid(child, 0)
        return False
    os.setsid()
    if os.fork():
        os._exit(0)
    for descriptor in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    return True


def main() -> int:
    node = sys.argv[1] if sys.argv[1:] else os.environ.get("SLURMD_NODENAME", os.uname().nodename.partition(".")[0])
    os.environ["PATH"] = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    reason = find_reason(node)
    if reason:
        syslog.openlog("labslurm-health")
        syslog.syslog(syslog.LOG_WARNING, reason)
        # A drain would strand labslurm's test jobs. It runs this check itself after them, and names the node.
        if sys.argv[1:] or check_gpus.run([check_gpus.SCONTROL, "show", "reservation", "labslurm-verify"], 3)[0] != 0:
            check_gpus.tell_slurm(node, reason)
        print(reason)
        return 1
    # slurmd does not register until this ends, so a sound node must not wait for a controller that may be down.
    if detach():
        check_gpus.tell_slurm(node, None, (check_gpus.REASON, check_gpus.HEALTH_REASON))
    return 0
