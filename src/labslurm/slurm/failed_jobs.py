"""Users' jobs that failed while a change was under way."""

from collections.abc import Mapping

from labslurm import slurm
from labslurm.slurm.reservation import RESERVATION
from labslurm.transport.session import Session

# A job that ends like this cannot have done it to itself.
BY_THE_CLUSTER = ("NODE_FAIL", "BOOT_FAIL")
_SHOW = ("squeue", "--all", "--array", "--noheader", f"--states=FAILED,{','.join(BY_THE_CLUSTER)}")
_LISTED = 20


def read_failed(controller: Session) -> dict[str, str]:
    """The state of each, for as long as slurmctld remembers it, which is five minutes by default."""
    listing = controller.run(*_SHOW, "--format=%i|%u|%T|%j").stdout if slurm.answers(controller) else ""
    rows = (line.split("|", 3) for line in listing.splitlines() if line.count("|") >= 3)
    return {f"job {job} of {user}": state for job, user, state, name in rows if name != RESERVATION}


def describe_failed(jobs: Mapping[str, str]) -> list[str]:
    lines = [f"{job} ended as {state} during this change" for job, state in jobs.items()]
    return lines[:_LISTED] + [f"and {len(lines) - _LISTED} more: `squeue -t F,NF` lists them"] * (len(lines) > _LISTED)
