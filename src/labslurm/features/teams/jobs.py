"""What teams do to the jobs that there are."""

import re
from collections.abc import Collection, Iterator

from labslurm.checks.finding import Finding
from labslurm.cluster.model import Cluster
from labslurm.config.model import Config
from labslurm.config.teams import SPARE
from labslurm.facts.slurm import Job, SlurmState
from labslurm.onhost.teams.settings import Settings, qos_of
from labslurm.transport.session import Session

_SQUEUE = ("squeue", "--all", "--noheader")


def check_stranded(state: SlurmState, before: Cluster, after: Cluster, owners: Collection[str]) -> Iterator[Finding]:
    """The jobs of `owners` follow them to their team's nodes, and those of a partition that goes are moved."""
    live = {partition.name for partition in after.partitions if partition.nodes or partition.default}
    jobs = [job for job in state.jobs if job.state == "PENDING" and live.intersection(job.partitions)]
    if jobs := [job for job in jobs if job.user not in owners and _fits(job, before) and not _fits(job, after)]:
        ids = ",".join(dict.fromkeys(job.id.partition("_")[0] for job in jobs))
        yield Finding(
            "job-needs-owned-node",
            (),
            "waiting jobs need nodes that will leave their partition; they stay in the queue, and cannot start",
            f"If their owners agree to be preempted, run `scontrol update JobId={ids} Partition={SPARE}` afterwards.",
            tuple(map(str, jobs)),
            "warning",
        )


def _fits(job: Job, cluster: Cluster) -> bool:
    for partition in (it for it in cluster.partitions if it.name in job.partitions and it.nodes):
        types = {name for node in cluster.nodes if node.name in partition.nodes for name in node.gpu_counts}
        has_cards = set(job.gpu_types) <= types and (bool(types) or not job.wants_gpus)
        if has_cards and set(job.wanted_nodes) <= set(partition.nodes):
            return True
    return False


def moves_from_retired(listing: str, retired: Collection[str], settings: Settings) -> dict[str, list[str]]:
    """Waiting jobs whose partitions have all been left empty, by where they go instead."""
    moves: dict[str, list[str]] = {}
    for job, account, partitions in (line.split("|")[:3] for line in listing.splitlines()):
        instead = settings.teams[account].partitions if account in settings.teams else settings.partitions
        if instead and set(partitions.split(",")) <= set(retired):
            moves.setdefault(",".join(instead), []).append(job)
    return moves


def move_from_retired(controller: Session, cluster: Cluster, settings: Settings) -> None:
    if retired := [it.name for it in cluster.partitions if it.is_share and not it.nodes]:
        listing = controller.check_output(*_SQUEUE, "--states=PENDING", "--Format=JobID:|,Account:|,Partition:|")
        for partitions, jobs in moves_from_retired(listing, retired, settings).items():
            # One that does not fit there is refused, and `doctor` names it.
            for job in jobs:
                controller.run("scontrol", "update", f"JobId={job}", f"Partition={partitions}")


def read_running(controller: Session) -> str:
    return controller.run(*_SQUEUE, "--states=RUNNING", "--Format=JobID:|,UserName:|,QOS:|,tres-alloc:|").stdout


def check_types(running: str, config: Config) -> Iterator[Finding]:
    """Slurm lets a job have any card if it names no type, which only one that went round our wrappers can do."""
    allowed = {qos_of(name): set(map(str.lower, team.gpu_types)) for name, team in config.teams.items()}
    jobs = {}
    for job, user, qos, tres in (line.split("|")[:4] for line in running.splitlines()):
        held = set(re.findall(r"gres/(?:gpu|shard):([^=,]+)=", tres.lower()))
        if allowed.get(qos) and (forbidden := held - allowed[qos]):
            jobs[job] = f"job {job} of {user} holds {min(forbidden)}"
    if jobs:
        cause = "jobs hold cards of a type that their team may not use"
        remedy = f"Ask their owners to name a type, and let the jobs end, or run `scancel {' '.join(jobs)}`."
        yield Finding("team-type-escaped", (), cause, remedy, tuple(jobs.values()), "warning")
