"""What an interrupted run has left for the next change to finish."""

from collections.abc import Iterator

from labslurm.checks.finding import Finding
from labslurm.cluster.upgrades import upgrades_of
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task

RENAMING, NO_TIMEOUT = "renaming", "slurmd_timeout"  # stamps on the controller


def unfinished_tasks(situation: Situation, host: str) -> Iterator[Task]:
    if host != situation.controller:
        return
    stamped = situation.facts[host].stamped
    if situation.record.rotation:
        yield Task(host, "key_rotation", fault="a rotate-key was interrupted, and is finished first", stage="own")
    if RENAMING in stamped:
        fault = "releases the jobs that an interrupted run held for a new name"
        yield Task(host, RENAMING, fault=fault, stage="own", undoes=True)
    if NO_TIMEOUT in stamped and not _waited_for(situation):
        yield Task(host, NO_TIMEOUT, fault="an interrupted run left SlurmdTimeout at 0", stage="own", undoes=True)


def check_timeout(situation: Situation) -> Iterator[Finding]:
    controller = situation.facts.get(situation.controller)
    if controller and NO_TIMEOUT in controller.stamped and (names := _waited_for(situation)):
        cause = "it has jobs and may have missed a change, so SlurmdTimeout stays 0 and no dead node is noticed"
        remedy = "Run `labslurm install` when it is back. If it is dead, set it to State=DOWN with scontrol first."
        yield Finding("slurmd-timeout-off", names, cause, remedy, severity="warning")


def _waited_for(situation: Situation) -> tuple[str, ...]:
    """The nodes that this run cannot bring up to date, and whose jobs the timeout could kill."""
    away = [name for name in situation.record.nodes if name not in situation.facts]
    return tuple(name for name in away if situation.slurm is None or situation.slurm.jobs_on([name]))


def check_upgrade_finished(situation: Situation) -> Iterator[Finding]:
    if underway := upgrades_of(situation.record).underway:
        yield Finding(
            "upgrade-unfinished",
            tuple(situation.record.hosts),
            f"the upgrade to Slurm {underway.build.version} was interrupted, or failed",
            "Run `labslurm upgrade --yes`, which finishes it.",
            (f"The backup from before it is {underway.backup} on the controller.",),
        )
