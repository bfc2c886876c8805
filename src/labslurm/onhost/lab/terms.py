"""What a student must know of a job before relying on it: its time limit, and what borrowing and shards mean."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from . import values, words
from .request import partitions_in
from .snapshot import Snapshot


def _given(options: Sequence[str]) -> dict[str, str]:
    return values.pairs(" ".join(options))


def may_borrow(options: Sequence[str], snapshot: Snapshot) -> bool:
    return any(map(snapshot.ownership.is_spare, _given(options).get("--partition", "").split(",")))


def terms(options: Sequence[str], snapshot: Snapshot, is_requeued: bool = False) -> Iterator[str]:
    """`options` are those for sbatch or srun."""
    yield from _time_limit(_given(options), snapshot)
    if may_borrow(options, snapshot):
        grace = words.span(snapshot.ownership.grace_seconds)
        yield "It may run on a borrowed node. " + (
            f"When the owner needs that, your program gets SIGTERM and {grace} to save its work. "
            "The job is then requeued, and runs your command again from the start."
            if is_requeued
            else f"When the owner needs that, it is ended within {grace}, and what you have not saved is lost."
        )
    if _given(options).get("--gres", "").startswith("shard"):
        yield (
            "It shares its card with other jobs, and the card's memory is not fenced: "
            "keep to your part, and expect that another job can make yours run out."
        )


def _time_limit(given: dict[str, str], snapshot: Snapshot) -> Iterator[str]:
    if limit := values.seconds(given.get("--time", "")):
        yield f"It is ended after {words.span(limit)}."
        return
    partitions = partitions_in(given.get("--partition", ""), snapshot)
    defaults = {it.default_seconds or it.max_seconds for it in partitions}
    if limits := sorted(filter(None, defaults)):
        where = "" if len(defaults) == 1 else " in some of its partitions"
        longest = max(it.max_seconds or float("inf") for it in partitions)
        more = f"up to {words.span(longest)}" if longest < float("inf") else "more"
        advice = f" --time gives {more}." if longest > limits[0] else ""
        yield f"It is ended after {words.span(limits[0])}{where}, which is the cluster's default.{advice}"
