"""What a waiting job needs of a node, what each node lacks, and the least that the job could give up."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from . import reserved, values, words
from .cards import LEAST_MEMORY_MB, closure
from .jobs import Job
from .nodes import Node, Partition
from .ownership import SPARE
from .snapshot import Snapshot

# A job that is cut shorter than this is of no use, and Slurm plans in steps of a minute.
_LEAST_SECONDS, _MARGIN_SECONDS = 300, 120


class Need(NamedTuple):
    """On each of its nodes."""

    gpus: Mapping[str, int]
    cpus: int
    memory_mb: int
    most_memory_per_cpu_mb: int = 0
    shards: Mapping[str, int] = {}  # of one card

    def __str__(self) -> str:
        cards = [words.cards(count, gpu_type) for gpu_type, count in self.gpus.items()]
        cards += [words.shards(count, gpu_type) for gpu_type, count in self.shards.items()]
        memory = [f"{words.size(self.memory_mb)} of memory"] if self.memory_mb else []
        return words.listed([*cards, words.counted(self.cpus, "CPU"), *memory], most=9)


class Change(NamedTuple):
    words: str  # such as "1 GPU"
    option: str  # of sbatch
    update: str  # of `scontrol update`, where that can do it
    loss: float  # the share of its request that the job gives up


def node_count(job: Job) -> int:
    return max(1, values.number(job.node_count))


def need_of(job: Job, partition: Partition, gpus: Mapping[str, int] | None = None) -> Need:
    """With other cards if given. Until a job starts, squeue leaves out the CPUs and memory that come with its cards."""
    count = node_count(job)
    shards = {name: -(-total // count) for name, total in job.shards.items()}
    gpus = {name: -(-total // count) for name, total in job.gpus.items()} if gpus is None else gpus
    cards, cpus, memory = sum(gpus.values()), -(-job.cpus // count), job.memory_mb // count
    has_default_memory = memory in (0, cpus * partition.memory_per_cpu_mb)
    names_cpus = cpus > 1 or "cpu" in job.tres_per_task
    cpus_per_gpu = _per_gpu(job.cpus_per_tres) or (0 if names_cpus else partition.cpus_per_gpu)
    cpus = cards * cpus_per_gpu or cpus
    if has_default_memory:
        memory = cards * partition.memory_per_gpu_mb or cpus * partition.memory_per_cpu_mb
    return Need(gpus, cpus, cards * _per_gpu(job.memory_per_tres) or memory, partition.most_memory_per_cpu_mb, shards)


def _per_gpu(text: str) -> int:
    return sum(values.gpu_counts(text).values())


def places(snapshot: Snapshot, job: Job, named_only: bool = True) -> Iterator[tuple[Node, Partition]]:
    """The nodes that its partitions, features, reservation and lists allow, each with its first partition."""
    named = values.hosts(job.required_node_list) if named_only else ()
    named = named if len(named) >= node_count(job) else ()
    excluded = set(values.hosts(job.excluded_node_list))
    within = next((it.nodes or (it.part_of,) for it in snapshot.reservations if it.name == job.reservation), ())
    partitions = [snapshot.partitions[name] for name in job.partitions if name in snapshot.partitions]
    partitions = [it for it in partitions if it.name not in snapshot.ownership.teams or it.name == job.account]
    partitions.sort(key=lambda it: snapshot.ownership.is_spare(it.name))
    for node in snapshot.nodes.values():
        partition = next((it for it in partitions if it.name in node.partitions), None)
        is_allowed = node.name not in excluded and all(node.name in names for names in (named, within) if any(names))
        if partition and is_allowed and _has_features(node, values.given(job.features)):
            yield node, partition


def _has_features(node: Node, wanted: str) -> bool:
    """Counts and brackets are taken as met: Slurm's own reason then has the last word."""
    if not wanted or re.search(r"[*\[(]", wanted):
        return True
    return any(set(re.split("[&,]", choice)) <= set(node.features) for choice in wanted.split("|"))


def _cards_among(cards: Mapping[str, int], gpu_type: str) -> int:
    return cards.get(gpu_type, 0) if gpu_type else sum(cards.values())


def could_hold(node: Node, need: Need) -> bool:
    """If it were empty."""
    has_cards = all(_cards_among(node.gpus, name) >= count for name, count in need.gpus.items())
    sizes = node.shards_per_card
    has_shards = all(
        (sizes.get(name, 0) if name else max(sizes.values(), default=0)) >= count for name, count in need.shards.items()
    )
    return has_cards and has_shards and node.cpus >= need.cpus and node.memory_mb >= need.memory_mb


def _free_cpus(node: Node, gpus: Mapping[str, int]) -> int:
    other_cards = max(0, sum(node.idle_gpus.values()) - sum(gpus.values()))
    return max(0, node.cpus - node.cpus_used - other_cards * node.cpus_kept_per_gpu)


