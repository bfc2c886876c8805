"""Nodes, partitions and reservations, from scontrol."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from . import values

NODES = ("scontrol", "--all", "--details", "show", "nodes")
PARTITIONS = ("scontrol", "--all", "--oneliner", "show", "partitions")
RESERVATIONS = ("scontrol", "--oneliner", "show", "reservations")
# The first that a node has says why it takes no job.
_OUT_OF_SERVICE = (
    ("DOWN", "down"),
    ("FAIL", "failing"),
    ("DRAIN", "drained"),
    ("INVALID_REG", "down"),
    ("REBOOT_ISSUED", "rebooting"),
    ("FUTURE", "not set up"),
)


class Node(NamedTuple):
    name: str
    states: frozenset[str] = frozenset()
    reason: str = ""  # an administrator's text
    address: str = ""
    cpus: int = 0  # those that jobs may have, as with the memory
    cpus_used: int = 0
    memory_mb: int = 0
    memory_used_mb: int = 0
    gpus: Mapping[str, int] = {}  # by type
    gpus_used: Mapping[str, int] = {}
    partitions: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    cpus_kept_per_gpu: int = 0  # only a job that has the card gets them
    threads_per_core: int = 1
    shards_per_card: Mapping[str, int] = {}  # by type
    split: Mapping[str, tuple[int, ...]] = {}  # by type, the shards in use of each card that has any in use

    @property
    def is_asleep(self) -> bool:
        """Slurm wakes it for a job."""
        return not self.states.isdisjoint(("POWERED_DOWN", "POWERING_DOWN", "POWERING_UP"))

    @property
    def outage(self) -> str:
        """Why it takes no job at all, or nothing."""
        is_silent = not self.is_asleep and not self.states.isdisjoint(("NOT_RESPONDING", "UNKNOWN"))
        word = next((word for state, word in _OUT_OF_SERVICE if state in self.states), "")
        if word and self.reason:
            return f"{word}: {self.reason}"
        return word or ("not responding" if is_silent else "")

    @property
    def idle_gpus(self) -> dict[str, int]:
        """Slurm does not count a card as used for its shards, though no job can have it whole."""
        return {
            name: max(0, count - self.gpus_used.get(name, 0) - len(self.split.get(name, ())))
            for name, count in self.gpus.items()
        }

    def idle_shards(self, gpu_type: str = "") -> list[int]:
        """Of each card that is not held whole."""
        return [
            each - used
            for name, each in self.shards_per_card.items()
            if gpu_type in ("", name)
            for used in (*self.split.get(name, ()), *[0] * self.idle_gpus[name])
        ]


class Partition(NamedTuple):
    name: str
    state: str = "UP"
    is_default: bool = False
    max_seconds: int | None = None
    groups: tuple[str, ...] = ()  # none where it is open to all
    cpus_per_gpu: int = 0  # this and the next two are what a job gets that does not say
    memory_per_gpu_mb: int = 0
    memory_per_cpu_mb: int = 0
    most_memory_per_cpu_mb: int = 0  # a job that asks for more is given more CPUs
    default_seconds: int | None = None


class Reservation(NamedTuple):
    name: str
    starts: float
    ends: float
    nodes: tuple[str, ...]  # those that it takes whole
    users: tuple[str, ...] = ()
    accounts: tuple[str, ...] = ()
    flags: frozenset[str] = frozenset()
    part_of: str = ""  # the one node of which it takes only the next two
    gpus: Mapping[str, int] = {}
    cpus: int = 0

    def admits(self, user: str, account: str) -> bool:
        is_named = (not self.users or user in self.users) and (not self.accounts or account in self.accounts)
        return is_named and bool(self.users or self.accounts)


def parse_nodes(text: str) -> dict[str, Node]:
    nodes = map(_node, re.split(r"(?:\A|\n\n)\n*(?=NodeName=)", text)[1:])
    return {node.name: node for node in nodes}


def _node(block: str) -> Node:
    facts, *free_text = re.split(r"\n +(?=Reason=|Comment=|Extra=)", block, maxsplit=1)
    told = values.pairs(facts)
    reason = re.match(r"Reason=(.*?)(?: \[[^\s@]+@[^\]]*\])?$", "".join(free_text), re.MULTILINE)
    gpus, shards = (values.gpu_counts(told.get("Gres", ""), kind) for kind in ("gpu", "shard"))
    threads = values.number(told.get("ThreadsPerCore", "1"))
    return Node(
        name=told["NodeName"],
        states=frozenset(told.get("State", "UNKNOWN").replace("*", "+NOT_RESPONDING").split("+")),
        reason=reason[1] if reason else "",
        address=told.get("NodeAddr", told["NodeName"]),
        cpus=values.number(told.get("CPUEfctv") or told.get("CPUTot", "")),
        cpus_used=values.number(told.get("CPUAlloc", "")),
        memory_mb=values.number(told.get("RealMemory", "")) - values.number(told.get("MemSpecLimit", "")),
        memory_used_mb=values.number(told.get("AllocMem", "")),
        gpus=gpus,
        gpus_used=values.gpu_counts(told.get("GresUsed", "")),
        partitions=_items(told.get("Partitions", "")),
        features=_items(told.get("AvailableFeatures", "")),
        cpus_kept_per_gpu=values.number(told.get("RestrictedCoresPerGPU", "")) * threads,
        threads_per_core=threads,
        shards_per_card={name: count // gpus[name] for name, count in shards.items() if count and gpus.get(name)},
        split=_split_cards(told.get("GresUsed", "")) if shards else {},
    )


def _split_cards(used: str) -> dict[str, tuple[int, ...]]:
    """From items such as shard:rtx3090:3(3/4,0/4)."""
    return {
        name: tuple(filter(None, map(values.number, cards.split(","))))
        for name, cards in re.findall(r"shard:([^:,()]+):[1-9][0-9]*\(([0-9/,]+)\)", used)
    }


def parse_partitions(text: str) -> dict[str, Partition]:
    lines = (values.pairs(line) for line in text.splitlines() if line.startswith("PartitionName="))
    return {told["PartitionName"]: _partition(told) for told in lines}


def _partition(told: Mapping[str, str]) -> Partition:
    defaults = values.pairs(told.get("JobDefaults", ""), ",")
    groups = told.get("AllowGroups", "ALL")
    return Partition(
        name=told["PartitionName"],
        state=told.get("State", "UP"),
        is_default=told.get("Default") == "YES",
        max_seconds=values.seconds(told.get("MaxTime", "")),
        groups=() if groups == "ALL" else _items(groups),
        cpus_per_gpu=values.number(defaults.get("DefCpuPerGPU", "")),
        memory_per_gpu_mb=values.number(defaults.get("DefMemPerGPU", "")),
        memory_per_cpu_mb=values.number(told.get("DefMemPerCPU", "")),
        most_memory_per_cpu_mb=values.number(told.get("MaxMemPerCPU", "")),
        default_seconds=values.seconds(told.get("DefaultTime", "")),
    )


def parse_reservations(text: str) -> tuple[Reservation, ...]:
    return tuple(_reservation(line) for line in text.splitlines() if line.startswith("ReservationName="))


def _reservation(line: str) -> Reservation:
    told = values.pairs(line)
    only_some_cores = re.findall(r"NodeName=(\S+) CoreIDs=", line)
    tres, is_part = told.get("TRES", ""), len(only_some_cores) == 1
    return Reservation(
        name=told["ReservationName"],
        starts=values.moment(told.get("StartTime", "")) or 0,
        ends=values.moment(told.get("EndTime", "")) or 0,
        nodes=tuple(name for name in values.hosts(told.get("Nodes", "")) if name not in only_some_cores),
        users=_items(told.get("Users", "")),
        accounts=_items(told.get("Accounts", "")),
        flags=frozenset(_items(told.get("Flags", ""))),
        part_of=only_some_cores[0] if is_part else "",
        gpus={name: count for name, count in values.gpu_counts(tres).items() if name and is_part},
        cpus=values.number(values.pairs(tres, ",").get("cpu", "")) if is_part else 0,
    )


def _items(text: str) -> tuple[str, ...]:
    return tuple(filter(None, values.given(text).split(",")))
