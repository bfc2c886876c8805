"""Time limits, in Slurm's notation or with units."""

import re
from decimal import Decimal

_SLURM = re.compile(r"(?:([0-9]{1,5})-)?([0-9]{1,8}(?::[0-9]{1,4}){0,2})")
_PART = re.compile(r"([0-9]{1,6}(?:\.[0-9]{1,4})?) ?(W(?:EEKS?)?|D(?:AYS?)?|H(?:OURS?|RS?)?|M(?:IN(?:UTE)?S?)?) ?")
_MINUTES = {"W": 7 * 24 * 60, "D": 24 * 60, "H": 60, "M": 1}


def time_limit(value: object) -> str:
    """In Slurm's notation."""
    text = str(value).strip().upper()
    if text == "-1":
        return "INFINITE"
    if text in ("INFINITE", "UNLIMITED") or _SLURM.fullmatch(text):
        return text
    if text and not _PART.sub("", text):
        total = int(sum(Decimal(number) * _MINUTES[unit[0]] * 60 for number, unit in _PART.findall(text)))
        if _SLURM.fullmatch(spelt := spell(total)):
            return spelt
    raise ValueError("must be a time such as 90m, 48h or 2d, days-hours:minutes:seconds, or INFINITE")


def seconds(limit: str) -> float:
    """Slurm reads M, M:S and H:M:S, and after a day count H, H:M and H:M:S."""
    match = _SLURM.fullmatch(limit)
    if match is None:
        return float("inf")
    parts = [int(part) for part in match[2].split(":")]
    units = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
    return int(match[1] or 0) * 86400 + sum(part * unit for part, unit in zip(parts, units, strict=False))


def spell(total_seconds: int) -> str:
    days, rest = divmod(total_seconds, 86400)
    return f"{f'{days}-' if days else ''}{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}"


def is_ambiguous(limit: str) -> bool:
    """48:00 is hours and minutes to most people, and minutes and seconds to Slurm."""
    return bool(re.fullmatch("[0-9]+:[0-9]+", limit))
