"""Starting a job, finding it again and waiting for it."""

from __future__ import annotations

import fcntl
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from . import slurm, snapshot
from .errors import LabError, UsageError
from .jobs import Job, Listing
from .site import PROGRAM, Site
from .why import Why, why

_NETWORK_SYSTEMS = ("nfs", "ceph", "lustre", "beegfs", "gpfs", "cifs", "wekafs", "fuse.")
_RETELL_SECONDS = 30


def sbatch(command: Sequence[str]) -> str:
    """The new job's id."""
    return slurm.run_in(slurm.outside_any_job(), command).split()[-1].partition(";")[0]


def job_name(command: Sequence[str]) -> str:
    """The script that an interpreter runs, or else the program. It becomes part of a file's name."""
    script = next((word for word in command if word.endswith((".py", ".sh", ".R", ".jl"))), command[0])
    return re.sub(r"[^A-Za-z0-9_]+", "-", os.path.splitext(os.path.basename(script))[0]).strip("-")[:40] or "job"


def checked_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}", name):
        raise UsageError(f"--name {name} cannot be part of a file's name", "Use up to 64 letters, digits, _, . and -.")
    return name


def in_container(image: str, command: Sequence[str], has_gpus: bool, folder: str) -> list[str]:
    """Apptainer shows the home and the current folder by itself."""
    if "://" not in image:
        if not os.path.exists(image):
            raise UsageError(f"there is no image {image}", "Name a .sif file, or one such as docker://ubuntu:24.04.")
        image = os.path.join(folder, image)
    return ["apptainer", "--quiet", "exec", *(["--nv"] if has_gpus else []), image, *command]


def is_shared(folder: str, site: Site) -> bool:
    """As far as this host can tell."""
    mounts = {"/": ""}
    with suppress(OSError), open("/proc/self/mounts", encoding="utf-8", errors="replace") as file:
        mounts = {fields[1]: fields[2] for fields in map(str.split, file)}
    mounts |= dict.fromkeys(site.shared_folders, "nfs")
    holder = max((it for it in mounts if f"{folder}/".startswith(f"{it.rstrip('/')}/")), key=len, default="")
    return mounts.get(holder, "").startswith(_NETWORK_SYSTEMS)


def own_job(name: str) -> Job | None:
    queue = Listing("--me", f"--name={name}", "--states=PENDING,CONFIGURING,RUNNING,SUSPENDED")
    return min(queue.jobs(slurm.run(queue.command)), key=lambda job: int(job.number), default=None)


@contextmanager
def one_at_a_time(folder: str) -> Iterator[None]:
    """An editor opens several connections at once, and they must not each submit a job."""
    with open(f"{folder}/submit.lock", "w") as lock:
        with suppress(OSError):  # Some file servers have no locks.
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def wait_until_running(name: str, tell: Callable[[Why], None]) -> Job | None:
    """None if it has ended. `tell` gets each new reason why it waits."""
    started = time.monotonic()
    next_look, told = started + 3, ""
    while (job := own_job(name)) and job.state != "RUNNING":
        if time.monotonic() >= next_look:
            next_look = time.monotonic() + _RETELL_SECONDS
            now = snapshot.take_here()
            answer = why(now, now.find(job.id) or job)
            if answer.never:
                raise LabError(f"job {job.id}: {answer.explanation}", f"End it with `scancel {job.id}`.")
            if answer.explanation != told:
                told = answer.explanation
                tell(answer)
        time.sleep(min(5, 0.2 + (time.monotonic() - started) / 10))
    return job


def step_in(job: Job, *arguments: str) -> list[str]:
    """The command that runs `lab` inside the job, with its input and output passed through byte for byte."""
    return [
        "srun",
        f"--jobid={job.number}",
        "--overlap",
        "--ntasks=1",
        "--chdir=/",
        "--unbuffered",
        "--quiet",
        PROGRAM,
        *arguments,
    ]
