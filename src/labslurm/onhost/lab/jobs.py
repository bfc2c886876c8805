"""The queue, from squeue."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from . import values

# Each of Job's fields, in its order.
FIELDS = (
    *("JobArrayID", "JobID", "UserName", "State", "PriorityLong", "SubmitTime", "StartTime", "EndTime", "Name"),
    *("TimeLimit", "Reason", "Partition", "Account", "QOS", "NodeList", "ReqNodes", "SchedNodes", "NumNodes"),
    *("NumTasks", "tres-alloc", "tres-per-node", "tres-per-job", "tres-per-task", "cpus-per-tres", "mem-per-tres"),
    *("OverSubscribe", "Feature", "Dependency", "Reservation", "ExcNodes"),
)
# The fields from here on are alike in many jobs of a long queue.
_ALIKE = FIELDS.index("Reason")
HOLDING_STATES = ("RUNNING", "CONFIGURING", "COMPLETING", "SUSPENDED", "STOPPED")
# Where Slurm prints a sentence in place of the code.
_CODES = (
    ("Nodes required for job", "Resources"),
    ("ReqNodeNotAvail", "ReqNodeNotAvail"),
    ("Reservation ", "Reservation"),
    ("Job's QOS not permitted", "QOSNotAllowed"),
    ("Job's account not permitted", "AccountNotAllowed"),
)


class Job(NamedTuple):
    """The fields are squeue's text, and a property parses one when asked: most of a long queue is never looked at."""

    id: str  # 12, or of an array 12_3 or 12_[4-9]
    number: str  # which every task of an array has for itself once it starts
    user: str
    state: str
    priority_text: str = "0"
    submit_time: str = ""
    start_time: str = ""
    end_time: str = ""
    name: str = ""  # the user's own text, which may hold anything
    time_limit: str = ""
    reason_text: str = "None"
    partition_list: str = ""
    account: str = ""
    qos: str = ""
    node_list: str = ""
    required_node_list: str = ""
    planned_node_list: str = ""
    node_count: str = "1"
    task_count: str = "1"
    tres: str = ""  # what it holds, or else what it asks for
    tres_per_node: str = ""
    tres_per_job: str = ""
    tres_per_task: str = ""
    cpus_per_tres: str = ""
    memory_per_tres: str = ""
    oversubscribe: str = "OK"
    features: str = ""
    dependency: str = ""
    reservation: str = ""
    excluded_node_list: str = ""  # empty where squeue does not know the field, as in 22.05

    @property
    def is_waiting(self) -> bool:
        return self.state == "PENDING"

    @property
    def is_holding(self) -> bool:
        return self.state in HOLDING_STATES

    @property
    def handle(self) -> str:
        """Its id as scontrol and scancel take it, and as a shell leaves it."""
        return self.id.partition("_[")[0]

    @property
    def reason(self) -> str:
        """Slurm's code."""
        return next((code for start, code in _CODES if self.reason_text.startswith(start)), self.reason_text)

    @property
    def partitions(self) -> list[str]:
        return self.partition_list.split(",")

    @property
    def rank(self) -> tuple[int, int]:
        """Lower goes first."""
        return -int(self.priority_text), int(self.number)

    @property
    def request(self) -> tuple[str, ...]:
        """Equal for jobs that want the same room and wait for the same reason."""
        return self[_ALIKE:]

    @property
    def submitted(self) -> float | None:
        return values.moment(self.submit_time)

    @property
    def starts(self) -> float | None:
        """When it started, or when Slurm expects it to."""
        return values.moment(self.start_time)

    @property
    def ends(self) -> float | None:
        """At the latest. None without a time limit."""
        return None if self.limit_seconds is None else values.moment(self.end_time)

    @property
    def limit_seconds(self) -> int | None:
        """Slurm gives a year to a job that has no limit."""
        limit = values.seconds(self.time_limit)
        return None if limit == 365 * 86400 else limit

    @property
    def nodes(self) -> tuple[str, ...]:
        return values.hosts(self.node_list)

    @property
    def is_exclusive(self) -> bool:
        return self.oversubscribe == "NO"

    @property
    def cpus(self) -> int:
        return values.number(values.pairs(self.tres, ",").get("cpu", "1"))

    @property
    def memory_mb(self) -> int:
        return values.megabytes(values.pairs(self.tres, ",").get("mem", ""))

    @property
    def gpus(self) -> dict[str, int]:
        """On all its nodes together, by type. Only with accounting does Slurm count them in `tres`."""
        return self._counts("gpu")

    @property
    def shards(self) -> dict[str, int]:
        return self._counts("shard")

    def _counts(self, kind: str) -> dict[str, int]:
        if self.is_holding and (held := values.gpu_counts(self.tres, kind)):
            return {name: count for name, count in held.items() if name} or held
        requests = (
            (self.tres_per_job, "1"),
            (self.tres_per_node, self.node_count),
            (self.tres_per_task, self.task_count),
        )
        for request, times in requests:
            if counts := values.gpu_counts(request, kind):
                return {name: count * max(1, values.number(times)) for name, count in counts.items() if count}
        return values.gpu_counts(self.tres, kind)

    @property
    def gpu_count(self) -> int:
        return sum(self.gpus.values())

    def is_called(self, wanted: str) -> bool:
        """By its id, its array's id, or the id of a task that still waits inside its array."""
        array, _, task = wanted.partition("_")
        if wanted in (self.id, self.number) or (not task and self.id.startswith(f"{array}_")):
            return True
        if not (task.isdecimal() and self.id.startswith(f"{array}_[")):
            return False
        for item in self.id[len(array) + 2 : -1].partition("%")[0].split(","):
            bounds, _, step = item.partition(":")
            first, _, last = bounds.partition("-")
            if int(task) in range(values.number(first), values.number(last or first) + 1, values.number(step) or 1):
                return True
        return False


class Listing:
    """One call of squeue. A job's name may hold any character, so fields end with a mark that nobody can guess."""

    def __init__(self, *options: str, fields: Sequence[str] = FIELDS) -> None:
        secret = os.urandom(5).hex()
        self.mark, self._row_end = f"|{secret}|", f"|{secret}/"
        shape = f":0{self.mark},".join(fields) + f":0{self._row_end}"
        self.command = ["squeue", "--all", "--noheader", "--noconvert", *options, f"--Format={shape}"]

    def rows(self, text: str) -> list[list[str]]:
        return [line.split(self.mark) for line in self._lines(text)]

    def jobs(self, text: str) -> tuple[Job, ...]:
        """Jobs that ask for the same share their cells, which is what makes a long queue quick to read."""
        jobs = []
        requests: dict[str, list[str]] = {}
        for line in self._lines(text):
            cells = line.split(self.mark, _ALIKE)
            if (request := cells.pop()) not in requests:
                requests[request] = request.split(self.mark)
            jobs.append(Job._make(cells + requests[request]))
        return tuple(jobs)

    def _lines(self, text: str) -> Iterator[str]:
        start = 0
        while (end := text.find(self._row_end, start)) >= 0:
            yield text[start:end]
            start = end + len(self._row_end) + len("\n")


def split_rows(text: str, mark: str, width: int) -> list[list[str]]:
    """From sacct. Each field ends with the mark, and each row then with a line break."""
    cells = f"\n{text}".split(mark)
    cells[::width] = [first[1:] for first in cells[::width]]
    return [cells[start : start + width] for start in range(0, len(cells) - width, width)]
