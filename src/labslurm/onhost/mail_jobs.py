"""Looking up what a notice does not say: the job's limit, its figures and the advice. Written by labslurm."""

from __future__ import annotations

import os
import re
import secrets
import subprocess
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from . import job_summary
from .mail_queue import Notice

COMPLETING_SECONDS = 25
_LAG_SECONDS = 3  # from an event to its notice
MOST_CARDS = 16
_UNFINISHED = ("PENDING", "CONFIGURING", "RUNNING", "SUSPENDED", "COMPLETING", "REQUEUE", "STOPPED", "RESIZING")


@dataclass(frozen=True)
class Job:
    state: str
    limit: str = ""
    comment: str = ""
    name: str = ""
    output: str = ""  # as a pattern

    @property
    def limit_seconds(self) -> int | None:
        """Backfill gives a year to a job that has no limit."""
        return None if self.limit == "365-00:00:00" else seconds(self.limit)

    @property
    def is_left(self) -> bool:
        return self.state.startswith(_UNFINISHED)


def seconds(duration: str) -> int | None:
    """Of [[DAYS-]HOURS:]MINUTES:SECONDS."""
    found = re.fullmatch(r"(?:(?:(\d+)-)?(\d+):)?(\d+):(\d+)", duration, re.ASCII)
    return sum(int(part or 0) * unit for part, unit in zip(found.groups(), (86400, 3600, 60, 1))) if found else None


def _output(*argv: str) -> str | None:
    try:
        done = subprocess.run(argv, capture_output=True, timeout=30, env={"PATH": os.environ["PATH"]}, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace")


def _rows(text: str, mark: str, width: int) -> list[list[str]]:
    """Each field ends in the mark, which no job's name can have guessed."""
    fields = [field.strip() for field in text.split(mark)]
    return [fields[start : start + width] for start in range(0, len(fields) - width, width)]


def in_queue(uid: str) -> dict[str, Job] | None:
    """This user's jobs, and those that have just ended. None while slurmctld does not answer."""
    columns = ("JobID", "ArrayJobID", "ArrayTaskID", "State", "TimeLimit", "admin_comment", "Name", "STDOUT")
    mark = f"@{secrets.token_hex(8)}"
    layout = ",".join(f"{column}:0{mark}" for column in columns)
    text = _output("squeue", "--noheader", "--all", "--array", "--states=all", f"--user={uid}", f"--Format={layout}")
    if text is None:
        return None
    rows = _rows(text, mark, len(columns))
    return {f"{array}_{task}" if task.isdecimal() else own: Job(*rest) for own, array, task, *rest in rows}


def in_accounting(notices: Collection[Notice]) -> dict[str, Job]:
    """Empty without accounting."""
    columns, mark = ("JobID", "State", "Timelimit", "AdminComment"), f"@{secrets.token_hex(8)}"
    ids = ",".join(sorted({notice.job.partition("_")[0] for notice in notices}))
    options = ("--noheader", "--allocations", "--parsable", f"--delimiter={mark}", f"--format={','.join(columns)}")
    rows = _rows((ids and _output("sacct", *options, f"--jobs={ids}")) or "", mark, len(columns))
    return {job: Job(state.partition(" ")[0], *rest) for job, state, *rest in rows if "[" not in job}


def _tasks(notice: Notice, jobs: Mapping[str, Job]) -> list[Job]:
    return [job for label, job in jobs.items() if label.startswith(notice.job[:-1])]


def _summary(notice: Notice, job: Job) -> job_summary.Summary | None:
    return job_summary.parse(job.comment, notice.time - (seconds(notice.run_time) or 0) - _LAG_SECONDS)


def is_completing(notice: Notice, jobs: Mapping[str, Job], now: float) -> bool:
    """That state hides whether the job has been requeued."""
    job = jobs.get(notice.job)
    return job is not None and job.state == "COMPLETING" and abs(now - notice.time) < COMPLETING_SECONDS


def look_up(notice: Notice, jobs: Mapping[str, Job]) -> Notice:
    notice = replace(notice, looked_up=True)
    if notice.is_array:
        return _with_tasks(notice, _tasks(notice, jobs)) if notice.is_end else notice
    job = jobs.get(notice.job, Job(notice.state))
    notice = replace(notice, limit_seconds=job.limit_seconds, output=job.output.replace("(null)", "")[:300])
    if notice.event == "Began":
        return notice
    summary, elapsed = _summary(notice, job), seconds(notice.run_time) or 0
    return replace(
        notice,
        requeued=notice.event == "Requeued" or (notice.is_end and job.state in ("PENDING", "RUNNING")),
        gpu_percent=summary.utilization_percent if summary else None,
        figures=_figures(summary) if summary else [],
        advice=job_summary.advice(summary, notice.state, elapsed, notice.limit_seconds),
    )


def _with_tasks(notice: Notice, tasks: Sequence[Job]) -> Notice:
    summaries = [job_summary.parse(task.comment) for task in tasks]
    advice = Counter(
        note
        for task, summary in zip(tasks, summaries)
        for note in job_summary.advice(summary, task.state, 0, task.limit_seconds)
    )
    cards = [card for summary in summaries if summary for card in summary.cards]
    busy = [card.utilization_percent for card in cards]
    figures = []
    if cards:
        figures.append(f"GPUs: {sum(busy) / len(busy):.0f}% busy on average, from {min(busy):.0f}% to {max(busy):.0f}%")
        figures.append(f"GPU memory: at most {_size(max(card.memory_peak_mib for card in cards))}")
    return replace(
        notice,
        task_states=dict(Counter(task.state for task in tasks)),
        figures=figures,
        advice=[f"{count} of its tasks: {note}" for note, count in advice.most_common(3)],
    )


def _figures(summary: job_summary.Summary) -> list[str]:
    lines = [
        f"GPU {number} ({card.model} on {card.node}): {card.utilization_percent:.0f}% busy, "
        f"at most {_share(card.memory_peak_mib, card.memory_total_mib)} of memory"
        for number, card in enumerate(summary.cards[:MOST_CARDS], 1)
    ]
    if len(summary.cards) > MOST_CARDS:
        lines.append(f"All {len(summary.cards)} GPUs: {summary.utilization_percent:.0f}% busy on average")
    if summary.nodes:
        fullest = max(summary.nodes, key=lambda node: node.ram_peak_mib)
        lines.append(f"CPUs: {summary.cpus}, {summary.cpu_percent:.0f}% busy")
        lines.append(f"Memory: at most {_share(fullest.ram_peak_mib, fullest.ram_held_mib)}")
    return lines


def _share(peak_mib: int, total_mib: int) -> str:
    return f"{_size(peak_mib)} of {_size(total_mib)}" if total_mib else _size(peak_mib)


def _size(mib: int) -> str:
    return f"{mib} MiB" if mib < 1024 else f"{mib / 1024:.1f} GiB"
