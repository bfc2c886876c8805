"""A partition for each kind of node, so that a job which names only its GPUs gets their share wherever it runs.

Slurm has job defaults only for a partition. Its plugin all_partitions submits a job that names no partition to all of
them, and tries them in their order in slurm.conf: here from the smallest nodes up, and last the one that has all nodes.
They have one priority, so no job overtakes another by its partition.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import count

from labslurm.catalog.series import SERIES
from labslurm.cluster.job_defaults import gpu_default
from labslurm.cluster.model import Node, Partition
from labslurm.cluster.node_tuning import hands_out_cores, size_of
from labslurm.config.model import Config

# A share is worth a partition if it is larger by this factor, and by these CPUs or this memory.
_FACTOR, _CPUS, _MEMORY_MB = 1.5, 4, 16 * 1024

PartitionOf = Callable[[Sequence[Node]], Partition]


def short_changed(nodes: Sequence[Node], partition_of: PartitionOf) -> list[Node]:
    """The nodes where a job gets much less in a partition of all these than it would in one of its own."""
    together = gpu_default(partition_of(nodes).settings)
    return [it for it in nodes if it.offered and _is_much_more(gpu_default(partition_of([it]).settings), together)]


def can_route(config: Config, partitions: Sequence[Partition]) -> bool:
    """Among several partitions, or beside one with terms of its own, a job would get where it was not meant to."""
    own_plugins = config.slurm.names("JobSubmitPlugins")
    series = SERIES.get(config.slurm.version)
    slurm_can = bool(series and series.defaults_follow_partition) and hands_out_cores(config) and not own_plugins
    return slurm_can and len(partitions) == 1 and partitions[0].is_plain


def share_partitions(whole: Partition, nodes: Sequence[Node], partition_of: PartitionOf) -> list[Partition]:
    alone = {node.name: gpu_default(partition_of([node]).settings) for node in nodes}
    groups: list[list[Node]] = []
    for node in sorted(nodes, key=lambda node: (size_of(node), _kind(node), alone[node.name])):
        last = groups[-1] if groups else None
        if last and _kind(last[0]) == _kind(node) and not short_changed([*last, node], partition_of):
            last.append(node)
        else:
            groups.append([node])
    made: list[Partition] = []
    for group in groups:
        taken = {"default", whole.name.lower(), *(partition.name.lower() for partition in made)}
        names = (_kind(group[0]) + (f"_{number}" if number > 1 else "") for number in count(1))
        name = next(name for name in names if name.lower() not in taken)
        made.append(replace(partition_of(group), name=name, default=False, is_share=True))
    return made


def retired_partitions(names: Collection[str], live: Sequence[Partition]) -> list[Partition]:
    """slurmctld ends every job that was submitted to a partition which is gone, even one that runs in another."""
    taken = {partition.name for partition in live}
    return [Partition(name, (), settings={"State": "DRAIN"}, is_share=True) for name in names if name not in taken]


def _kind(node: Node) -> str:
    return max(node.offered, key=lambda gpu: gpu.memory_mb or 0).type if node.offered else "cpu"


def _is_much_more(own: tuple[int, int], given: tuple[int, int]) -> bool:
    pairs = zip(own, given, (_CPUS, _MEMORY_MB), strict=True)
    return any(more >= _FACTOR * less and more - less >= least for more, less, least in pairs)
