"""Reading Slurm's records, as root on the controller."""

from __future__ import annotations

import re
import secrets
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple, cast

from .model import ReportError
from .month import Month

SECONDS = 900
_ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/bin:/bin", "TZ": "UTC", "SLURM_TIME_FORMAT": "%s"}
JOB_FIELDS = (
    *("JobIDRaw", "User", "Account", "Partition", "State", "Eligible", "Start", "End", "ElapsedRaw", "NodeList"),
    *("AllocTRES", "ReqTRES", "AdminComment"),
)
_EVENT_FIELDS = "NodeName,StateRaw,Start,End,TRES,ClusterNodes,Reason"
# A person writes the reason, which may have bars and several lines.
_EVENT = re.compile(r"^([^|\n]*)\|(\d*)\|(\d+)\|(\d+|Unknown)\|([^|\n]*)\|([^|\n]*)\|(.*)", re.MULTILINE)

Row = Sequence[str]


class Event(NamedTuple):
    """A time in which a node was out of use, or with no node, one in which the cluster had these nodes and TRES."""

    node: str
    state: int
    start: int
    end: int
    tres: str
    nodes: str
    reason: str


def sacct_command(month: Month, mark: str) -> list[str]:
    """Without --duplicates, a requeued job would have only its last run."""
    return [
        *("sacct", "--allusers", "--allocations", "--duplicates", "--noheader", "--noconvert", "--parsable"),
        *(f"--delimiter={mark}", f"--starttime={_utc(month.start)}", f"--endtime={_utc(month.until)}"),
        f"--format={','.join(JOB_FIELDS)}",
    ]


def read_jobs(month: Month) -> Iterator[Row]:
    """A row of JOB_FIELDS for each run, and for each job that has not run."""
    mark = _new_mark()
    return split_rows(_output(sacct_command(month, mark)), mark, len(JOB_FIELDS))


def read_queue() -> dict[str, str] | None:
    """The AdminComment of each job that slurmctld knows, by raw id. None if it does not answer."""
    mark = _new_mark()
    command = ["squeue", "--all", "--noheader", "--states=all", f"--Format=JobID:{mark},admin_comment:{mark}"]
    try:
        return {job.strip(): comment for job, comment in split_rows(_output(command), mark, 2)}
    except ReportError:
        return None


def read_events(month: Month) -> list[Event]:
    period = (f"Start={_utc(month.start)}", f"End={_utc(month.until)}", f"Format={_EVENT_FIELDS}")
    return parse_events("".join(_output(["sacctmgr", "--noheader", "--parsable2", "list", "events", *period])), month)


def parse_events(text: str, month: Month) -> list[Event]:
    return [
        Event(node, int(state or 0), *month.clip(int(start), month.until if end == "Unknown" else int(end)), *rest)
        for node, state, start, end, *rest in _EVENT.findall(text)
    ]


def is_private() -> bool:
    """slurmctld and slurmdbd each have a PrivateData. One that cannot be read counts as set."""
    try:
        text = "".join(part for program in ("scontrol", "sacctmgr") for part in _output([program, "show", "config"]))
    except ReportError:
        return True
    return bool(re.search(r"(?m)^PrivateData *=.*\b(jobs|usage|users|accounts)\b", text))


def split_rows(blocks: Iterator[str], mark: str, width: int) -> Iterator[Row]:
    """Each cell ends in the mark. A row's first cell starts with the line break of the row before."""
    cells, rest = [], ""
    for block in blocks:
        *whole, rest = (rest + block).split(mark)
        cells += whole
        yield from zip(*[iter(cells)] * width)
        del cells[: len(cells) - len(cells) % width]


def _new_mark() -> str:
    """Where Slurm enforces no accounts, a user can put any text in a job's. Nobody can guess this one."""
    return f"|{secrets.token_hex(4)}"


def _utc(moment: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(moment))


def _output(command: Sequence[str]) -> Iterator[str]:
    """In blocks, so that a month's jobs are never all in memory."""
    argv = ["timeout", "--foreground", str(SECONDS), *command]
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        with subprocess.Popen(
            argv, env=_ENVIRONMENT, stdout=subprocess.PIPE, stderr=errors, encoding="utf-8", errors="replace"
        ) as process:
            yield from iter(lambda: cast(IO[str], process.stdout).read(2**18), "")
        errors.seek(0)
        if process.returncode:
            said = errors.read().strip().rpartition("\n")[2] or f"{command[0]} ended with {process.returncode}"
            raise ReportError(f"the accounting database does not answer ({said})", "Run `labslurm doctor`.")
