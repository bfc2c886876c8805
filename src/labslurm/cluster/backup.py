"""What a backup holds, and what it says of itself."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict

KEPT = 5
RECORD, MUNGE_KEY = "record.json", "munge.key"
STATE, CONFIG, BUILDS = "state", "config", "builds"


@dataclass(frozen=True)
class Item:
    """Something on the controller, and its name in the backup.

    The source is a path, a pattern for "matches", or for "output" a command, whose output is kept gzipped.
    """

    name: str
    kind: Literal["file", "folder", "matches", "output", "state"]
    source: str | tuple[str, ...]


class RunningJob(BaseModel):
    model_config = ConfigDict(frozen=True)

    nodes: tuple[str, ...]
    ends: int | None = None  # when its time limit is up


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    time: int  # by the controller's clock, from before anything was copied
    reason: str
    next_job_id: int = 0
    # The jobs that the saved state is sure to have as running, by id.
    running: dict[int, RunningJob] = {}


def is_bulk(name: str) -> bool:
    """Whether a member is of use only on the controller, and may be too large to hold in memory."""
    return name.startswith((f"{STATE}/", f"{CONFIG}/")) or (name.endswith(".gz") and not name.startswith(f"{BUILDS}/"))


def _label(reason: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", reason.lower())[:1]) or "backup"


def file_name(cluster: str, stamp: str, reason: str) -> str:
    return f"{cluster}-{stamp}-{_label(reason)}.tar"


def expired(names: Iterable[str], cluster: str, reason: str, newest: str) -> list[str]:
    """Each reason has its own count, so that nightly backups do not push out the one from before an upgrade."""
    pattern = rf"{re.escape(cluster)}-\d{{8}}T\d{{6}}Z-{_label(reason)}\.tar"
    others = sorted(name for name in names if re.fullmatch(pattern, name) and name != newest)
    return others[: max(0, len(others) - (KEPT - 1))]
