"""Adding up a month's jobs, in one pass."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from .. import job_summary
from ..shard_use import UNTYPED, cards_held
from .cluster import Cluster
from .holdings import gres_in, whole_cards
from .model import ANY_TYPE, Use
from .month import HOUR, Month, Timeline
from .records import JOB_FIELDS, Row
from .sampled import use_by_type

SPARE = "spare"
_END = JOB_FIELDS.index("End")
_CPUS = re.compile(r"(?:^|,)cpu=(\d+)")


class Group(NamedTuple):
    """What runs must have in common to be added up."""

    user: str
    account: str
    partition: str
    nodes: str
    gpu_type: str  # empty for a run without cards


class Sum:
    """The times are in seconds."""

    def __init__(self) -> None:
        self.jobs: list[str] = []
        self.waits: list[int] = []
        self.cpu = self.held = self.sampled = self.used = 0.0


def use_of(sums: Iterable[Sum]) -> Use:
    sums = list(sums)
    sampled, waits = sum(it.sampled for it in sums), sorted(wait for it in sums for wait in it.waits)
    return Use(
        jobs=len({job for it in sums for job in it.jobs}),
        cpu_hours=sum(it.cpu for it in sums) / HOUR,
        gpu_hours=sum(it.held for it in sums) / HOUR,
        gpu_hours_sampled=sampled / HOUR if sampled else None,
        gpu_hours_used=sum(it.used for it in sums) / HOUR if sampled else None,
        wait_median_seconds=waits[math.ceil(0.5 * len(waits)) - 1] if waits else None,
        wait_p90_seconds=waits[math.ceil(0.9 * len(waits)) - 1] if waits else None,
    )


class _Resources(NamedTuple):
    cpus: int
    cards: Mapping[str, float]
    shards: Mapping[str, int]  # all its GRES, if it has a shard


@lru_cache(maxsize=2**14)
def _resources(tres: str) -> _Resources:
    gres, cpus = gres_in(tres), _CPUS.search(tres)
    return _Resources(int(cpus[1]) if cpus else 0, whole_cards(gres), gres if "gres/shard" in tres else {})


@lru_cache(maxsize=2**14)
def _wanted_type(requested: str) -> str | None:
    named = next(iter(cards_held(gres_in(requested), None, {})), None)
    return ANY_TYPE if named == UNTYPED else named


class Tally:
    def __init__(self, cluster: Cluster, month: Month) -> None:
        self._cluster, self._month = cluster, month
        self._sums: dict[tuple[str, str, str, str, str], Sum] = defaultdict(Sum)
        self._unended: list[Row] = []
        self.held: dict[tuple[str, str], Timeline] = defaultdict(lambda: Timeline(month))  # by account and type
        self.waiting: dict[str, Timeline] = defaultdict(lambda: Timeline(month))  # jobs, by type
        self.still_waiting: Counter[str] = Counter()
        self.cancelled_waiting: Counter[str] = Counter()
        self.preemptions: Counter[str] = Counter()  # by account
        self.runaways = 0

    @property
    def sums(self) -> dict[Group, Sum]:
        return {Group(*key): it for key, it in self._sums.items()}

    def add_ended(self, rows: Iterable[Row]) -> None:
        """The others are kept for `add_unended`."""
        for row in rows:
            if not row[_END].isdecimal():
                self._unended.append(row)
            else:
                self._add(row, int(row[_END]), row[-1])

    def add_unended(self, queue: Mapping[str, str] | None, now: int) -> None:
        """The database gets a job's comment only as it ends. A job whose end it missed would count for ever."""
        for row in self._unended:
            comment = row[-1] if queue is None else queue.get(row[0].lstrip())
            if comment is None:
                self.runaways += 1
            else:
                self._add(row, now, comment)

    def _add(self, row: Row, end: int, comment: str) -> None:
        job, user, account, partition, state, eligible, started, _, elapsed, nodes, allocated, requested, _ = row
        month = self._month
        if not (allocated and started.isdecimal()):
            self._add_unstarted(requested, eligible, end)
            return
        start = int(started)
        since = min(start, int(eligible)) if eligible.isdecimal() else start
        cpus, cards, shards = _resources(allocated)
        if shards:
            cards = cards_held(shards, job_summary.parse(comment, start), self._cluster.shards_per_card)
        if since < start:
            for gpu_type in cards:
                self._add_wait(gpu_type, since, start)
        if start > month.until or start >= month.end or (start < month.start and end <= month.start):
            return
        first, last = (start, end) if month.start <= start <= end <= month.until else month.clip(start, end)
        # The part of its time in which it was not suspended.
        active = min(1, int(elapsed) / (end - start)) if end > start else 1
        seconds, job, count = (last - first) * active, job.lstrip(), sum(cards.values())
        # A borrower that ends by itself within its grace time is recorded as requeued.
        if (state == "PREEMPTED" or (state == "REQUEUED" and partition == SPARE)) and end <= month.until:
            self.preemptions[account] += 1
        if not cards:
            it = self._sums[user, account, partition, "", ""]
            it.jobs.append(job)
            it.cpu += seconds * cpus
            return
        sampled = use_by_type(comment, start, int(elapsed), cards) if comment else {}
        counts_wait = start >= month.start
        for gpu_type, number in cards.items():
            it = self._sums[user, account, partition, nodes, gpu_type]
            it.jobs.append(job)
            it.cpu += seconds * cpus * number / count
            it.held += seconds * number
            if gpu_type in sampled:
                share, busy = sampled[gpu_type]
                it.sampled += seconds * number * share
                it.used += seconds * number * share * busy
            if counts_wait:
                it.waits.append(start - since)
                counts_wait = False
            self.held[account, gpu_type].add(first, last, number * active)

    def _add_unstarted(self, requested: str, eligible: str, end: int) -> None:
        if (gpu_type := _wanted_type(requested)) and eligible.isdecimal() and int(eligible) < end:
            self._add_wait(gpu_type, int(eligible), end)
            if self._month.start <= end < self._month.until:
                self.cancelled_waiting[gpu_type] += 1

    def _add_wait(self, gpu_type: str, since: int, end: int) -> None:
        month = self._month
        if not month.start <= since <= end < month.until:
            self.still_waiting[gpu_type] += since < month.until <= end
            since, end = month.clip(since, end)
        self.waiting[gpu_type].add(since, end, 1)
