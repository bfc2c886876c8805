"""Which of one user's notices go out now, and which of them share a mail. Written by labslurm."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from .mail_jobs import Job
from .mail_queue import Notice

# More jobs than this in one series are a sweep, and more mails than this at once become one.
FEW = 10
# The first notice of a burst waits for the others, and the last mail of a sweep for stragglers.
SETTLE_SECONDS, QUIET_SECONDS = 5, 15
FIRST_GAP, TAIL_GAP, LONGEST_GAP = 5 * 60, 15 * 60, 6 * 3600
# Whatever their jobs are called, a user has this many mails in hand, and earns one back in this time.
ALLOWANCE, REFILL_SECONDS = 30, 20 * 60


def series_of(job: str, name: str) -> str:
    """An array, or jobs whose names differ only in numbers."""
    return job.partition("_")[0] if "_" in job else re.sub(r"(?<=\d)e(?=[-+]?\d)|[^A-Za-z]", "", name[:60])


@dataclass(frozen=True)
class Batch:
    notices: Sequence[Notice]
    left: int = 0  # jobs of a sweep that are still to end


class Pace:
    def __init__(self) -> None:
        self._owed_until = 0.0  # when the allowance is whole again
        self._sweeps: dict[str, tuple[float, float]] = {}  # the time of the last mail, and the gap after it

    def due(self, notices: Sequence[Notice], jobs: Mapping[str, Job], now: float) -> list[Batch]:
        waiting, left = defaultdict(list), defaultdict(set)
        for notice in notices:
            waiting[series_of(notice.job, notice.name)].append(notice)
        for label, job in jobs.items():
            if job.is_left:
                left[series_of(label, job.name)].add(label)
        batches = [it for key, own in waiting.items() for it in self._of_series(key, own, left[key], now)]
        in_hand = ALLOWANCE - max(0.0, self._owed_until - now) / REFILL_SECONDS
        if in_hand < 1:
            return []
        if len(batches) > min(FEW, in_hand):
            return [Batch([it for batch in batches for it in batch.notices], sum(batch.left for batch in batches))]
        return batches

    def sent(self, batch: Batch, now: float) -> None:
        self._owed_until = max(self._owed_until, now) + REFILL_SECONDS
        self._sweeps = {key: it for key, it in self._sweeps.items() if now - it[0] < 2 * LONGEST_GAP}
        for key in {series_of(notice.job, notice.name) for notice in batch.notices}:
            _, gap = self._sweeps.pop(key, (0, 0))
            if batch.left:
                self._sweeps[key] = now, min(LONGEST_GAP, 2 * gap or FIRST_GAP)

    def _of_series(self, key: str, notices: Sequence[Notice], left: set[str], now: float) -> Iterator[Batch]:
        ready = [it for it in notices if it.looked_up and abs(now - it.time) >= SETTLE_SECONDS]
        is_many = len(left | {notice.job for notice in notices}) > FEW
        last, gap = self._sweeps.get(key, (0, 0))
        if not (is_many or now - last < 2 * gap):
            yield from (Batch([notice]) for notice in ready)
        elif not left:
            is_quiet = all(it.looked_up and abs(now - it.time) >= QUIET_SECONDS for it in notices)
            if is_quiet or any(now - it.time >= TAIL_GAP for it in ready):
                yield Batch(ready)
        elif ready and now - last >= (gap if len(left) > FEW else min(gap, TAIL_GAP)):
            yield Batch(ready, len(left))
