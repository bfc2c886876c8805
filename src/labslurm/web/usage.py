"""GPU-hours and waiting times, by person and by week."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from labslurm.web.runs import Run

WEEKS = 8


@dataclass
class Tally:
    held: float = 0  # GPU-hours, as are the next two
    measured: float = 0  # the part of those for which the cards' load is known
    used: float = 0
    waits: list[float] = field(default_factory=list)  # in seconds, one for each GPU job that started

    def add(self, hours: float, percent: float | None) -> None:
        self.held += hours
        if percent is not None:
            self.measured += hours
            self.used += hours * percent / 100

    def wait(self, share: float) -> float | None:
        """What that share of the jobs waited at most."""
        return sorted(self.waits)[math.ceil(share * len(self.waits)) - 1] if self.waits else None


@dataclass
class Usage:
    total: Tally
    weeks: dict[float, Tally]  # by when each starts
    people: dict[str, Tally]  # whoever held most is first
    held_by_week: dict[str, dict[float, float]]  # by person


def week_starts(now: float) -> list[float]:
    """Mondays at midnight here, the oldest first."""
    today = datetime.fromtimestamp(now).replace(hour=0, minute=0, second=0, microsecond=0)
    return [(today - timedelta(days=today.weekday(), weeks=back)).timestamp() for back in reversed(range(WEEKS))]


def tally(runs: Iterable[Run], now: float) -> Usage:
    starts = week_starts(now)
    usage = Usage(Tally(), {start: Tally() for start in starts}, {}, {})
    for run in runs:
        if not run.gpus or run.start is None:
            continue
        summary = run.summary
        for first, last in zip(starts, [*starts[1:], now], strict=True):
            hours = run.gpus * (min(run.end or now, last) - max(run.start, first)) / 3600
            started_then = first <= run.start < last
            if hours > 0 or started_then:
                by_week = usage.held_by_week.setdefault(run.user, dict.fromkeys(starts, 0.0))
                by_week[first] += hours
                for it in (usage.total, usage.weeks[first], usage.people.setdefault(run.user, Tally())):
                    it.add(hours, summary.utilization_percent if summary else None)
                    it.waits += [max(0, run.start - (run.eligible or run.start))] if started_then else []
    usage.people = dict(sorted(usage.people.items(), key=lambda it: -it[1].held))
    return usage