def lacks(node: Node, need: Need, job: Job) -> str:
    """What keeps the job from the node now, as words that follow the node's name, or nothing."""
    for gpu_type, count in need.gpus.items():
        if (idle := _cards_among(node.idle_gpus, gpu_type)) < count:
            some = f"only {words.cards(idle, gpu_type)}" if idle else f"no {f'{gpu_type} GPU'.lstrip()}"
            shared = sum(len(used) for name, used in node.split.items() if gpu_type in ("", name))
            return f"has {some} free{f', with {shared} in use by shards' if shared else ''}"
    for gpu_type, count in need.shards.items():
        if (idle := max(node.idle_shards(gpu_type), default=0)) < count:
            some = f"only {words.shards(idle, gpu_type)}" if idle else f"no {f'{gpu_type} shard'.lstrip()}"
            return f"has {some} free{' on any one card' if idle else ''}"
    memory, cpus = node.memory_mb - node.memory_used_mb, _free_cpus(node, need.gpus)
    if most := need.most_memory_per_cpu_mb:
        memory = min(memory, cpus * most) if cpus >= need.cpus else memory
    if memory < need.memory_mb:
        return f"has only {words.size(memory)} of memory free" if memory else "has no memory free"
    if cpus < need.cpus:
        kept = ", beyond those kept for its GPUs" if cpus < node.cpus - node.cpus_used else ""
        return f"has {'only ' + words.counted(cpus, 'CPU') if cpus else 'no CPU'} free{kept}"
    return "is not empty, as --exclusive requires" if job.is_exclusive and node.cpus_used else ""


def borrowers_on(snapshot: Snapshot, node: Node, partition: Partition) -> list[Job]:
    """The jobs that give way there to one in this partition."""
    if partition.name != snapshot.ownership.owner_of(node.name):
        return []
    return [job for job in snapshot.holding if snapshot.is_borrowing(job) and node.name in job.nodes]


