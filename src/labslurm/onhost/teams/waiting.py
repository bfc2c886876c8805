"""Taking the waiting jobs of a new member along, so that they can start on the team's own nodes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from . import slurm
from .members import User, read_users
from .settings import EVERYONE, EVERYONES_QOS, SPARE, Settings, Team, qos_of

_FIELDS = ("JobID", "UserName", "Account", "QOS", "Partition", "tres-alloc")


class Job(NamedTuple):
    id: str
    user: str
    account: str
    qos: str
    partitions: str
    tres: str


def changes(job: Job, users: Mapping[str, User], settings: Settings) -> list[str]:
    """Arguments for scontrol. Any other job keeps the terms on which it was submitted."""
    if job.qos != EVERYONES_QOS:
        return []
    # An account that was there before its team no longer allows that QOS.
    if job.account in settings.teams:
        return [f"QOS={qos_of(job.account)}"]
    user = users.get(job.user.lower())
    if job.account != EVERYONE or user is None or user.default not in settings.teams:
        return []
    team = settings.teams[user.default]
    # Without common nodes, its partition is one that has been left empty.
    is_ordinary = not settings.partitions or settings.partitions[-1] in job.partitions.split(",")
    if not (team.nodes and is_ordinary and job.partitions != SPARE and _is_allowed(job, team)):
        return []
    return [f"Account={user.default}", f"QOS={qos_of(user.default)}", f"Partition={','.join(team.partitions)}"]


def _is_allowed(job: Job, team: Team) -> bool:
    """One that the team's rules forbid would wait for ever."""
    counts = re.findall(r"gres/(?:gpu|shard)=(\d+)", job.tres)
    types = set(re.findall(r"gres/(?:gpu|shard):([^=,]+)=", job.tres.lower()))
    if counts and team.gpu_types and not (types and types <= set(map(str.lower, team.gpu_types))):
        return False
    return all(int(count) <= limit for count in counts for limit in (team.max_gpus, team.max_gpus_per_user) if limit)


def move_jobs(settings: Settings) -> bool:
    """Return whether all have moved. One that has started or ended meanwhile is refused, which is no fault."""
    columns = ",".join(f"{name}:|" for name in _FIELDS)
    listing = slurm.run("squeue", "--all", "--noheader", "--states=PENDING", f"--Format={columns}")
    jobs = [Job(*line.split("|")[: len(_FIELDS)]) for line in listing.splitlines()]
    users, all_moved = read_users() if jobs else {}, True
    for job in jobs:
        if arguments := changes(job, users, settings):
            try:
                slurm.run("scontrol", "update", f"JobId={job.id}", *arguments)
                print(f"job {job.id}:", *arguments, flush=True)
            except slurm.SlurmError as error:
                print(f"job {job.id} stays as it is: {error}", flush=True)
                all_moved = False
    return all_moved
