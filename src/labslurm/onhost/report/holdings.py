"""Which cards a run held, and on which nodes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from ..lab.values import hosts
from ..shard_use import UNTYPED, cards_held
from .cluster import Cluster

_GRES = re.compile(r"(gres/(?:gpu|shard)(?::[^,=]+)?)=([1-9]\d*)")


def gres_in(tres: str) -> dict[str, int]:
    """Its counts of cards and of shards, under Slurm's names, such as gres/gpu:a100."""
    return {name: int(count) for name, count in _GRES.findall(tres)}


def whole_cards(gres: Mapping[str, int]) -> dict[str, float]:
    """By type. A node's shards are its cards over again."""
    return cards_held({name: count for name, count in gres.items() if name.startswith("gres/gpu")}, None, {})


def shares_of_nodes(node_list: str, gpu_type: str, cluster: Cluster) -> Iterator[tuple[str, float]]:
    """Slurm does not record how a job's cards were spread, so each node counts by how many of that type it has."""
    nodes = hosts(node_list)
    weights = [_having(cluster.cards.get(node, {}), gpu_type) for node in nodes]
    weights = weights if any(weights) else [1] * len(nodes)
    total = sum(weights)
    return ((node, weight / total) for node, weight in zip(nodes, weights) if weight)


def _having(cards: Mapping[str, int], gpu_type: str) -> int:
    return sum(cards.values()) if gpu_type == UNTYPED else cards.get(gpu_type, 0)
