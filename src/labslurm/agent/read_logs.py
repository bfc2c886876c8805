"""Reads the cluster's logs on a host, where the files are and the time zone is known. It runs as a process of its own.

It takes a request as JSON, and prints a JSON list of [seconds since 1970, source, text], oldest first. A request
with `tasks_in`, which is slurmctld's log, gets the raw ids of an array's tasks instead.
"""

from __future__ import annotations

import contextlib
import glob
import gzip
import json
import os
import re
import subprocess
import sys
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime, tzinfo
from typing import Any

Line = tuple[float, str, str]
LONGEST_TEXT = 2000
MOST_TASKS = 10000
# JobId=7, StepId=7.0, [7.batch], job 7, job_7, and an array's task with its raw id, JobId=5_1(7).
_JOB = re.compile(
    r"(?:\b(?:job|step)[ _]?(?:id)?[ =:_]+|\[(?=\d+\.))(\d{1,10})(?:_(\d+)(?:\((\d+)\))?)?", re.IGNORECASE
)
_FIELDS = "MESSAGE,UNIT,_SYSTEMD_UNIT,SYSLOG_IDENTIFIER"
# Slurm: [2025-01-31T09:05:00.123]   munge: 2025-01-31 09:05:00 +0100   sssd: (2025-01-31  9:05:00:123456):
_STAMP = re.compile(r"[\[(]?(\d{4})-(\d\d)-(\d\d)[T ] ?(\d\d?):(\d\d):(\d\d)(?:[.:](\d+))?(?: [+-]\d{4})?[\])]?:? *")


def split_stamp(text: str, zone: tzinfo | None = None) -> tuple[float | None, str]:
    found = _STAMP.match(text)
    if found:
        year, month, day, hour, minute, second = map(int, found.groups()[:6])
        with contextlib.suppress(ValueError, OverflowError):
            whole = datetime(year, month, day, hour, minute, second, tzinfo=zone).timestamp()
            return whole + float(f"0.{found[7] or 0}"), text[found.end() :]
    return None, text


def names_job(text: str, job: str, raw_ids: Collection[int]) -> bool:
    """`job` is as squeue shows it: 7, an array, or its task 5_1. A node knows a task only by its raw id."""
    for number, task, raw in _JOB.findall(text):
        if job in (number, f"{number}_{task}", raw) or (not task and int(number) in raw_ids):
            return True
    return False


def raw_ids_of(job: str, texts: Iterable[str]) -> list[int]:
    """Of an array's latest tasks, or of one, from slurmctld's lines."""
    mentions = (found for text in texts if f"={job}" in text for found in _JOB.findall(text))
    raw_ids = {int(raw) for number, task, raw in mentions if raw and job in (number, f"{number}_{task}")}
    return sorted(raw_ids)[-MOST_TASKS:]


def texts_of(pattern: str, since: float) -> Iterator[str]:
    """The lines of these files and of their rotated copies, oldest file first."""
    changed = {}
    for path in glob.glob(pattern) + glob.glob(pattern + "[.-][0-9]*"):
        with contextlib.suppress(OSError):
            changed[path] = os.stat(path).st_mtime
    for path in sorted((path for path in changed if changed[path] >= since), key=changed.__getitem__):
        opener: Any = gzip.open if path.endswith(".gz") else open
        with contextlib.suppress(OSError, EOFError), opener(path, "rt", encoding="utf-8", errors="replace") as file:
            yield from (text.rstrip() for text in file if text.strip())


def parse_file(source: str, texts: Iterable[str]) -> Iterator[Line]:
    last = 0.0
    for text in texts:
        time, rest = split_stamp(text)
        last = time or last
        yield last, source, rest


def parse_forwarded(texts: Iterable[str]) -> Iterator[Line]:
    """A line's own time counts, as it may have been sent much later. The sender's time tells its zone."""
    for text in texts:
        with contextlib.suppress(ValueError):
            stamp, source, rest = text.split(" ", 2)
            sent = datetime.fromisoformat(stamp)
            time, rest = split_stamp(rest, sent.tzinfo)
            yield time or sent.timestamp(), source.rstrip(":"), rest


