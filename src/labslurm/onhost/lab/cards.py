"""Which cards are free, and who holds the rest."""

from __future__ import annotations

from typing import NamedTuple

from . import words
from .nodes import Node
from .site import Site
from .snapshot import Snapshot

# With less than this, no program that uses a card would start.
LEAST_MEMORY_MB = 256


class Holder(NamedTuple):
    job: str
    user: str
    gpus: int
    until: float | None  # None for a job without a time limit


class Cards(NamedTuple):
    """Those of one type on one node."""

    node: str
    type: str
    memory_mb: int | None  # of each
    total: int
    used: int
    free: int  # those that a job could get now
    holders: tuple[Holder, ...]  # they add up to less than `used` where Slurm hides other users' jobs
    obstacle: str  # why no job could get one that is not used, or nothing
    out_of_service: bool
    asleep: bool
    groups: tuple[str, ...]  # the only ones whose jobs may run there, or none


def cards_of(snapshot: Snapshot, site: Site) -> list[Cards]:
    holders: dict[tuple[str, str], list[Holder]] = {}
    for job in snapshot.holding:
        for name, held in snapshot.placement(job).items():
            for gpu_type, count in held.items():
                holders.setdefault((name, gpu_type), []).append(Holder(job.id, job.user, count, job.ends))
    rows = []
    for node in snapshot.nodes.values():
        obstacle = closure(snapshot, node) or _shortage(node)
        rows += [
            Cards(
                node=node.name,
                type=gpu_type,
                memory_mb=site.gpu_memory_mb.get(node.name, {}).get(gpu_type),
                total=node.gpus[gpu_type],
                used=node.gpus[gpu_type] - idle,
                free=0 if obstacle else idle,
                holders=tuple(sorted(holders.get((node.name, gpu_type), ()), key=lambda it: it.until or float("inf"))),
                obstacle=obstacle if idle or node.outage else "",
                out_of_service=bool(node.outage),
                asleep=node.is_asleep,
                groups=_groups(snapshot, node),
            )
            for gpu_type, idle in node.idle_gpus.items()
        ]
    return rows


def closure(snapshot: Snapshot, node: Node, own_reservation: str = "") -> str:
    """Why the node takes no job now, however small, or nothing."""
    if node.outage:
        return node.outage
    reservation = snapshot.reservation_on(node.name)
    if reservation and reservation.name != own_reservation:
        return f"reserved ({reservation.name}) until {words.clock(reservation.ends, snapshot.taken)}"
    if not reservation and not node.states.isdisjoint(("MAINTENANCE", "MAINT")):
        return "reserved for maintenance"
    states = [snapshot.partitions[name].state for name in node.partitions if name in snapshot.partitions]
    if "UP" not in states:
        return "in no partition that is open"
    return ""


def _shortage(node: Node) -> str:
    if node.cpus_used >= node.cpus:
        return "out of CPUs"
    return "out of memory" if node.memory_mb - node.memory_used_mb < LEAST_MEMORY_MB else ""


def _groups(snapshot: Snapshot, node: Node) -> tuple[str, ...]:
    allowed = [snapshot.partitions[name].groups for name in node.partitions if name in snapshot.partitions]
    return tuple(sorted({group for groups in allowed for group in groups})) if all(allowed) else ()
