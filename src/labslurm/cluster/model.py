"""The cluster as Slurm is to see it."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from labslurm.catalog.series import Series
from labslurm.cluster.hardware import Hardware
from labslurm.cluster.mig_profile import memory_fraction, sharers
from labslurm.facts.gpus import Card
from labslurm.facts.mig import Instance
from labslurm.facts.topology import Topology

# Slurm keeps jobs only from devices that gres.conf lists under a name with a plugin. No job asks for this one.
FENCE_GRES = "nic"
SHARD_GRES = "shard"


@dataclass(frozen=True)
class Member:
    """A compute host. `name` is Slurm's name for it, and `hostname` is its own."""

    name: str
    address: str
    hostname: str
    hardware: Hardware
    partitions: tuple[str, ...] = ()
    display_cards: tuple[str, ...] = ()  # by UUID
    gpu_sockets: Mapping[str, int] = field(default_factory=dict)  # by PCI address


@dataclass(frozen=True)
class Controller:
    name: str
    address: str
    hostname: str


@dataclass(frozen=True)
class Gpu:
    """A whole card, or one of its MIG instances."""

    card: Card
    type: str
    excluded: bool = False
    socket: int | None = None
    cores: range | None = None  # its Cores= in gres.conf
    instance: Instance | None = None

    @property
    def device(self) -> str:
        return f"/dev/nvidia{self.card.minor}"

    @property
    def devices(self) -> tuple[str, ...]:
        """All that a job needs. The instances of a card have the first in common."""
        return self.device, *(self.instance.devices if self.instance else ())

    @property
    def memory_mb(self) -> int | None:
        return (self.instance or self.card).memory_mb

    @property
    def fraction(self) -> float:
        """Of its card, going by memory."""
        return memory_fraction(self.card, self.instance) / sharers(self.card, self.instance) if self.instance else 1


@dataclass(frozen=True)
class Node:
    name: str
    address: str
    cpus: int
    real_memory: int
    gpus: tuple[Gpu, ...]
    features: tuple[str, ...]
    topology: Topology
    settings: Mapping[str, str] = field(default_factory=dict)  # the rest of its line: ours and the administrator's
    shards: int = 0  # of each card that it offers

    def has(self, key: str) -> bool:
        return key.lower() in map(str.lower, self.settings)

    def number(self, key: str) -> int:
        value = self._setting(key)
        return int(value) if value.isdecimal() else 0

    def _setting(self, key: str) -> str:
        return next((value for name, value in self.settings.items() if name.lower() == key.lower()), "")

    @property
    def spec_cores(self) -> int:
        """The cores that are kept for the system. One thread in CpuSpecList keeps its whole core."""
        spans = re.findall(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", self._setting("CpuSpecList"))
        cpus = (cpu for first, last in spans for cpu in range(int(first), min(int(last or first) + 1, self.cpus)))
        return len({cpu // self.topology.threads_per_core for cpu in cpus}) or self.number("CoreSpecCount")

    @property
    def job_cores(self) -> int:
        return max(1, self.topology.cores - self.spec_cores)

    @property
    def job_cpus(self) -> int:
        return self.job_cores * self.topology.threads_per_core

    @property
    def job_memory(self) -> int:
        return max(1, self.real_memory - self.number("MemSpecLimit"))

    @property
    def cpus_kept_per_gpu(self) -> int:
        return self.number("RestrictedCoresPerGPU") * self.topology.threads_per_core

    @property
    def offered(self) -> tuple[Gpu, ...]:
        return tuple(gpu for gpu in self.gpus if not gpu.excluded)

    @property
    def gpu_counts(self) -> dict[str, int]:
        """The offered cards by type, in PCI order."""
        return dict(Counter(gpu.type for gpu in self.offered))

    @property
    def indexed(self) -> tuple[Gpu, ...]:
        """Slurm numbers the offered GPUs type by type, in the order of Gres=, and within a type as in gres.conf."""
        return tuple(gpu for gpu_type in self.gpu_counts for gpu in self.offered if gpu.type == gpu_type)

    @property
    def shard_counts(self) -> dict[str, int]:
        return {gpu_type: count * self.shards for gpu_type, count in self.gpu_counts.items() if self.shards}

    @property
    def gres(self) -> str:
        """The value of Gres= in slurm.conf, which is empty on a CPU node."""
        items = [f"gpu:{gpu_type}:{count}" for gpu_type, count in self.gpu_counts.items()]
        items += (f"{SHARD_GRES}:{gpu_type}:{count}" for gpu_type, count in self.shard_counts.items())
        if fenced := len(self.gpus) - len(self.offered):
            # With no_consume, Slurm hands no device to a job that asks for it, or for GPUs with --exclusive.
            items.append(f"{FENCE_GRES}:no_consume:{fenced}")
        return ",".join(items)


@dataclass(frozen=True)
class Partition:
    name: str
    nodes: tuple[str, ...]
    default: bool = False
    allow_groups: tuple[str, ...] = ()
    # The rest of its line in slurm.conf: limits, job defaults and the administrator's own keys.
    settings: Mapping[str, str] = field(default_factory=dict)
    names_no_nodes: bool = False  # and so has them all
    is_share: bool = False  # see share_partitions.py

    @property
    def is_plain(self) -> bool:
        """False if it could refuse a small job of anyone's, or would stop another's for it."""
        return not self.allow_groups and all(
            re.fullmatch(r"(?i)Def\w+|MaxTime|MaxMemPerCPU", key) for key in self.settings
        )

    @property
    def oversubscribes(self) -> bool:
        """Whether it lets several jobs have one core."""
        given = (value for key, value in self.settings.items() if key.lower() in ("oversubscribe", "shared"))
        return any(re.fullmatch(r"(?i)(YES|FORCE)(:(?!1$)\d+)?", value) for value in given)


@dataclass(frozen=True)
class Cluster:
    name: str
    controller: Controller
    nodes: tuple[Node, ...]
    partitions: tuple[Partition, ...]
    # The administrator's slurm.settings, where None removes one of ours.
    settings: Mapping[str, str | None]
    series: Series
    warnings: tuple[str, ...] = ()
    cgroup: Mapping[str, str | None] = field(default_factory=dict)

    @property
    def confines_gpus(self) -> bool:
        """False where the administrator's settings leave every card open to every job."""
        given = self._given
        return "cgroup" in given.get("taskplugin", "cgroup") and given.get("constraindevices", "yes") in ("yes", "1")

    @property
    def assigns_gpus(self) -> bool:
        # The series with this fault takes select/linear where SelectType is left to it.
        return self.series.linear_assigns_gpus or self._given.get("selecttype") not in ("select/linear", "")

    @property
    def shards_per_card(self) -> dict[str, int]:
        """By type. Where nodes differ, the fewest, so that a shard never counts for less than it is."""
        most_first = sorted(self.nodes, key=lambda node: -node.shards)
        return {gpu_type: node.shards for node in most_first if node.shards for gpu_type in node.shard_counts}

    @property
    def routes_jobs(self) -> bool:
        """Whether a job that names no partition is submitted to all."""
        return any(partition.is_share and partition.nodes for partition in self.partitions)

    @property
    def _given(self) -> dict[str, str]:
        return {key.lower(): (value or "").lower() for key, value in {**self.settings, **self.cgroup}.items()}
