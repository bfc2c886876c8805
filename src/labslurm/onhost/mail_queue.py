"""The notices that wait to be mailed, a file for each. Written by labslurm.

queue-mail writes what slurmctld told it, as fields that end in NUL. Once the job has been looked up, which must be soon
as slurmctld forgets it within minutes, the file is replaced by JSON.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import tempfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

QUEUE = Path("/var/lib/labslurm-mail/queue")
LAST_FAILURE = QUEUE.with_name("last-failure")
FIELDS = (
    *("subject", "mail_user", "uid", "user", "cluster", "name", "event", "state", "exit_code", "nodes", "run_time"),
    *("queued_time", "folder", "task_count"),
)
WRITING_SECONDS = 120  # slurmctld ends a MailProg after this long.
_SAME_END_SECONDS = 5
# The job's name comes after this, so it cannot pose as any of it.
_SUBJECT = re.compile(r"Slurm (?:Array \w+ )?Job_id=(\d+(?:_\d+|_\*)?) (?:\((\d+)\) )?Name=", re.ASCII)


@dataclass(frozen=True)
class Notice:
    file: str
    time: float
    job: str  # 12, the task 12_3, or the whole array 12_*
    own_id: str = ""  # A task has a number of its own too.
    mail_user: str = ""
    uid: str = ""
    user: str = ""
    cluster: str = ""
    name: str = ""
    event: str = ""
    state: str = ""
    exit_code: str = ""  # CODE:SIGNAL
    nodes: str = ""
    run_time: str = ""
    queued_time: str = ""
    folder: str = ""
    task_count: str = ""
    # The rest is looked up.
    looked_up: bool = False
    output: str = ""
    limit_seconds: int | None = None
    requeued: bool = False
    gpu_percent: float | None = None
    figures: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    task_states: dict[str, int] = field(default_factory=dict)

    @property
    def is_array(self) -> bool:
        return self.job.endswith("_*")

    @property
    def is_end(self) -> bool:
        """Of a run: the job may have been requeued."""
        timed_out = (self.event, self.state, self.is_array) == ("Reached time limit", "TIMEOUT", False)
        return timed_out or self.event in ("Ended", "Failed", "Requeued")


def parse(file: str, written: float, content: bytes) -> Notice | None:
    with contextlib.suppress(ValueError, TypeError, KeyError):
        if content.startswith(b"{"):
            return Notice(**{**json.loads(content), "file": file})
        given: dict[str, Any] = dict(zip(FIELDS, content.decode(errors="replace").split("\0")[:-1]))
        if len(given) == len(FIELDS) and (found := _SUBJECT.match(given.pop("subject"))):
            given["nodes"] = given["nodes"].replace("(null)", "")
            return Notice(file, written, found[1], found[2] or found[1], **given)
    return None


def repeats(notices: Iterable[Notice]) -> Iterator[Notice]:
    """Slurm tells of one end once for each --mail-type that fits it. The notice of a requeue says most."""
    kept: dict[tuple[str, ...], Notice] = {}
    for notice in sorted((it for it in notices if it.is_end), key=lambda it: it.event != "Requeued"):
        first = kept.setdefault((notice.job, notice.state, notice.run_time), notice)
        if first is not notice and abs(first.time - notice.time) < _SAME_END_SECONDS:
            yield notice


def _open_plainly(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)


class Queue:
    def __init__(self, folder: Path = QUEUE) -> None:
        self._folder = folder
        self._known: dict[str, Notice] = {}

    def notices(self) -> list[Notice]:
        """The oldest first."""
        names = [name for name in os.listdir(self._folder) if not name.startswith(".")]
        read = (self._known.get(name) or self._read(name) for name in names)
        self._known = {notice.file: notice for notice in read if notice}
        self.remove(list(repeats(self._known.values())))
        return sorted(self._known.values(), key=lambda notice: notice.time)

    def update(self, notice: Notice) -> None:
        self._known[notice.file] = notice
        # On a full disk, it is still known in memory.
        with contextlib.suppress(OSError):
            descriptor, partial = tempfile.mkstemp(dir=self._folder, prefix=".partial.")
            try:
                with open(descriptor, "w") as file:
                    json.dump(asdict(notice), file)
                os.replace(partial, self._folder / notice.file)
            finally:
                Path(partial).unlink(missing_ok=True)

    def remove(self, notices: Iterable[Notice]) -> None:
        for notice in notices:
            (self._folder / notice.file).unlink(missing_ok=True)
            self._known.pop(notice.file, None)

    def dropped_mark(self, uid: str) -> Path:
        """It exists if queue-mail has had no room for a notice of this user's."""
        return self._folder / f".dropped.{int(uid)}"

    def _read(self, name: str) -> Notice | None:
        path, notice = self._folder / name, None
        with contextlib.suppress(OSError), open(path, "rb", opener=_open_plainly) as file:
            notice = parse(name, os.fstat(file.fileno()).st_mtime, file.read(2**16))
        if notice and notice.uid.isdecimal():
            return notice
        with contextlib.suppress(OSError):
            if abs(time.time() - path.lstat().st_mtime) > WRITING_SECONDS:
                path.unlink()
                print(f"{name!r} in {self._folder} was no notice, and is deleted")
        return None
