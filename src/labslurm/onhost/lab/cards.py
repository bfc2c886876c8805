"""Which cards are free, and who holds the rest."""

from __future__ import annotations

from typing import NamedTuple

from . import reserved, words
from .jobs import Job
from .nodes import Node, Reservation
from .ownership import Person
from .site import Site
from .snapshot import Snapshot

# With less than this, no program that uses a card would start.
LEAST_MEMORY_MB = 256


class Holder(NamedTuple):
    job: str
    user: str
    gpus: int
    until: float | None  # None for a job without a time limit
    shards: int = 0
    is_borrower: bool = False  # it gives way to the node's owner


class Cards(NamedTuple):
    """Those of one type on one node."""

    node: str
    type: str
    memory_mb: int | None  # of each
    total: int
    used: int  # whole, or by shards
    free: int  # those that a job of the viewer's could get now, if need be by borrowing
    holders: tuple[Holder, ...]  # they add up to less than `used` where Slurm hides other users' jobs
    obstacle: str  # why no job could get one that is not used, or nothing
    out_of_service: bool
    asleep: bool
    groups: tuple[str, ...]  # the only ones whose jobs may run there, or none
    owner: str = ""  # a team
    access: str = "open"  # to the viewer: open, own, borrow or forbidden
    shards_per_card: int = 0
    free_shards: int = 0
    split: tuple[int, ...] = ()  # the shards in use of each card that jobs share
    reservations: tuple[Reservation, ...] = ()  # in force, which take some or all of them

    @property
    def lent(self) -> int:
        return sum(it.gpus for it in self.holders if it.is_borrower)


def cards_of(snapshot: Snapshot, site: Site) -> list[Cards]:
    holders, rows = _holders(snapshot), []
    for node in snapshot.nodes.values():
        left, owner = reserved.left_to(snapshot, node, snapshot.viewer), snapshot.ownership.owner_of(node.name)
        parts, whole = list(reserved.parts_of(snapshot, node)), snapshot.reservation_on(node.name)
        for gpu_type, idle in node.idle_gpus.items():
            mine, shards = left.idle_gpus[gpu_type], sum(left.idle_shards(gpu_type))
            obstacle = closure(snapshot, node, snapshot.viewer) or _shortage(node)
            if parts and not obstacle and (_shortage(left) or (idle and not mine and not shards)):
                obstacle = f"partly {reserved_until(snapshot, parts[0])}"
            row = Cards(
                node=node.name,
                type=gpu_type,
                memory_mb=site.gpu_memory_mb.get(node.name, {}).get(gpu_type),
                total=node.gpus[gpu_type],
                used=node.gpus[gpu_type] - idle,
                free=0 if obstacle else mine,
                holders=tuple(sorted(holders.get((node.name, gpu_type), ()), key=lambda it: it.until or float("inf"))),
                obstacle=obstacle if idle or shards or node.outage else "",
                out_of_service=bool(node.outage),
                asleep=node.is_asleep,
                groups=_groups(snapshot, node),
                owner=owner,
                access=_access(snapshot.viewer, owner, gpu_type),
                shards_per_card=node.shards_per_card.get(gpu_type, 0),
                free_shards=0 if obstacle else shards,
                split=node.split.get(gpu_type, ()),
                reservations=(whole,) if whole else tuple(it for it in parts if gpu_type in it.gpus),
            )
            rows.append(row)
    return rows


def _holders(snapshot: Snapshot) -> dict[tuple[str, str], list[Holder]]:
    """By node and type."""
    holders: dict[tuple[str, str], list[Holder]] = {}
    for job in snapshot.holding:
        holder = Holder(job.id, job.user, 0, job.ends, is_borrower=snapshot.is_borrowing(job))
        for name, held in snapshot.placement(job).items():
            for gpu_type, count in held.items():
                holders.setdefault((name, gpu_type), []).append(holder._replace(gpus=count))
        for gpu_type, count in job.shards.items():
            for node in (snapshot.nodes[name] for name in job.nodes if name in snapshot.nodes):
                key = node.name, gpu_type or next(iter(node.split), "")
                holders.setdefault(key, []).append(holder._replace(shards=count // len(job.nodes)))
    return holders


def _access(viewer: Person, owner: str, gpu_type: str) -> str:
    if viewer.gpu_types and gpu_type not in viewer.gpu_types:
        return "forbidden"
    return "open" if not owner else "own" if viewer.is_in(owner) else "borrow"


def reserved_until(snapshot: Snapshot, reservation: Reservation) -> str:
    return f"reserved ({reservation.name}) until {words.clock(reservation.ends, snapshot.taken)}"


def closure(snapshot: Snapshot, node: Node, who: Job | Person) -> str:
    """Why the node takes no job of theirs now, however small, or nothing."""
    if node.outage:
        return node.outage
    reservation = snapshot.reservation_on(node.name)
    if reservation and not reserved.is_open_to(reservation, who):
        return reserved_until(snapshot, reservation)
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
