"""What `scheduling` adds to the lines of nodes and cards. The administrator's own keys outrank all of it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import ceil

from labslurm.catalog.series import SERIES
from labslurm.cluster.model import Node
from labslurm.config.model import Config

_DAEMONS_MB = 4096
# Slurm holds slurmd to MemSpecLimit, so a smaller one would do harm.
_LEAST_DAEMONS_MB = 1024


def tune_nodes(config: Config, nodes: Sequence[Node], controller: str) -> tuple[Node, ...]:
    wanted = config.scheduling
    if wanted.reserve_for_controller:
        nodes = [_with(node, _for_daemons(node)) if node.name == controller else node for node in nodes]
    nodes = [_with_cores(node, config) for node in nodes]
    if wanted.reserve_for_gpus and can_reserve_cores(config):
        nodes = [_with(node, {"RestrictedCoresPerGPU": _cores_for_each_gpu(node)}) for node in nodes]
    # Among weights of ours, one of the administrator's would no longer mean what it did.
    if wanted.small_nodes_first and len(set(map(size_of, nodes))) > 1 and not any(it.has("Weight") for it in nodes):
        nodes = [_with(node, {"Weight": size_of(node)}) for node in nodes]
    return tuple(nodes)


def size_of(node: Node) -> int:
    """1 for a CPU node, and else the gigabytes of its largest card. A card of no size shares the node's memory."""
    return max((max(2, ceil((gpu.memory_mb or node.real_memory) / 1024)) for gpu in node.offered), default=1)


def knows_sockets(node: Node) -> bool:
    """A Cores= of all sockets is no way out: beside RestrictedCoresPerGPU it leaves cards that no job can get."""
    return node.topology.sockets == 1 or all(gpu.socket is not None for gpu in node.offered)


def can_reserve_cores(config: Config) -> bool:
    series = SERIES.get(config.slurm.version)
    return bool(series and series.restricts_cores) and hands_out_cores(config)


def hands_out_cores(config: Config) -> bool:
    """Whether jobs share nodes by the core, and a socket is a processor, as they do unless `slurm.settings` says."""
    given = {key.lower(): (value or "").lower() for key, value in config.slurm.settings.items()}
    return (
        "cons_tres" in given.get("selecttype", "cons_tres")
        and "cr_core" in given.get("selecttypeparameters", "cr_core")
        and "_as_socket" not in given.get("slurmdparameters", "")
    )


def _with(node: Node, keys: Mapping[str, int]) -> Node:
    ours = {key: str(value) for key, value in keys.items() if value and not node.has(key)}
    return replace(node, settings={**ours, **node.settings})


def _for_daemons(node: Node) -> dict[str, int]:
    cores, memory = node.topology.cores, min(_DAEMONS_MB, node.real_memory // 8)
    spared = 2 if cores >= 32 else 1 if cores >= 4 else 0
    return {
        # Each card must keep a core to run a job on.
        "CoreSpecCount": 0 if node.has("CpuSpecList") or cores - spared < len(node.offered) else spared,
        "MemSpecLimit": memory if memory >= _LEAST_DAEMONS_MB else 0,
    }


def _with_cores(node: Node, config: Config) -> Node:
    """Cores= is one whole socket, in Slurm's own numbers, and only a preference: a job may take more."""
    wanted, size = config.scheduling, node.topology.cores_per_socket
    # Without Cores=, RestrictedCoresPerGPU makes a node invalid.
    reserves = wanted.reserve_for_gpus and can_reserve_cores(config) and _cores_for_each_gpu(node)
    is_needed = reserves or node.number("RestrictedCoresPerGPU")
    is_useful = wanted.gpu_affinity and node.topology.sockets > 1
    if not (knows_sockets(node) and hands_out_cores(config) and (is_needed or is_useful)):
        return node
    firsts = ((gpu, (gpu.socket or 0) * size) for gpu in node.gpus)
    gpus = (gpu if gpu.excluded else replace(gpu, cores=range(first, first + size)) for gpu, first in firsts)
    return replace(node, gpus=tuple(gpus))


def _cores_for_each_gpu(node: Node) -> int:
    """About three quarters of a card's share, which leaves the rest to any job. 0 where there are too few cores."""
    cards, cores = len(node.offered), node.job_cores
    # Slurm would keep jobs with shards off these cores too.
    if not cards or node.shards or not knows_sockets(node):
        return 0
    # Slurm takes them from each card's socket, and the node is invalid if they are not there.
    neighbours = max(Counter(gpu.socket or 0 for gpu in node.offered).values())
    on_socket = (node.topology.cores_per_socket - node.spec_cores) // neighbours
    return max(0, min(ceil(0.75 * cores / cards), (cores - max(1, cores // 8)) // cards, on_socket))
