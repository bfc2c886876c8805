"""What backups are called, and which of them are kept."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable

KEPT = 5
NIGHTLY, ENCRYPTED = "nightly", ".age"
_STAMP = r"(\d{8})T\d{6}Z"
_NIGHTLY_COPY = re.compile(rf"[a-z0-9_-]+-({_STAMP})-{NIGHTLY}\.tar\.age", re.ASCII)


def _label(reason: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", reason.lower())[:1]) or "backup"


def stamp_of(seconds: float) -> str:
    return time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(seconds))


def file_name(cluster: str, stamp: str, reason: str) -> str:
    return f"{cluster}-{stamp}-{_label(reason)}.tar"


def expired(names: Iterable[str], cluster: str, reason: str, newest: str) -> list[str]:
    """Each reason has its own count, so that nightly backups do not push out the one from before an upgrade."""
    pattern = rf"{re.escape(cluster)}-{_STAMP}-{_label(reason)}\.tar"
    others = sorted(name for name in names if re.fullmatch(pattern, name) and name != newest)
    return others[: max(0, len(others) - (KEPT - 1))]


def expired_nightly(names: Iterable[str], newest: str, keep: int) -> list[str]:
    """Of those that are named like `newest`, the last of each day counts: many in one day push out no earlier day's."""
    start, _, end = re.split(rf"{_STAMP}(?=-{NIGHTLY}\.tar)", newest)
    pattern = re.compile(f"{re.escape(start)}{_STAMP}{re.escape(end)}", re.ASCII)
    days = {name: found[1] for name in sorted({*names, newest}) if (found := pattern.fullmatch(name))}
    last_of = {day: name for name, day in days.items() if day != days[newest]}
    kept = {newest, *sorted(last_of.values(), reverse=True)[: keep - 1]}
    return [name for name in days if name not in kept]


def stamp_of_copy(name: str) -> str | None:
    """None for what is not the name of a nightly backup's encrypted copy."""
    return found[1] if (found := _NIGHTLY_COPY.fullmatch(name)) else None
