"""Amounts and times as people say them."""

from __future__ import annotations

import time
from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def cards(count: int, gpu_type: str = "") -> str:
    return counted(count, f"{gpu_type} GPU".lstrip())


def shards(count: int, gpu_type: str = "") -> str:
    return counted(count, f"{gpu_type} shard".lstrip())


def size(size_mb: float) -> str:
    if size_mb < 1024:
        return f"{size_mb:.0f} MB"
    return f"{size_mb / 1024:.{0 if size_mb >= 10 * 1024 else 1}f}".removesuffix(".0") + " GB"


def span(seconds: float) -> str:
    if seconds < 60:
        return f"{max(0, int(seconds))} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    days, hours = divmod(hours, 24)
    parts = ((days, "d"), (hours, "h")) if days else ((hours, "h"), (minutes, "min"))
    return " ".join(f"{count} {unit}" for count, unit in parts if count)


def clock(moment: float, now: float) -> str:
    is_today = time.localtime(moment)[:3] == time.localtime(now)[:3]
    shape = "%H:%M" if is_today else "%a %H:%M" if abs(moment - now) < 6 * 86400 else "%d %b %H:%M"
    return time.strftime(shape, time.localtime(moment))


def listed(items: Iterable[str], most: int = 4, joint: str = "and") -> str:
    unique = list(dict.fromkeys(items))
    if len(unique) > most:
        unique[most - 1 :] = [f"{len(unique) - most + 1} more"]
    return f" {joint} ".join(filter(None, (", ".join(unique[:-1]), *unique[-1:])))
