"""Keeping memory for a node's GPUs. Slurm can only tie memory to CPUs, of which `node_tuning` keeps some."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

from labslurm.cluster.model import Node, Partition
from labslurm.config.model import Config

_OWN_CHOICES = ("MaxMemPerCPU", "MaxMemPerNode", "DefMemPerCPU", "DefMemPerNode")
_ALIKE = 1.05


def with_memory_kept(config: Config, partition: Partition, nodes: Sequence[Node]) -> Partition:
    """A job gets more CPUs until they bring the memory that it asks for.

    The limit is the partition's. On unlike nodes it would keep little, and refuse `--mem=0` on the smaller ones.
    """
    own = [node for node in nodes if node.name in partition.nodes]
    wanted = config.partitions.get(partition.name)
    theirs = {key.lower() for key in wanted.settings} if wanted else set()
    chosen = config.slurm.names(*_OWN_CHOICES) or not theirs.isdisjoint(map(str.lower, _OWN_CHOICES))
    keeps_cores = config.scheduling.reserve_for_gpus and any(node.cpus_kept_per_gpu for node in own)
    if chosen or partition.is_share or not keeps_cores:
        return partition
    cpus, memories = {node.job_cpus for node in own}, [node.job_memory for node in own]
    if len(cpus) > 1 or max(memories) > _ALIKE * min(memories):
        return partition
    return replace(partition, settings={**partition.settings, "MaxMemPerCPU": str(ceil(max(memories) / cpus.pop()))})
