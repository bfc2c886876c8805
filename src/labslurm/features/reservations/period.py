"""When a reservation begins and ends, in the time zone of the administrator's machine."""

import re
import time
from dataclasses import dataclass
from datetime import datetime, timedelta

from labslurm.config import times
from labslurm.errors import InputError

SHORTEST_MINUTES, LONGEST_DAYS, FURTHEST_DAYS = 5, 90, 365
_HOW = "Write it as 2031-05-14, '2031-05-14 18:00', 18:00 for today, or '2031-05-14 23:59-12:00' with a time zone."


@dataclass(frozen=True)
class Period:
    starts: float
    ends: float

    def overlaps(self, starts: float, ends: float) -> bool:
        return starts < self.ends and self.starts < ends

    def __str__(self) -> str:
        return f"from {local(self.starts)} until {local(self.ends)}"


def local(moment: float) -> str:
    return time.strftime("%a %Y-%m-%d %H:%M %Z", time.localtime(moment))


def period_of(start: str, until: str | None, duration: str | None, now: float) -> Period:
    if (until is None) == (duration is None):
        raise InputError("a reservation needs one end", "Give either --until, or --for with a time such as 3d.")
    starts = now if start == "now" else _moment("--from", start, now)
    ends = starts + _seconds(duration or "") if until is None else _moment("--until", until, now, is_end=True)
    # The minute that has begun, and a day that has, still count as now.
    is_today = _is_day(start) and datetime.fromtimestamp(starts).date() == datetime.fromtimestamp(now).date()
    for option, moment, is_now in (("--from", starts, is_today or starts > now - 60), ("--until", ends, False)):
        if moment < now and not is_now:
            raise InputError(f"{option} is in the past: {local(moment)}", f"It is {local(now)} now. Give a later time.")
    period = Period(max(starts, now), ends + (max(0, now - starts) if until is None else 0))
    if not SHORTEST_MINUTES * 60 <= period.ends - period.starts <= LONGEST_DAYS * 86400:
        raise InputError(
            f"it would last {period}", f"A reservation lasts from {SHORTEST_MINUTES} minutes to {LONGEST_DAYS} days."
        )
    if starts > now + FURTHEST_DAYS * 86400:
        raise InputError(f"it would begin {local(starts)}", f"A reservation begins within {FURTHEST_DAYS} days.")
    return period


def _is_day(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text))


def _moment(option: str, text: str, now: float, is_end: bool = False) -> float:
    """A day alone is all of that day."""
    today = time.strftime("%Y-%m-%d ", time.localtime(now))
    whole = today + text.zfill(5) if re.fullmatch(r"[0-9]{1,2}:[0-9]{2}", text) else text
    try:
        if not _is_day(whole[:10]) or not "1971" < whole[:4] < "9000":
            raise ValueError
        return (datetime.fromisoformat(whole) + timedelta(days=is_end and _is_day(text))).timestamp()
    except ValueError:
        raise InputError(f"{option} {text} is not a time", _HOW) from None


def _seconds(duration: str) -> float:
    """A bare number is refused: it would be minutes to Slurm, and days or hours to whoever typed it."""
    try:
        if not re.search("[a-zA-Z]", duration) or (seconds := times.seconds(times.time_limit(duration))) == float(
            "inf"
        ):
            raise ValueError
    except ValueError:
        raise InputError(f"--for {duration} is not a length of time", "Write it as 90m, 12h or 3d.") from None
    return seconds
