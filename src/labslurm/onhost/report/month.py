"""A month in this host's time zone, and amounts added up over its hours."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, groupby

HOUR = 3600
PATTERN = re.compile(r"2[0-9]{3}-(?:0[1-9]|1[0-2])")


@dataclass(frozen=True)
class Month:
    name: str
    start: int
    end: int
    until: int  # its end, or now

    @classmethod
    def named(cls, name: str, now: float) -> Month:
        year, month = map(int, name.split("-"))
        start, end = (int(time.mktime((year, it, 1, 0, 0, 0, 0, 0, -1))) for it in (month, month + 1))
        return cls(name, start, end, min(end, int(now)))

    @property
    def hours(self) -> int:
        """That have begun."""
        return math.ceil((self.until - self.start) / HOUR)

    @property
    def time_zone(self) -> str:
        return "/".join(dict.fromkeys(time.localtime(it).tm_zone for it in (self.start, self.end - 1)))

    def days(self) -> Iterator[tuple[str, slice]]:
        """Each with its hours, which are not always 24."""
        for date, group in groupby(range(self.hours), lambda hour: _date(self.start + hour * HOUR)):
            hours = list(group)
            yield date, slice(hours[0], hours[-1] + 1)

    def span(self, hours: slice) -> tuple[int, int]:
        return self.start + hours.start * HOUR, min(self.until, self.start + hours.stop * HOUR)

    def clip(self, start: int, end: int) -> tuple[int, int]:
        """A time outside the month becomes an empty one inside it."""
        return min(max(start, self.start), self.until), min(max(start, end, self.start), self.until)


def month_before(now: float) -> str:
    return _date(Month.named(_date(now)[:7], now).start - 1)[:7]


def _date(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(moment))


class Timeline:
    """Adding takes the same time however long the span is, as only its two ends are noted."""

    def __init__(self, month: Month) -> None:
        self._start = month.start
        self._changes = [0.0] * (month.hours + 1)
        self._corrections = [0.0] * (month.hours + 1)

    def add(self, start: int, end: int, amount: float) -> None:
        """The times must have been clipped."""
        first, before = divmod(start - self._start, HOUR)
        last, within = divmod(end - self._start, HOUR)
        self._changes[first] += amount
        self._changes[last] -= amount
        self._corrections[first] -= amount * before
        self._corrections[last] += amount * within

    def by_hour(self) -> list[float]:
        """The amount times its hours, in each hour."""
        levels = accumulate(self._changes[:-1])
        return [max(0.0, level + correction / HOUR) for level, correction in zip(levels, self._corrections)]