def without(snapshot: Snapshot, node: Node, jobs: Sequence[Job]) -> Node:
    """The node once these have left it."""
    used, split = dict(node.gpus_used), dict(node.split)
    for name in node.gpus:
        held = sum(snapshot.placement(job).get(node.name, {}).get(name, 0) for job in jobs)
        used[name] = used.get(name, 0) - held
        if sum(job.shards.get(name, 0) for job in jobs) >= sum(split.get(name, ())):
            split.pop(name, None)
    return node._replace(
        gpus_used=used,
        split=split,
        cpus_used=node.cpus_used - sum(job.cpus // len(job.nodes) for job in jobs),
        memory_used_mb=node.memory_used_mb - sum(job.memory_mb // len(job.nodes) for job in jobs),
    )


def elsewhere(snapshot: Snapshot, job: Job) -> Iterator[tuple[Job, Change]]:
    """The job with one more partition that teams open to it: its own team's, or else the one for borrowing."""
    for name, what, loss in (
        (job.account, "a node of its team", 0.05),
        (SPARE, "a borrowed node, which it must leave when the owner needs it", 0.2),
    ):
        is_of_teams = name in snapshot.ownership.teams or snapshot.ownership.is_spare(name)
        if is_of_teams and name in snapshot.partitions and name not in job.partitions:
            value = f"{job.partition_list},{name}"
            yield job._replace(partition_list=value), Change(what, f"--partition={value}", f"Partition={value}", loss)


def smallest_change(snapshot: Snapshot, job: Job, ahead: Sequence[Job], most: int | None = None) -> list[Change]:
    """With which a job for one node would start now. Nothing where no change would do, or none is needed.

    `most` is how many cards, or shards, a limit leaves it.
    """
    if node_count(job) > 1 or len(job.gpus) + len(job.shards) > 1:
        return []
    planned, possible = _planned_starts(ahead), []
    for moved, move in [(job, []), *((it, [change]) for it, change in elsewhere(snapshot, job))]:
        for node, partition in places(snapshot, moved, named_only=False):
            if partition.state == "UP" and not closure(snapshot, node, job):
                is_unlimited = snapshot.ownership.ignore_limits and snapshot.ownership.is_spare(partition.name)
                room = reserved.left_to(snapshot, node, job)
                changes = _changes_for(
                    snapshot, job, room, partition, planned.get(node.name), None if is_unlimited else most
                )
                possible += [] if changes is None else [move + changes]
    return min(possible, key=lambda changes: (len(changes), sum(it.loss for it in changes)), default=[])


def _planned_starts(ahead: Sequence[Job]) -> dict[str, float]:
    """A job may overtake others on a node only if it ends before Slurm means to start the first of them there."""
    starts: dict[str, float] = {}
    for job in ahead:
        if values.given(job.planned_node_list) and (start := job.starts):
            for name in values.hosts(job.planned_node_list):
                starts[name] = min(start, starts.get(name, start))
    return starts


def _changes_for(
    snapshot: Snapshot, job: Job, node: Node, partition: Partition, planned: float | None, most: int | None
) -> list[Change] | None:
    allowed = snapshot.ownership.gpu_types_of(job.account)
    idle = {name: count for name, count in node.idle_gpus.items() if not allowed or name in allowed}
    gpus = _cards_to_be_had(job, idle, most)
    changes = None if gpus is None else [] if gpus == job.gpus else [_other_cards(job, gpus)]
    if job.shards or (gpus is None and job.gpu_count == 1 and most is None):
        gpus, changes = {}, _other_shards(job, node, list(idle), most)
    cpus, memory = _free_cpus(node, gpus or {}), node.memory_mb - node.memory_used_mb
    memory = min(memory, cpus * partition.most_memory_per_cpu_mb or memory)
    reservation = reserved.next_in_the_way(snapshot, node, job)
    deadlines = (planned, reservation.starts if reservation else None)
    spans = [it - snapshot.taken - _MARGIN_SECONDS for it in deadlines if it]
    if changes is None or cpus < 1 or memory < LEAST_MEMORY_MB or min(spans, default=_LEAST_SECONDS) < _LEAST_SECONDS:
        return None
    need = need_of(job, partition, gpus)
    if need.cpus > cpus:
        if values.number(job.task_count) > 1:
            return None
        changes.append(Change(words.counted(cpus, "CPU"), f"--cpus-per-task={cpus}", "", 1 - cpus / need.cpus))
    if need.memory_mb > memory:
        less = memory // 1024 * 1024 if memory > 4096 else memory // 128 * 128
        update = "" if _per_gpu(job.memory_per_tres) else f"MinMemoryNode={less}"
        option = f"--mem={values.size_option(less)}"
        changes.append(Change(f"{words.size(less)} of memory", option, update, 1 - less / need.memory_mb))
    limit = job.limit_seconds or (float("inf") if spans else 0)
    if (longest := min([*spans, partition.max_seconds or limit]) // 60 * 60) < limit // 60 * 60 or limit == float(
        "inf"
    ):
        value = values.time_option(longest)
        changes.append(Change(f"at most {words.span(longest)}", f"--time={value}", f"TimeLimit={value}", 0.5))
    if (named := values.hosts(job.required_node_list)) and node.name not in named:
        changes.append(Change(f"the node {node.name}", f"--nodelist={node.name}", f"ReqNodeList={node.name}", 0.1))
    if job.is_exclusive and node.cpus_used:
        changes.append(Change("a node that it shares", "no --exclusive", "", 0.5))
    return changes


def _cards_to_be_had(job: Job, idle: Mapping[str, int], most: int | None) -> dict[str, int] | None:
    if not job.gpus:
        return {}
    ((gpu_type, count),) = job.gpus.items()
    if gpu_type and not idle.get(gpu_type):
        gpu_type = max(idle, key=lambda name: idle[name], default=gpu_type)
    count = min(count, _cards_among(idle, gpu_type), count if most is None else most)
    return {gpu_type: count} if count > 0 else None


def _other_shards(job: Job, node: Node, types: Sequence[str], most: int | None) -> list[Change] | None:
    """For a job that asks for shards, or for one card where only shards are left."""
    ((wanted, count),) = (job.shards or job.gpus).items()
    idle = {name: max(node.idle_shards(name), default=0) for name in types}
    gpu_type = wanted if idle.get(wanted) else max(idle, key=lambda name: idle[name], default="")
    had = min(idle.get(gpu_type, 0), count if job.shards else node.shards_per_card.get(gpu_type, 0))
    had, gpu_type = min(had, had if most is None else most), wanted and gpu_type
    if had < 1:
        return None
    value = f"shard:{f'{gpu_type}:{had}'.lstrip(':')}"
    if not job.shards:
        return [
            Change(f"{words.shards(had, gpu_type)} of a card whose memory others use too", f"--gres={value}", "", 0.9)
        ]
    loss = 1 - had / count + (0 if gpu_type == wanted else 0.25)
    return [Change(words.shards(had, gpu_type), f"--gres={value}", f"Gres={value}", loss)] if loss else []


def _other_cards(job: Job, gpus: Mapping[str, int]) -> Change:
    ((gpu_type, count),) = gpus.items()
    value = f"{gpu_type}:{count}".lstrip(":")
    loss = 1 - count / job.gpu_count + (0 if gpu_type in job.gpus else 0.25)
    if values.gpu_counts(job.tres_per_node):
        return Change(words.cards(count, gpu_type), f"--gres=gpu:{value}", f"Gres=gpu:{value}", loss)
    return Change(words.cards(count, gpu_type), f"--gpus={value}", "", loss)
