"""Everyone's use of a folder with a quota. Written by labslurm.

The file server keeps it in that folder, so each host that mounts the folder can read it with no further service.
"""

from __future__ import annotations

import json
import os
import stat
from collections.abc import Mapping
from typing import NamedTuple

NAME = ".labslurm-quotas.json"
REWRITE_SECONDS = 600


class Use(NamedTuple):
    used: int  # in bytes
    limit: int  # 0 for none
    starts: int = 0  # when the limit starts to bind, if it does not yet
    by_hand: bool = False  # somebody else set the limit


class Usage(NamedTuple):
    time: int
    limit: int  # of a user who has no file there yet
    warn_percent: int
    users: Mapping[int, Use]

    def encode(self) -> str:
        return json.dumps({**self._asdict(), "users": {uid: use._asdict() for uid, use in self.users.items()}})


def decode(text: str | bytes) -> Usage | None:
    try:
        stored = json.loads(text)
        users = {
            int(uid): Use(int(it["used"]), int(it["limit"]), int(it["starts"]), bool(it["by_hand"]))
            for uid, it in stored["users"].items()
        }
        return Usage(int(stored["time"]), int(stored["limit"]), int(stored["warn_percent"]), users)
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        return None


def load(folder: str) -> Usage | None:
    """Only root's file counts, since users may be able to write in the folder."""
    try:
        with open(os.open(os.path.join(folder, NAME), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            status = os.fstat(file.fileno())
            return decode(file.read()) if stat.S_ISREG(status.st_mode) and status.st_uid == 0 else None
    except OSError:
        return None


def amount(size: int) -> str:
    """In the units of labslurm.yml and of `du -h`."""
    number, unit = next(((size / 1024**n, it) for n, it in ((4, "T"), (3, "G"), (2, "M")) if size >= 1024**n), (0, ""))
    return f"{number:.1f}".removesuffix(".0") + unit if unit else f"{-(-size // 1024)}K"


def is_full(use: Use) -> bool:
    """A file system refuses a write a little before the last byte."""
    return use.limit > 0 and use.used * 100 >= use.limit * 99


def is_near(used: int, limit: int, percent: int) -> bool:
    return limit > 0 and used * 100 >= limit * percent
