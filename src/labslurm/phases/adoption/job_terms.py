"""Adjust the carried settings so that jobs can do what they could before. Each function says what changes even so."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from labslurm.cluster.hardware import real_memory
from labslurm.config import times
from labslurm.hostlist import fold
from labslurm.phases.adoption.old_config import OldConfig, OldNode

# The most jobs that a node runs at once, each with that much memory.
_SLOTS: dict[str, Callable[[OldNode], int]] = {
    "defmempercpu": lambda node: node.processors[0],
    "defmempernode": lambda node: node.processors[0],
    "defmempergpu": lambda node: sum(node.gpu_counts.values()),
}


def fit_memory_defaults(config: dict[str, Any], old: OldConfig, memory_mb: Mapping[str, int]) -> Iterator[str]:
    """Nodes keep some memory for their OS, so a default that divided it exactly would fit one job fewer."""
    partitions = config.get("partitions", {})
    places = [(f"PartitionName={name} ", it.get("settings", {}), [name]) for name, it in partitions.items()]
    for where, settings, names in [("", config["slurm"].get("settings", {}), list(partitions)), *places]:
        for key, value in settings.items():
            if key.lower() not in _SLOTS or not isinstance(value, int) or not value:
                continue
            reached = (name for name in names if where or key.lower() not in old.partitions[name])
            nodes = {node for name in reached for node in old.members(name) if node in memory_mb}
            fitting = min((_share(old.nodes[node], memory_mb[node], key, value) for node in nodes), default=value)
            if fitting < value:
                settings[key] = fitting
                yield f"{where}{key} goes from {value} to {fitting}, so that as many jobs fit beside the OS's memory"


def _share(node: OldNode, memory_mb: int, key: str, value: int) -> int:
    reserved = node.number("memspeclimit")
    jobs = min(_SLOTS[key.lower()](node), (min(node.number("realmemory"), memory_mb) - reserved) // value)
    return max(1, (real_memory(memory_mb) - reserved) // jobs) if jobs > 0 else value


def keep_idle_nodes(config: dict[str, Any], old: OldConfig, staying: Mapping[str, object]) -> None:
    """A node that was in no partition would otherwise get one, open to all."""
    partitions = config.get("partitions", {})
    idle = set(staying).difference(*(old.members(name) for name in partitions))
    if idle and partitions:
        next(iter(partitions.values()))["exclude_nodes"] = fold(idle)


def name_a_default(config: dict[str, Any]) -> Iterator[str]:
    """labslurm always has one. The one that turns away or ends the fewest jobs does the least harm."""
    partitions = config.get("partitions", {})
    if partitions and not any(partition.get("default") for partition in partitions.values()):

        def merit(name: str) -> tuple[bool, float]:
            return "allow_groups" not in partitions[name], times.seconds(partitions[name].get("max_time", "INFINITE"))

        name = max(partitions, key=merit)
        partitions[name]["default"] = True
        yield f"a job that names no partition was refused, and will go to {name}"


def other_changes(old: OldConfig) -> Iterator[str]:
    if not old.value("returntoservice"):
        yield "ReturnToService goes from 0 to 2: a node that was down comes back by itself, while a drain stays"
    detected = [name for name, node in old.nodes.items() if _detects_cards(node)]
    if detected:
        yield f"{fold(detected)}: gres.conf lists each card in place of AutoDetect, and not the cores near it"


def _detects_cards(node: OldNode) -> bool:
    modes = [line["autodetect"].value.lower() for line in node.gres_lines if "autodetect" in line]
    return bool(node.gpu_counts and modes and modes[-1] != "off")
