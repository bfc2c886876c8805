"""One job, running or ended: from slurmctld while it remembers the job, and from the database if there is one."""

from __future__ import annotations

import re
import signal
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .. import job_summary
from . import values
from .errors import LabError, SlurmError
from .jobs import FIELDS, HOLDING_STATES, Job, Listing, split_rows
from .slurm import Run, run_together

_MORE_FIELDS = ("admin_comment", "StdOut", "WorkDir", "exit_code", "BatchFlag", "ArrayJobID", "ArrayTaskID")
_STORED_FIELDS = (
    *("JobID", "JobIDRaw", "User", "State", "Start", "End", "Timelimit", "NodeList", "AllocTRES", "JobName"),
    *("AdminComment", "WorkDir", "ExitCode", "TotalCPU", "MaxRSS", "SubmitLine"),
)
_NO_ARRAY_TASK = "4294967294"
_ENDINGS = {
    "COMPLETED": "It ended well.",
    "OUT_OF_MEMORY": "It was killed for using more memory (RAM, not the GPU's) than it had asked for.",
    "TIMEOUT": "It was stopped at its time limit.",
    "NODE_FAIL": "Its node failed. That was not the job's fault.",
    "BOOT_FAIL": "Its node did not wake up. That was not the job's fault.",
    "PREEMPTED": "It had to give way to a job with a better claim on its node.",
    "DEADLINE": "It could not end before its --deadline.",
    "CANCELLED": "It was cancelled.",
}


class Report(NamedTuple):
    job: Job
    summary: job_summary.Summary | None = None
    output: str = ""  # the file, where it has one and that is known
    folder: str = ""
    exit_code: int = 0
    signal: int = 0
    cancelled_by: int | None = None  # a uid
    cpu_seconds: int | None = None  # this and the next are from the database
    memory_peak_mb: int | None = None

    @property
    def has_ended(self) -> bool:
        return not self.job.is_waiting and self.job.state not in HOLDING_STATES

    def elapsed(self, now: float) -> int:
        if not self.job.nodes or not self.job.starts:
            return 0
        end = values.moment(self.job.end_time) if self.has_ended else now
        return max(0, int((end or now) - self.job.starts))

    def advice(self, now: float) -> list[str]:
        return job_summary.advice(self.summary, self.job.state, self.elapsed(now), self.job.limit_seconds)

    @property
    def ending(self) -> str:
        """Why it ended, or nothing."""
        if self.summary and self.summary.cancelled_as_idle and self.job.state == "CANCELLED":
            return "It was cancelled because its GPUs were idle."
        if self.job.state != "FAILED":
            return _ENDINGS.get(self.job.state, "")
        if self.signal == 53 or self.job.reason == "JobLaunchFailure":
            return "It could not start. Most often its folder is missing on the node, or cannot be written to."
        if self.signal:
            name = next((it.name for it in signal.Signals if it == self.signal), str(self.signal))
            return f"Its program was killed by the signal {name}."
        if self.exit_code in (126, 127):
            return f"Its program was not found on the node, or could not be run (exit code {self.exit_code})."
        return f"Its program failed with the exit code {self.exit_code}. The end of its output may say why."


def read(run: Run, wanted: str) -> Report:
    """Of an array's id, its latest task that has started."""
    queue = Listing("--states=all", f"--jobs={wanted}", fields=(*FIELDS, *_MORE_FIELDS))
    # The second sacct fails before 24.05, whose database has no output file.
    asked = (_sacct(queue.mark, wanted, fields) for fields in (_STORED_FIELDS, ("JobIDRaw", "StdOut")))
    live_text, stored_text, outputs = run_together(lambda it: _unless_unknown(run, it), (queue.command, *asked))
    live = _choose([_from_queue(row) for row in queue.rows(live_text)], wanted)
    stored = _from_database(stored_text, outputs, queue.mark)
    if live:
        same = next((it for it in stored if it.job.number == live.job.number and live.has_ended), live)
        ending = {name: getattr(same, name) for name in ("cancelled_by", "cpu_seconds", "memory_peak_mb")}
        return live._replace(summary=live.summary or same.summary, **ending)
    if report := _choose(stored, wanted):
        return report
    raise LabError(
        f"Slurm knows no job {wanted} that you may see",
        "`squeue --me` lists yours. Without accounting, a job is forgotten five minutes after its end.",
    )


def latest(run: Run, user: str) -> str:
    """The id of the user's last job, within a month."""
    queue = Listing("--states=all", f"--user={user}", fields=("JobID",))
    numbers = [row[0] for row in queue.rows(run(queue.command))]
    if not numbers:
        command = ("sacct", "--noheader", "--parsable2", "--allocations", f"--user={user}", "--starttime=now-30days")
        numbers = _unless_unknown(run, (*command, "--format=JobIDRaw")).split()
    if not numbers:
        raise LabError("you have no job that Slurm remembers", "Start one with `lab run -- python train.py`.")
    return max(numbers, key=values.number)


