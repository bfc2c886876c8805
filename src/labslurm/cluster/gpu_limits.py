"""Limits on GPUs, as Slurm's database counts them."""

from collections.abc import Collection, Iterable

from labslurm.cluster.model import Cluster
from labslurm.errors import InputError

Limits = dict[str, int]  # by TRES


def at_most(cluster: Cluster, gpus: int | None) -> Limits:
    """A job with shards holds no gres/gpu, so they need a limit of their own."""
    if gpus is None:
        return {}
    shards = cluster.shards_per_card.values()
    return {"gres/gpu": gpus} | ({"gres/shard": gpus * min(shards)} if shards else {})


def gpu_types(cluster: Cluster) -> list[str]:
    return sorted({gpu_type for node in cluster.nodes for gpu_type in node.gpu_counts})


def refuse_unknown_types(cluster: Cluster, named: Iterable[str], accepted: Collection[str], where: str) -> None:
    """One that was `accepted` before, and whose last card has gone since, must not stand in the way of a change."""
    types = gpu_types(cluster)
    if unknown := [name for name in named if name not in types and name not in accepted]:
        raise InputError(
            f"{where} in labslurm.yml names {unknown[0]}, which is not a type of GPU here",
            f"The types are {', '.join(types) or 'none'}.",
        )
