"""Jobs that have started: from slurmctld for a few minutes after their end, and from accounting for good."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from labslurm.onhost import job_summary
from labslurm.onhost.lab import values
from labslurm.onhost.lab.jobs import Listing, split_rows
from labslurm.onhost.lab.slurm import Run as RunCommand

_SQUEUE = (
    "JobArrayID JobID UserName State EligibleTime StartTime EndTime TimeLimit NodeList tres-alloc admin_comment Name"
)
_SACCT = "JobID,JobIDRaw,User,State,Eligible,Start,End,Timelimit,NodeList,AllocTRES,AdminComment,JobName"
_NOT_WAITING = "R,S,ST,CG,CF,CD,CA,F,TO,NF,PR,OOM,BF,DL"
_LIVE = ("RUNNING", "SUSPENDED", "STOPPED", "COMPLETING", "CONFIGURING")


@dataclass(frozen=True)
class Run:
    id: str
    number: str
    user: str
    state: str
    eligible: float | None  # from when only the cluster kept it waiting
    start: float | None  # None for one that was cancelled while it waited
    end: float | None  # None while it runs
    limit_seconds: int | None
    nodes: str
    gpus: int
    comment: str
    name: str

    @property
    def summary(self) -> job_summary.Summary | None:
        return job_summary.parse(self.comment, self.start)

    def seconds(self, now: float) -> float:
        return (self.end or now) - self.start if self.start else 0


def from_cells(cells: Sequence[str]) -> Run:
    job, number, user, state, eligible, start, end, limit, nodes, tres, comment, name = cells
    state, nodes, gpus = state.partition(" ")[0], values.given(nodes), values.gpu_counts(tres)
    limit_seconds = values.seconds(limit)
    return Run(
        id=job,
        number=number,
        user=user,
        state=state,
        eligible=values.moment(eligible),
        start=values.moment(start) if nodes else None,
        end=None if state in _LIVE else values.moment(end),
        limit_seconds=None if limit_seconds == 365 * 86400 else limit_seconds,
        nodes=nodes,
        gpus=gpus.get(values.ANY_TYPE) or sum(gpus.values()),
        comment=comment,
        name=name,
    )


def recent(run: RunCommand) -> list[Run]:
    listing = Listing(f"--states={_NOT_WAITING}", fields=_SQUEUE.split())
    return [from_cells(row) for row in listing.rows(run(listing.command))]


def accounted(run: RunCommand, *options: str) -> list[Run]:
    """A job's name may hold any character, so fields end with a mark that nobody can guess."""
    mark, width = f"|{os.urandom(5).hex()}|", _SACCT.count(",") + 1
    shape = ("--allocations", "--noheader", "--noconvert", "--parsable", f"--delimiter={mark}", f"--format={_SACCT}")
    rows = split_rows(run(["sacct", *shape, *options]), mark, width)
    return [it for it in map(from_cells, rows) if it.state != "PENDING"]
