"""What becomes of jobs when slurmctld starts from a backup, which knows nothing of what has happened since."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from labslurm.cluster.backup import Manifest
from labslurm.plan.conf_changes import compare
from labslurm.plan.conf_needs import Need

# Jobs that were submitted after the backup and never started have left no trace, yet their owners know their ids.
ID_GAP = 1000
_USUAL_MAX_JOB_ID = 67043328
STARTED = ("RUNNING", "SUSPENDED")
QUEUE_FIELDS = ("JobID", "JobArrayID", "State", "NodeList")

# By node and job id, the owner of each job that still works there, and None for one that has ended.
Present = Mapping[str, Mapping[int, str | None]]


def upsets_jobs(on_node: Mapping[str, str], wanted: Mapping[str, str], node: str) -> bool:
    """Whether the jobs on a node that has these files would not survive the wanted ones."""
    change = compare(on_node, wanted)
    return change.need >= Need.IDLE or node in change.reshaped_nodes | change.removed_nodes


def survivors(manifest: Manifest, present: Present, upset: Collection[str], now: float) -> set[int]:
    """The jobs that slurmctld will take up again. It ends any that it does not know to be running just there."""
    seen: dict[int, set[str]] = {}
    for node, jobs in present.items():
        for job in jobs:
            seen.setdefault(job, set()).add(node)
    return {
        id
        for id, job in manifest.running.items()
        if id in seen and seen[id] <= set(job.nodes) and not any(node in upset for node in job.nodes)
        # One that has outlasted the time limit in the backup may have been given more since.
        if job.ends is None or job.ends > now
    }


def in_the_way(present: Present, surviving: Collection[int]) -> list[str]:
    working = {
        id: f"job {id} of {owner} on {node}"
        for node, jobs in sorted(present.items(), reverse=True)
        for id, owner in jobs.items()
        if owner and id not in surviving
    }
    return [working[id] for id in sorted(working)]


def closed_conf(text: str, highest_id: int) -> str:
    """A slurm.conf under which no job starts, and new ids begin above all that may have been given out."""
    given = {key.lower(): int(value) for key, value in re.findall(r"(?im)^(FirstJobId|MaxJobId)=(\d+)", text)}
    first = max(highest_id + ID_GAP, given.get("firstjobid", 1))
    text = re.sub(r"(?im)^(PartitionName=[^#\n]*)", lambda line: _down(line[1]), text)
    if first + ID_GAP >= given.get("maxjobid", _USUAL_MAX_JOB_ID):
        return text  # The ids are about to start from the bottom anyway.
    return re.sub(r"(?im)^FirstJobId=.*\n", "", text) + f"FirstJobId={first}\n"


def _down(line: str) -> str:
    return re.sub(r"(?i)\s+State=\S+", "", line).rstrip() + " State=DOWN "


@dataclass(frozen=True)
class Queued:
    id: int
    name: str  # as its owner knows it, such as 12_[3-9]
    state: str
    nodes: tuple[str, ...]


def overtaken(
    queue: Iterable[Queued], manifest: Manifest, ran: Collection[int], surviving: Collection[int], seen: Collection[str]
) -> list[Queued]:
    """The jobs that have run since the backup, and would run again over their own results.

    `ran` is from the logs of the nodes in `seen`. An array's task gets a new id as it starts, which hides its array.
    """
    strangers = any(id >= manifest.next_job_id for id in ran)

    def has_run(job: Queued) -> bool:
        if job.state in STARTED:
            return all(node in seen for node in job.nodes)
        return job.state == "PENDING" and (
            job.id in ran or job.id in manifest.running or (strangers and "[" in job.name)
        )

    return [job for job in queue if job.id not in surviving and has_run(job)]
