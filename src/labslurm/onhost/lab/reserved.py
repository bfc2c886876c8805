"""What reservations leave of a node, to a job or to a person."""

from __future__ import annotations

from collections.abc import Iterator

from .jobs import Job
from .nodes import Node, Reservation
from .ownership import Person
from .snapshot import Snapshot


def is_open_to(reservation: Reservation, who: Job | Person) -> bool:
    """A magnetic one takes its people's jobs, unless they name another."""
    if isinstance(who, Job) and (named := who.reservation) not in ("", "(null)"):
        return reservation.name == named
    return "MAGNETIC" in reservation.flags and reservation.admits(who.user, who.account)


def parts_of(snapshot: Snapshot, node: Node) -> Iterator[Reservation]:
    """Those that now hold some of its cards and cores."""
    return (it for it in snapshot.reservations if it.part_of == node.name and it.starts <= snapshot.taken < it.ends)


def left_to(snapshot: Snapshot, node: Node, who: Job | Person) -> Node:
    """The node, with what is set aside for others as used. A job runs inside a reservation or outside, not in both."""
    for part in parts_of(snapshot, node):
        inside = [job for job in snapshot.holding if job.reservation == part.name]
        idle, is_open = node.idle_gpus, is_open_to(part, who)
        used = dict(node.gpus_used)
        for name in part.gpus.keys() & idle.keys():
            unused = max(0, min(idle[name], part.gpus[name] - sum(job.gpus.get(name, 0) for job in inside)))
            smaller_side = min(unused, idle[name] - unused) if isinstance(who, Job) else 0
            used[name] = used.get(name, 0) + (smaller_side if is_open else unused)
        cpus = 0 if is_open else max(0, part.cpus - sum(job.cpus for job in inside))
        node = node._replace(gpus_used=used, cpus_used=min(node.cpus, node.cpus_used + cpus))
    return node


def next_in_the_way(snapshot: Snapshot, node: Node, job: Job) -> Reservation | None:
    """The first that would begin before the job's time limit is over."""
    end = snapshot.taken + (job.limit_seconds or float("inf"))
    coming = (it for it in snapshot.reservations if snapshot.taken < it.starts < end and it.name != job.reservation)
    in_the_way = (it for it in coming if node.name in it.nodes or (it.part_of == node.name and _crowds(it, node, job)))
    return min(in_the_way, key=lambda it: it.starts, default=None)


def _crowds(part: Reservation, node: Node, job: Job) -> bool:
    left = {name: max(0, idle - part.gpus.get(name, 0)) for name, idle in node.idle_gpus.items()}
    lacks_cards = any((left.get(name, 0) if name else sum(left.values())) < count for name, count in job.gpus.items())
    return lacks_cards or node.cpus - node.cpus_used - part.cpus < job.cpus
