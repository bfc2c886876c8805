"""The jobs that a roll waits for, and the reservation that lets only short ones join them. Written by labslurm."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from .roll_slurm import SlurmError, slurm

RESERVATION = "labslurm-update-"
# A job that asks for no more than this may start on a node that waits for a longer one.
SHORT_SECONDS = 4 * 3600
_SHOW = ("squeue", "--all", "--noheader", "--states=RUNNING,SUSPENDED,STOPPED,CONFIGURING,COMPLETING,SIGNALING")


class Job(NamedTuple):
    id: str
    ends: float
    hosts: frozenset[str]  # its nodes, and the host where its srun or salloc waits


@lru_cache(maxsize=4096)
def _expand(nodes: str) -> list[str]:
    return slurm("scontrol", "show", "hostnames", nodes).split() if "[" in nodes else nodes.split(",")


def parse_jobs(text: str) -> list[Job]:
    rows = (line.split("|") for line in text.splitlines())
    return [
        Job(id, int(end) if end.isdigit() else math.inf, frozenset([*_expand(nodes), *([source] * (batch == "0"))]))
        for id, end, nodes, batch, source, _ in rows
    ]


def read_jobs() -> list[Job]:
    return parse_jobs(slurm(*_SHOW, "--Format=JobID:|,EndTime:|,NodeList:|,BatchFlag:|,AllocNodes:|"))


def reserve(node: str, jobs: Iterable[Job], now: float) -> None:
    """It moves on with the clock, and soon runs out by itself if the roll has died."""
    start = max(now + 60, min(now + SHORT_SECONDS, max(job.ends for job in jobs)))
    name = f"ReservationName={RESERVATION}{node}"
    when = (time.strftime("StartTime=%Y-%m-%dT%H:%M:%S", time.localtime(start)), "Duration=60")
    try:
        slurm("scontrol", "update", name, *when)
    except SlurmError:
        unreserve(node)  # One that has begun cannot be moved.
        slurm(
            "scontrol", "create", "reservation", name, f"Nodes={node}", "Users=root", "Flags=MAINT,IGNORE_JOBS", *when
        )


def unreserve(node: str) -> None:
    with contextlib.suppress(SlurmError):
        slurm("scontrol", "delete", f"ReservationName={RESERVATION}{node}")
