"""A job's shards as the part of a card that they stand for."""

from __future__ import annotations

from collections.abc import Mapping

from .job_summary import Summary

UNTYPED = "gpu"


def cards_held(counts: Mapping[str, int], summary: Summary | None, per_card: Mapping[str, int]) -> dict[str, float]:
    """By type, whole cards and shards alike. `counts` is a job's AllocTRES, and `per_card` today's shards of each type.

    Slurm does not record how many shards a card had. A job's summary does, and where neither it nor `per_card` tells,
    a shard counts as a card.
    """
    held: dict[str, float] = dict(_by_type(counts, "gres/gpu"))
    for gpu_type, shards in _by_type(counts, "gres/shard").items():
        then = [it.shards for it in summary.cards if gpu_type in (it.type, UNTYPED) and it.shards] if summary else []
        today = per_card.get(gpu_type) or (min(per_card.values(), default=1) if gpu_type == UNTYPED else 1)
        held[gpu_type] = held.get(gpu_type, 0) + shards / min(then, default=today)
    return held


def _by_type(counts: Mapping[str, int], tres: str) -> dict[str, int]:
    typed = {name.partition(":")[2]: count for name, count in counts.items() if name.startswith(f"{tres}:")}
    untyped = counts.get(tres, 0) - sum(typed.values())
    return {**typed, UNTYPED: untyped} if untyped > 0 else typed
