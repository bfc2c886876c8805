"""What labslurm.yml says but can hardly mean. These are not checked in a cluster that is built from its record."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from labslurm.catalog import slurm_keys
from labslurm.catalog.slurm_keys import REPEATABLE, REPEATABLE_SINCE
from labslurm.cluster.model import Cluster, Partition
from labslurm.config import times, values
from labslurm.config.model import Config
from labslurm.config.setting_values import whole_number
from labslurm.config.spelling import nearest


@dataclass(frozen=True)
class Doubt:
    keys: tuple[str, ...]  # The path to it in labslurm.yml.
    cause: str
    remedy: str


def doubts_about(config: Config, cluster: Cluster) -> list[Doubt]:
    checks = (_times, _default_partition, _twin_partitions, _gpu_types, _rival_entries, _reserved_memory, _later_keys)
    return list(dict.fromkeys(doubt for check in checks for doubt in check(config, cluster)))


def harsher_than(partition: Partition, other: Partition) -> str | None:
    """Why a job that names no partition would be worse off in the first."""
    if other.allow_groups or not other.nodes:
        return None
    if partition.allow_groups:
        return "is open only to some groups"
    limit, other_limit = (times.seconds(it.settings.get("MaxTime", "INFINITE")) for it in (partition, other))
    return f"ends jobs sooner than {other.name}" if limit < other_limit else None


def _times(config: Config, _: Cluster) -> Iterator[Doubt]:
    for name, partition in config.partitions.items():
        for key, limit in (("max_time", partition.max_time), ("default_time", partition.default_time)):
            if limit and times.is_ambiguous(limit):
                first = int(limit.partition(":")[0])
                yield Doubt(
                    ("partitions", name, key),
                    f"`partitions.{name}.{key}` is {limit}, which to Slurm is {first} minutes and not {first} hours",
                    f"Write {limit}:00 for hours, or 0:{limit} for minutes. Units work too, as in {first}h.",
                )


def _default_partition(config: Config, cluster: Cluster) -> Iterator[Doubt]:
    default = next(partition for partition in cluster.partitions if partition.default)
    if default.name == "main" or any(wanted.default for wanted in config.partitions.values()):
        return
    others = (other for other in cluster.partitions if other.name not in config.team_partitions)
    if why := next(filter(None, (harsher_than(default, other) for other in others)), None):
        yield Doubt(
            ("partitions", default.name),
            f"no partition is the default, so jobs that name none go to the first, {default.name}, which {why}",
            "Give one partition `default: true`.",
        )


def _twin_partitions(config: Config, cluster: Cluster) -> Iterator[Doubt]:
    """A misspelt name parts a group's hosts from the limits that were meant for them."""
    unlimited = [it.name for it in cluster.partitions if it.name not in config.partitions and not it.is_share]
    for partition in cluster.partitions:
        if partition.names_no_nodes and (twin := nearest(partition.name, unlimited, 0.8)):
            yield Doubt(
                ("partitions", partition.name),
                f"`partitions.{partition.name}` would hold every node, and the inventory's partition_{twin} would be "
                "another partition, with no limits",
                f"Spell the two alike. If both are meant, give {partition.name} `nodes: ALL`.",
            )


def _gpu_types(config: Config, cluster: Cluster) -> Iterator[Doubt]:
    """A type that labslurm could derive may belong to a node that is yet to come. Any other must be defined."""
    defined = {*config.gpu_types.values(), *(name for it in config.nodes.values() for name in it.gpu_types.values())}
    present = ", ".join(sorted({name for node in cluster.nodes for name in node.gpu_counts})) or "none"
    for name, partition in config.partitions.items():
        for gpu_type in partition.gpus:
            if gpu_type not in defined and not re.fullmatch(values.GOOD_GPU_TYPE, gpu_type):
                yield Doubt(
                    ("partitions", name, "gpus"),
                    f"`partitions.{name}.gpus` names {gpu_type}, which is not a GPU type here",
                    f"The nodes have: {present}. To call one {gpu_type}, say so under `gpu_types`.",
                )


def _rival_entries(config: Config, cluster: Cluster) -> Iterator[Doubt]:
    for node in cluster.nodes:
        for first, second, section, key in config.rivals_for(node.name):
            yield Doubt(
                ("nodes", second, section, key),
                f"`nodes.{first}` and `nodes.{second}` give the nodes that they share different values of {key}",
                "Give those nodes an entry of their own, which wins over both.",
            )


def _reserved_memory(config: Config, cluster: Cluster) -> Iterator[Doubt]:
    for node in cluster.nodes:
        for key, value in node.settings.items():
            if key.lower() == "memspeclimit" and (value.isalpha() or (whole_number(value) or 0) >= node.real_memory):
                entries = reversed(config.entries_for(node.name))
                entry = next((name for name in entries if key in config.nodes[name].settings), node.name)
                yield Doubt(
                    ("nodes", entry, "settings", key),
                    f"`nodes.{entry}.settings.{key}` leaves jobs none of the {node.real_memory} MB of {node.name}",
                    "Lower it. It is the memory that jobs may not use, in MB or as a size such as 4G.",
                )


def _later_keys(config: Config, cluster: Cluster) -> Iterator[Doubt]:
    places: list[tuple[tuple[str, ...], Mapping[str, str | None], Mapping[str, slurm_keys.Key]]] = [
        (("slurm", "settings"), config.slurm.settings, slurm_keys.SLURM_CONF),
        (("slurm", "cgroup"), config.slurm.cgroup, slurm_keys.CGROUP_CONF),
        *((("partitions", n, "settings"), it.settings, slurm_keys.PARTITION) for n, it in config.partitions.items()),
        *((("nodes", name, "settings"), it.settings, slurm_keys.NODE) for name, it in config.nodes.items()),
    ]
    for path, settings, known in places:
        for name, value in settings.items():
            key = known.get(name.lower())
            if key and value is not None and key.since > cluster.series.name:
                yield Doubt(
                    (*path, name),
                    f"Slurm {cluster.series.name} does not start with `{'.'.join(path)}.{name}`, new in {key.since}",
                    f"Remove it until the cluster runs {key.since}.",
                )
            if name.lower() in REPEATABLE and "," in (value or "") and cluster.series.name < REPEATABLE_SINCE:
                yield Doubt(
                    (*path, name),
                    f"Slurm {cluster.series.name} takes only one program as `{'.'.join(path)}.{name}`",
                    "Put the programs in a folder, and give a pattern such as /etc/slurm/prolog.d/*.",
                )
