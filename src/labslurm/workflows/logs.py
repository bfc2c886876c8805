"""`labslurm logs`: the cluster's logs from many hosts, merged by time."""

import re
import time
from collections.abc import Collection
from dataclasses import asdict, dataclass
from datetime import datetime

from labslurm.catalog import logs
from labslurm.engine.contact import Contact
from labslurm.engine.context import Context
from labslurm.errors import InputError, LabslurmError
from labslurm.facts.text import printable
from labslurm.hostlist import fold
from labslurm.transport.pool import in_parallel
from labslurm.transport.scripts import run_script

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
READ_SECONDS = 180


@dataclass(frozen=True)
class Selection:
    lines: int
    since: float = 0
    job: str | None = None


@dataclass(frozen=True)
class LogLine:
    time: float
    host: str
    source: str
    text: str

    @property
    def stamp(self) -> str:
        return datetime.fromtimestamp(self.time).astimezone().isoformat(timespec="milliseconds")


def parse_since(text: str) -> float:
    if found := re.fullmatch(r"([0-9]{1,6}) ?(s|sec|m|min|h|hours?|d|days?|w|weeks?)", text.strip()):
        return max(1, time.time() - int(found[1]) * _UNIT_SECONDS[found[2][0]])
    try:
        return max(1, datetime.fromisoformat(text.strip()).timestamp())
    except (ValueError, OverflowError):
        raise InputError(
            f"--since {text!r} is not a time",
            "Write an age such as 30m, 2h or 7d, or a time such as '2025-01-31 14:00'.",
        ) from None


def parse_job(text: str) -> str:
    if not re.fullmatch(r"[0-9]{1,10}(_[0-9]{1,10})?", text):
        raise InputError(f"--job {text!r} is not a job id", "Write it as squeue does, such as 1234 or 1234_5.")
    return text


def read_logs(ctx: Context, contact: Contact, hosts: Collection[str], selection: Selection) -> dict[str, list[LogLine]]:
    """Each host's lines. Those of a host that is out of reach come from the controller's copy."""
    sessions = ctx.pool.sessions
    if not {*hosts, contact.controller} & sessions.keys():
        raise LabslurmError(
            f"{fold({*hosts, contact.controller})}: out of reach, so no log can be read", "Run `labslurm doctor`."
        )
    files = logs.log_files(contact.record.layout.log_dir)
    request = {**asdict(selection), "units": logs.UNITS, "tags": logs.TAGS, "files": files}
    if selection.job and (controller := sessions.get(contact.controller)):
        asking = {"job": selection.job, "tasks_in": files["slurmctld"]}
        request["raw_ids"] = run_script(controller, "read_logs", asking, READ_SECONDS)
    unread: dict[str, str] = {}

    def read(name: str) -> list[LogLine]:
        reader = sessions.get(name) or sessions.get(contact.controller)
        forwarded = None if name in sessions else f"{logs.STORE}/{name}"
        try:
            rows = run_script(reader, "read_logs", {**request, "forwarded": forwarded}, READ_SECONDS) if reader else []
        except LabslurmError as error:
            unread[name], rows = error.cause, []
        return [LogLine(when, name, printable(source), printable(text)) for when, source, text in rows]

    found = dict(zip(hosts, in_parallel(read, hosts, ctx.pool.forks), strict=True))
    if away := set(hosts) - sessions.keys():
        has_copy = contact.controller in sessions
        what = f"its lines are the copy on {contact.controller}" if has_copy else "its lines are missing"
        ctx.report.warn(f"{fold(away)}: out of reach, so {what}")
    for name, cause in unread.items():
        ctx.report.warn(f"the lines of {name} are missing ({cause})")
    return found
