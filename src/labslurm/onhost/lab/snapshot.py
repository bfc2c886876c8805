"""The cluster at one moment, as far as Slurm shows it to whoever asks."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from . import nodes as scontrol
from . import ownership, slurm, values
from .errors import SlurmError
from .jobs import HOLDING_STATES, Job, Listing
from .nodes import Node, Partition, Reservation
from .ownership import Ownership, Person
from .slurm import Run, run_together

_LIMITS = ("sacctmgr", "--noheader", "--parsable2", "show", "qos", "format=name,maxtrespu")
_MOST_LOOK_UPS = 16
Placement = Mapping[str, Mapping[str, int]]  # a job's cards by node, and then by type


class Snapshot(NamedTuple):
    taken: float
    nodes: Mapping[str, Node]
    partitions: Mapping[str, Partition]
    reservations: tuple[Reservation, ...]
    jobs: tuple[Job, ...]
    placements: Mapping[str, Placement] = {}  # by job number, for those that squeue leaves in doubt
    user_limits: Mapping[str, Mapping[str, str]] = {}  # by QOS and then by TRES, if some job waits for one
    ownership: Ownership = Ownership()
    viewer: Person = Person()

    def seen_by(self, user: str) -> Snapshot:
        return self._replace(viewer=self.ownership.person(user))

    def is_borrowing(self, job: Job) -> bool:
        return job.is_holding and self.ownership.is_spare(job.partition_list)

    @property
    def holding(self) -> list[Job]:
        return [job for job in self.jobs if job.state in HOLDING_STATES]

    @property
    def waiting(self) -> list[Job]:
        """In the order in which Slurm tries them."""
        return sorted([job for job in self.jobs if job.state == "PENDING"], key=lambda job: job.rank)

    def find(self, wanted: str) -> Job | None:
        """Of an array, the part that waits."""
        array = wanted.partition("_")[0]
        found = [job for job in self.jobs if (job.number == array or array in job.id) and job.is_called(wanted)]
        return min(found, key=lambda job: not job.is_waiting, default=None)

    def reservation_on(self, node: str) -> Reservation | None:
        """The one that is in force now. One for maintenance outranks any other."""
        in_force = (it for it in self.reservations if it.starts <= self.taken < it.ends and node in it.nodes)
        return max(in_force, key=lambda it: "MAINT" in it.flags, default=None)

    def placement(self, job: Job) -> Placement:
        if job.number in self.placements:
            return self.placements[job.number]
        nodes = [self.nodes[name] for name in job.nodes if name in self.nodes and self.nodes[name].gpus]
        return {
            node.name: {name or next(iter(node.gpus)): -(-count // len(nodes)) for name, count in job.gpus.items()}
            for node in nodes
        }


def take_here(with_waiting: bool = True) -> Snapshot:
    """On a host of the cluster, with what that knows of teams."""
    return take(slurm.run, with_waiting)._replace(ownership=ownership.load())


def take(run: Run, with_waiting: bool = True) -> Snapshot:
    """Four commands at once, whatever the length of the queue. It raises SlurmError."""
    queue = Listing() if with_waiting else Listing(f"--states={','.join(HOLDING_STATES)}")
    commands = (queue.command, scontrol.NODES, scontrol.PARTITIONS, scontrol.RESERVATIONS)
    jobs, nodes, partitions, reservations = run_together(run, commands)
    snapshot = Snapshot(
        time.time(),
        scontrol.parse_nodes(nodes),
        scontrol.parse_partitions(partitions),
        scontrol.parse_reservations(reservations),
        queue.jobs(jobs),
    )
    in_doubt = [job for job in snapshot.holding if _is_in_doubt(job, snapshot.nodes)][:_MOST_LOOK_UPS]
    commands_more = [("scontrol", "--details", "show", "job", job.number) for job in in_doubt]
    waits_for_limit = any("PerUser" in reason for reason in {job.reason_text for job in snapshot.jobs})
    answers = run_together(lambda it: _if_possible(run, it), [*commands_more, *[_LIMITS] * waits_for_limit])
    return snapshot._replace(
        placements={job.number: parse_placement(text) for job, text in zip(in_doubt, answers) if text},
        user_limits=_parse_limits(answers[-1]) if waits_for_limit else {},
    )


def _is_in_doubt(job: Job, nodes: Mapping[str, Node]) -> bool:
    gpus = job.gpus
    own = [nodes[name] for name in job.nodes if name in nodes and nodes[name].gpus] if gpus or job.is_exclusive else []
    if len(own) > 1:
        return True
    return any(job.is_exclusive or (values.ANY_TYPE in gpus and len(node.gpus) > 1) for node in own)


def _if_possible(run: Run, command: Iterable[str]) -> str:
    """The job may have ended meanwhile, and the database may be down."""
    try:
        return run(list(command))
    except SlurmError:
        return ""


def parse_placement(text: str) -> Placement:
    """From `scontrol --details show job`, whose lines on an array's other tasks may follow."""
    lines = re.findall(r"(?m)^ +Nodes=(\S+) CPU_IDs=\S* Mem=\d+ GRES=(\S*)", text.split("\n\nJobId=")[0])
    return {name: values.gpu_counts(gres) for names, gres in lines for name in values.hosts(names)}


def _parse_limits(text: str) -> dict[str, dict[str, str]]:
    rows = (line.partition("|") for line in text.splitlines())
    return {name: values.pairs(limits, ",") for name, _, limits in rows if limits}
