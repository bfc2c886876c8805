"""Slurm's ways to write a time, a size, a list of hosts and a count of cards."""

from __future__ import annotations

import re
import time
from itertools import islice, product

_MEGABYTES = {"K": 1 / 1024, "": 1, "M": 1, "G": 1024, "T": 1024**2, "P": 1024**3}
_MOST_HOSTS = 65536
ANY_TYPE = ""


def given(text: str) -> str:
    return "" if text in ("(null)", "N/A", "None", "None assigned") else text


def number(text: str) -> int:
    """The number that it starts with, as in the range 2-4, or else 0."""
    found = re.match(r"[0-9]{1,18}", text)
    return int(found[0]) if found else 0


def moment(text: str) -> float | None:
    """Seconds since the epoch, from those or from Slurm's standard format."""
    if text.isdecimal():
        return float(text)
    try:
        return time.mktime(time.strptime(text, "%Y-%m-%dT%H:%M:%S")) if text[:1].isdecimal() else None
    except ValueError:
        return None


def seconds(text: str) -> int | None:
    """From [[DAYS-]HOURS:]MINUTES:SECONDS. None where there is no limit."""
    found = re.fullmatch(r"(?:(?:([0-9]+)-)?([0-9]+):)?([0-9]+):([0-9]+)(?:\.[0-9]+)?", text)
    if not found:
        return None
    days, hours, minutes, rest = (int(part or 0) for part in found.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + rest


def time_option(limit: float) -> str:
    """The value for --time, in whole minutes."""
    hours, minutes = divmod(int(limit // 60), 60)
    days, hours = divmod(hours, 24)
    return f"{days}-{hours:02}:{minutes:02}:00" if days else f"{hours}:{minutes:02}:00"


def megabytes(text: str) -> int:
    found = re.match(r"([0-9]{1,18}(?:\.[0-9]+)?)([KMGTP]?)", text)
    return round(float(found[1]) * _MEGABYTES[found[2]]) if found else 0


def size_option(size_mb: int) -> str:
    return f"{size_mb // 1024}G" if size_mb and size_mb % 1024 == 0 else f"{size_mb}M"


def pairs(text: str, separator: str | None = None) -> dict[str, str]:
    """From KEY=VALUE items. The first of a key counts, since free text comes last."""
    return {key: value for key, _, value in (item.partition("=") for item in reversed(text.split(separator)))}


def gpu_counts(gres: str, kind: str = "gpu") -> dict[str, int]:
    """By type, from a node's gpu:a100:2(S:0), a request's gres/gpu:a100 or an allocation's gres/gpu:a100=2."""
    counts: dict[str, int] = {}
    for item in re.sub(r"\([^)]*\)", "", gres).split(",") if kind in gres else ():
        name, *rest = re.split("[:=]", re.sub("^gres[:/]", "", item))
        if name == kind:
            count = number(rest.pop()) if rest and rest[-1].isdecimal() else 1
            gpu_type = rest[0] if rest else ANY_TYPE
            counts[gpu_type] = counts.get(gpu_type, 0) + count
    return counts


def hosts(host_list: str) -> tuple[str, ...]:
    """Users write some of these lists, so one that is absurd is cut short."""
    if "[" not in host_list:
        return tuple(filter(None, given(host_list).split(",")))
    names: list[str] = []
    for item in re.findall(r"(?:[^,\[]|\[[^\[\]]*\])+", host_list):
        pieces = re.split(r"\[([^\[\]]*)\]", item)[:9]
        choices = [_numbers(piece) if index % 2 else [piece] for index, piece in enumerate(pieces)]
        names += map("".join, islice(product(*choices), _MOST_HOSTS - len(names)))
        if len(names) == _MOST_HOSTS:
            break
    return tuple(names)


def _numbers(ranges: str) -> list[str]:
    spans = re.findall(r"([0-9]{1,18})(?:-([0-9]{1,18}))?", ranges)
    every = (str(it).zfill(len(first)) for first, last in spans for it in range(int(first), int(last or first) + 1))
    return list(islice(every, _MOST_HOSTS))