def _unless_unknown(run: Run, command: Sequence[str]) -> str:
    try:
        return run(command)
    except SlurmError as error:
        if command[0] == "sacct" or "Invalid job id" in error.cause:
            return ""
        raise


def _choose(reports: Sequence[Report], wanted: str) -> Report | None:
    called = [it for it in reports if it.job.is_called(wanted)]
    return max(called, key=lambda it: (not it.job.is_waiting, values.number(it.job.number)), default=None)


def _from_queue(row: Sequence[str]) -> Report:
    job = Job._make(row[: len(FIELDS)])
    comment, output, folder, status, is_batch, array, task = row[len(FIELDS) :]
    # 22.05 prints the status of wait() where later series print CODE:SIGNAL.
    code, by_signal = map(values.number, status.split(":")) if ":" in status else divmod(values.number(status), 256)
    path = output_path(values.given(output), job, folder, array, task) if is_batch != "0" else ""
    return Report(job, _summary(comment, job), path, folder, code, by_signal % 128)


def _summary(comment: str, job: Job) -> job_summary.Summary | None:
    return None if job.is_waiting else job_summary.parse(comment, job.starts)


def _sacct(mark: str, job: str, fields: Sequence[str]) -> list[str]:
    shape = ("--noheader", "--parsable", "--noconvert", f"--delimiter={mark}", f"--format={','.join(fields)}")
    return ["sacct", *shape, f"--jobs={job}"]


def _from_database(text: str, outputs_text: str, mark: str) -> list[Report]:
    rows = [dict(zip(_STORED_FIELDS, row)) for row in split_rows(text, mark, len(_STORED_FIELDS))]
    outputs = {row[0]: row[1] for row in split_rows(outputs_text, mark, 2)}
    steps: dict[str, list[dict[str, str]]] = {}
    for row in rows:
        row["StdOut"] = _output_pattern(row, outputs)
        if "." in row["JobIDRaw"]:
            steps.setdefault(row["JobIDRaw"].partition(".")[0], []).append(row)
    return [_stored(row, steps.get(row["JobIDRaw"], ())) for row in rows if "." not in row["JobIDRaw"]]


def _output_pattern(row: Mapping[str, str], outputs: Mapping[str, str]) -> str:
    """Where the database has none, only one that the command line names is known."""
    if not outputs:
        named = re.match(r"\S*sbatch (?:(?!--wrap)\S+ )*?(?:--output[= ]|-o ?)(\S+)", row["SubmitLine"])
        return named[1] if named else ""
    default = "slurm-%A_%a.out" if "_" in row["JobID"] else "slurm-%j.out"
    return outputs.get(row["JobIDRaw"]) or (default if f"{row['JobIDRaw']}.batch" in outputs else "")


def _stored(row: dict[str, str], steps: Sequence[dict[str, str]]) -> Report:
    state, _, by = row["State"].partition(" by ")
    job = Job(
        id=row["JobID"],
        number=row["JobIDRaw"],
        user=row["User"],
        state=state,
        start_time=row["Start"],
        end_time=row["End"],
        time_limit=row["Timelimit"],
        node_list=values.given(row["NodeList"]),
        tres=row["AllocTRES"],
        name=row["JobName"],
    )
    # With --noconvert a bare number is in bytes.
    peaks = [
        values.megabytes(f"{it}K") // 1024 if it.isdecimal() else values.megabytes(it)
        for it in (step["MaxRSS"] for step in steps)
        if it
    ]
    code, _, by_signal = row["ExitCode"].partition(":")
    array, _, task = job.id.partition("_")
    return Report(
        job,
        _summary(row["AdminComment"], job),
        output_path(row["StdOut"], job, row["WorkDir"], array, task),
        row["WorkDir"],
        values.number(code),
        values.number(by_signal),
        int(by) if by.isdecimal() else None,
        values.seconds(row["TotalCPU"]) if peaks else None,
        max(peaks, default=None),
    )


def output_path(pattern: str, job: Job, folder: str, array: str, task: str) -> str:
    """With sbatch's symbols filled in."""
    task = task if task.isdecimal() else _NO_ARRAY_TASK
    symbols = {"j": job.number, "J": job.number, "A": array, "a": task, "u": job.user, "x": job.name, "%": "%"}
    symbols |= {"n": "0", "t": "0", "s": "batch", **({"N": job.nodes[0]} if job.nodes else {})}

    def fill(found: re.Match[str]) -> str:
        text = symbols.get(found[2], found[0])
        return text.zfill(min(10, int(found[1] or 0))) if found[2] in "jJAant" else text

    path = pattern.replace("\\", "") if "\\" in pattern else re.sub(r"%([0-9]{0,4})(.)", fill, pattern)
    return path if not path or path.startswith("/") else f"{folder.rstrip('/')}/{path}"
