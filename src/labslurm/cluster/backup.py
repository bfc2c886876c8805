"""What a backup holds, and what it says of itself."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict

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
