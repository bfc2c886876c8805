"""Which nodes and cards to set aside, and which jobs are in the way."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from labslurm.errors import InputError
from labslurm.features.reservations.period import Period, local
from labslurm.onhost.lab import words
from labslurm.onhost.lab.jobs import Job
from labslurm.onhost.lab.nodes import Node, Reservation
from labslurm.onhost.lab.snapshot import Snapshot
from labslurm.slurm.reservation import RESERVATION


@dataclass(frozen=True)
class Choice:
    nodes: tuple[str, ...] = ()  # whole
    cards: Mapping[str, int] = field(default_factory=dict)  # by node, where that is only some of them
    gpu_type: str = ""  # of those

    @property
    def all_nodes(self) -> tuple[str, ...]:
        return (*self.nodes, *self.cards)


def rivals(snapshot: Snapshot, node: str, period: Period) -> Iterator[Reservation]:
    """That of the test jobs outranks any other for its few minutes, and is no rival."""
    for it in snapshot.reservations:
        if it.name != RESERVATION and node in (*it.nodes, it.part_of) and period.overlaps(it.starts, it.ends):
            yield it


def whole_nodes(snapshot: Snapshot, names: Collection[str], period: Period) -> Choice:
    for name in sorted(names):
        for rival in rivals(snapshot, name, period):
            raise InputError(
                f"{name} is in the reservation {rival.name} from {local(rival.starts)} until {local(rival.ends)}",
                "Choose other nodes or another time. `labslurm reserve` lists the reservations.",
            )
    return Choice(tuple(sorted(names)))


def some_cards(snapshot: Snapshot, nodes: Sequence[Node], gpu_type: str, count: int, period: Period) -> Choice:
    """On as few nodes as will do, first those where no job is in the way. Of equal nodes, it takes the first."""
    left = {node.name: _unreserved(snapshot, node, gpu_type, period) for node in nodes if not node.outage}
    if (there := sum(left.values())) < count:
        raise InputError(
            f"{words.cards(count, gpu_type)} cannot be set aside then, only {there}",
            "Any others are reserved, out of service or another team's. Ask for fewer, or name --nodes.",
        )
    free = {name: min(left[name], _free_by(snapshot, snapshot.nodes[name], gpu_type, period)) for name in left}
    taken: dict[str, int] = {}
    for supply in (free, left):
        while (missing := count - sum(taken.values())) and (more := _more(supply, taken)):
            name = max(more, key=lambda it: (min(more[it], missing), it in taken, -more[it]))
            taken[name] = taken.get(name, 0) + min(more[name], missing)
    whole = [
        name
        for name, cards in taken.items()
        if cards == sum(snapshot.nodes[name].gpus.values()) and not any(rivals(snapshot, name, period))
    ]
    return Choice(tuple(sorted(whole)), {name: cards for name, cards in taken.items() if name not in whole}, gpu_type)


def _more(supply: Mapping[str, int], taken: Mapping[str, int]) -> dict[str, int]:
    return {name: cards - taken.get(name, 0) for name, cards in supply.items() if cards > taken.get(name, 0)}


def _unreserved(snapshot: Snapshot, node: Node, gpu_type: str, period: Period) -> int:
    others = list(rivals(snapshot, node.name, period))
    if any(node.name in it.nodes for it in others):
        return 0
    return max(0, node.gpus.get(gpu_type, 0) - sum(it.gpus.get(gpu_type, 0) for it in others))


def _still_there(snapshot: Snapshot, node: str, period: Period) -> list[Job]:
    return [job for job in snapshot.holding if node in job.nodes and (job.ends or float("inf")) > period.starts]


def _holds(snapshot: Snapshot, job: Job, node: str, gpu_type: str) -> int:
    return snapshot.placement(job).get(node, {}).get(gpu_type, 0)


def _has_shards(job: Job, gpu_type: str) -> bool:
    return not job.shards.keys().isdisjoint(("", gpu_type))


def _free_by(snapshot: Snapshot, node: Node, gpu_type: str, period: Period) -> int:
    jobs = _still_there(snapshot, node.name, period)
    split = len(node.split.get(gpu_type, ())) if any(_has_shards(job, gpu_type) for job in jobs) else 0
    held = split + sum(_holds(snapshot, job, node.name, gpu_type) for job in jobs)
    return max(0, _unreserved(snapshot, node, gpu_type, period) - held)


def in_the_way(snapshot: Snapshot, choice: Choice, period: Period) -> list[Job]:
    """The running jobs whose time limits reach into the period, on what is set aside."""
    jobs = [job for name in choice.nodes for job in _still_there(snapshot, name, period)]
    for name, count in choice.cards.items():
        node, staying = snapshot.nodes[name], _still_there(snapshot, name, period)
        if node.cpus - sum(job.cpus // len(job.nodes) for job in staying) < cpus_for(snapshot, node, count):
            jobs += staying
        elif _free_by(snapshot, node, choice.gpu_type, period) < count:
            gpu_type = choice.gpu_type
            jobs += (job for job in staying if _holds(snapshot, job, name, gpu_type) or _has_shards(job, gpu_type))
    return sorted(dict.fromkeys(jobs), key=lambda job: job.ends or float("inf"))


def partition_of(snapshot: Snapshot, node: Node) -> str:
    """The one in which a job there gets the most for a card. Slurm picks the cards as if for such a job."""
    known = [snapshot.partitions[name] for name in node.partitions if name in snapshot.partitions]
    best = max(known, key=lambda it: (it.cpus_per_gpu, not snapshot.ownership.is_spare(it.name)), default=None)
    return best.name if best else ""


def cpus_for(snapshot: Snapshot, node: Node, count: int) -> int:
    """What jobs get with that many cards unless they say otherwise. Cards without cores would be of no use."""
    partition = snapshot.partitions.get(partition_of(snapshot, node))
    each = (partition and partition.cpus_per_gpu) or node.cpus // sum(node.gpus.values())
    return min(node.cpus, count * max(each, node.threads_per_core))