def source_of(row: dict[str, Any], units: list[str], tags: list[str]) -> str | None:
    """None for what a job logs, which the journal also counts as slurmd.service."""
    tag = str(row.get("SYSLOG_IDENTIFIER"))
    for unit in units:
        service = f"{unit}.service"
        if row.get("UNIT") == service or (row.get("_SYSTEMD_UNIT") == service and tag.startswith(unit)):
            return unit
    return tag if tag in tags else None


def journal(request: dict[str, Any]) -> Iterator[Line]:
    units = [f"{unit}.service" for unit in request["units"]]
    matches = [*(f"_SYSTEMD_UNIT={unit}" for unit in units), "+", *(f"UNIT={unit}" for unit in units), "+"]
    matches += [f"SYSLOG_IDENTIFIER={tag}" for tag in request["tags"]]
    argv = ["journalctl", "--quiet", "--all", "--output=json", f"--output-fields={_FIELDS}"]
    # With --since, --lines would give the first lines and not the last.
    argv += [f"--since=@{int(request['since'])}"] if request["since"] else []
    argv += [] if request["job"] or request["since"] else [f"--lines={request['lines']}"]
    with subprocess.Popen([*argv, *matches], stdout=subprocess.PIPE) as process:
        for row in map(json.loads, process.stdout or ()):
            message = row.get("MESSAGE") or ""
            with contextlib.suppress(TypeError):  # A field that was given twice is a list of texts.
                text = message if isinstance(message, str) else bytes(message).decode(errors="replace")
                if source := source_of(row, request["units"], request["tags"]):
                    yield int(row["__REALTIME_TIMESTAMP"]) / 1e6, source, as_named(source, text)


def as_named(source: str, text: str) -> str:
    """From 26.05, Slurm's lines in the journal begin with the time in place of the daemon's name."""
    time, rest = split_stamp(text)
    return f"{source}: {rest}" if time and source.startswith("slurm") else text


def without_repeats(lines: Iterable[Line]) -> list[Line]:
    """Slurm's daemons write a line to their file and, with their name before it, to the journal."""
    lines = sorted(lines, key=lambda line: line[0])
    filed = {(int(time), source, text) for time, source, text in lines}
    named = {(source, text) for _, source, text in lines if text.startswith(f"{source}: ")}
    unpaired: dict[tuple[str, str], float] = {}
    kept = []
    for time, source, text in lines:
        bare = text.removeprefix(f"{source}: ")
        # Once forwarded, the two copies of a line of 26.05 look alike.
        if source in ("slurmctld", "slurmd") and (source, f"{source}: {bare}") not in named:
            if time - unpaired.pop((source, text), 0) < 0.5:
                continue
            unpaired[source, text] = time
        if bare == text or not any((int(time) - late, source, bare) in filed for late in range(3)):
            kept.append((time, source, bare))
    return kept


def read(request: dict[str, Any]) -> list[Line]:
    since, most = request["since"], request["lines"]
    job, raw_ids = request["job"], set(request.get("raw_ids", ()))
    if request["forwarded"]:
        # Each source has files of its own, whose times overlap.
        paths = glob.glob(f"{glob.escape(request['forwarded'])}/*.log")
        streams = [parse_forwarded(texts_of(glob.escape(path), since)) for path in paths]
    else:
        streams = [parse_file(source, texts_of(pattern, since)) for source, pattern in request["files"].items()]
        streams.append(journal(request))
    found: list[Line] = []
    for stream in streams:
        wanted = (line for line in stream if line[0] >= since and (job is None or names_job(line[2], job, raw_ids)))
        found += deque(((time, source, text[:LONGEST_TEXT].rstrip()) for time, source, text in wanted), 2 * most)
    return without_repeats(found)[-most:]


if __name__ == "__main__":
    asked = json.loads(sys.argv[1])
    json.dump(
        raw_ids_of(asked["job"], texts_of(asked["tasks_in"], 0)) if "tasks_in" in asked else read(asked), sys.stdout
    )
