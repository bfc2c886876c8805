"""What slurmctld says of its running jobs, and the few things that the collector does to them.

Users can put line breaks in a job's name and elsewhere, so nothing is taken from a place that their text can reach.
"""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field

COMMANDS = "/usr/local/bin"
SECONDS = 30
_FIELDS = ("JobID", "JobArrayID", "State", "UserName", "StartTime", "NodeList")


class SlurmError(Exception):
    pass


@dataclass(frozen=True)
class Job:
    raw_id: str
    # Such as 12_3 or 12+0. The raw id of one task of an array, or of one component, also means all the others.
    id: str
    user: str
    start: int
    nodes: str
    admin_comment: str


@dataclass(frozen=True)
class Share:
    """What a job holds of one node."""

    cpus: int
    ram_mib: int
    gpus: dict[int, str]  # each one's type, by Slurm's index
    shards: dict[int, int] = field(default_factory=dict)  # of the cards that it has only shards of: how many each has


def list_jobs(only: str | None = None) -> list[Job]:
    end = _marker()
    columns = ",".join([*(f"{name}:|" for name in _FIELDS), f"admin_comment:{end}"])
    which = f"--jobs={only}" if only else "--all"
    listing = _run("squeue", which, "--noheader", "--states=RUNNING", f"--Format={columns}")
    rows = (row.split("|", len(_FIELDS)) for row in listing.split(f"{end}\n")[:-1])
    return [
        Job(raw_id, name, user, int(start), nodes, "" if comment == "(null)" else comment)
        for raw_id, name, state, user, start, nodes, comment in rows
        if state == "RUNNING" and start.isdecimal()
    ]


def as_it_is_now(job: Job) -> Job | None:
    """None once this run of it is over."""
    return next((it for it in list_jobs(job.id) if (it.raw_id, it.start) == (job.raw_id, job.start)), None)


def shares_of(job: Job) -> dict[str, Share]:
    marker = _marker()
    shown = _run("scontrol", "--details", "show", "job", job.id, time_format=f"%s{marker}")
    return parse_shares(shown, f"StartTime={job.start}{marker}", _host_names)


def parse_shares(shown: str, start_time: str, host_names: Callable[[str], list[str]]) -> dict[str, Share]:
    """No user can foresee `start_time`. Between it and the lines of the nodes, only BatchFeatures is a user's text."""
    rest = shown.partition(start_time)[2]
    blocks = list(re.finditer(r"(?m)(?:^ +Nodes=\S+ CPU_IDs=\S* Mem=\d+ GRES=.*\n)+", rest))
    if not blocks or (blocks[1:] and "BatchFeatures=" in rest[: blocks[0].start()]):
        return {}
    shares = {}
    for nodes, cpus, ram, gres in re.findall(r"Nodes=(\S+) CPU_IDs=(\S*) Mem=(\d+) GRES=(.*)", blocks[0][0]):
        held = re.findall(r"(?:^|,)gpu(?::([^:(,]+)(?=:))?(?::\d+)?\(IDX:([\d,-]+)\)", gres)
        gpus = {index: gpu_type for gpu_type, indexes in held for index in _numbers(indexes)}
        shards = {}
        # What it has of each of the node's cards, as in shard:t4:2(0/4,2/4).
        for gpu_type, cards in re.findall(r"(?:^|,)shard(?::([^:(,]+))?:\d+\(([\d/,]+)\)", gres):
            for index, (own, total) in enumerate(re.findall(r"(\d+)/(\d+)", cards)):
                if int(own):
                    gpus[index], shards[index] = gpu_type, max(int(own), int(total))
        shares.update(dict.fromkeys(host_names(nodes), Share(len(_numbers(cpus)), int(ram), gpus, shards)))
    return shares


def set_admin_comment(job: Job, comment: str) -> None:
    _run("scontrol", "update", f"JobId={job.id}", f"AdminComment={comment}")


def notify(job: Job, message: str) -> None:
    """It shows on the terminal of an interactive job, and in the error output of a batch job."""
    _run("scontrol", "notify", job.raw_id, message)


def cancel(job: Job) -> None:
    _run("scancel", job.id)


def _marker() -> str:
    return "x" + os.urandom(8).hex()


def _numbers(ranges: str) -> list[int]:
    spans = re.findall(r"(\d+)(?:-(\d+))?", ranges)
    return [number for first, last in spans for number in range(int(first), int(last or first) + 1)]


def _host_names(hosts: str) -> list[str]:
    return _run("scontrol", "show", "hostnames", hosts).split() if "[" in hosts else hosts.split(",")


def _run(command: str, *arguments: str, time_format: str = "%s") -> str:
    argv, variables = [f"{COMMANDS}/{command}", *arguments], {"SLURM_TIME_FORMAT": time_format}
    try:
        done = subprocess.run(argv, env=variables, stdin=subprocess.DEVNULL, capture_output=True, timeout=SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SlurmError(f"{command}: {getattr(error, 'strerror', 'no answer')}") from None
    if done.returncode != 0:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise SlurmError(f"{command} failed: {said}")
    return os.fsdecode(done.stdout)
