"""A state or spool folder that has been deleted. Made again, it is empty, and that fixes nothing."""

from collections.abc import Iterator, Mapping

from labslurm.checks.finding import Finding
from labslurm.facts.slurm import OUR_REASON
from labslurm.hostlist import fold
from labslurm.plan.restarts import loaded_name
from labslurm.plan.situation import Situation
from labslurm.plan.stamps import Observed

SPOOL_LOST = f"{OUR_REASON}its spool folder was deleted under running jobs"


def _is_lost(observed: Observed | None, daemon: str, folder: str) -> bool:
    return observed is not None and loaded_name(daemon) in observed.stamps and folder not in observed.fingerprints


def check_state_folder(situation: Situation, observed: Mapping[str, Observed]) -> Iterator[Finding]:
    record, name = situation.record, situation.controller
    folder = record.layout.state_dir
    if not record.installed or record.restoring or not _is_lost(observed.get(name), "slurmctld", folder):
        return
    busy = [host for host, facts in situation.facts.items() if facts.job_steps]
    wait = f"wait until the jobs on {fold(busy)} have ended, since an empty queue ends them, and then " if busy else ""
    yield Finding(
        "state-lost",
        (name,),
        f"{folder} is gone, and with it the saved queue and the scripts of all waiting jobs",
        "Bring back a backup's queue with `labslurm restore FILE`; backups are in /var/backups/labslurm. "
        f"Or go on without: {wait}run `install -d -o slurm {folder}` there, and `labslurm install`.",
        tuple(map(str, situation.slurm.jobs[:20])) if situation.slurm else (),
    )


def untracked_nodes(situation: Situation, observed: Mapping[str, Observed]) -> tuple[str, ...]:
    """The nodes with jobs that slurmd cannot reach. Once the folder is back, only the drain's reason tells."""
    record, states = situation.record, situation.slurm.nodes if situation.slurm else {}
    return tuple(
        name
        for name in record.nodes
        if name in situation.facts and situation.facts[name].job_steps
        if _is_lost(observed.get(name), "slurmd", record.layout.spool_dir)
        or (name in states and states[name].reason == SPOOL_LOST)
    )


def check_spool(untracked: tuple[str, ...]) -> Iterator[Finding]:
    if untracked:
        yield Finding(
            "spool-lost",
            untracked,
            "its spool folder was deleted, so Slurm cannot signal its running jobs, and may give their cards away",
            "Run `labslurm install`. It keeps the node drained, until a run at which those jobs have ended.",
            severity="warning",
        )
