"""Making the nodes' jobs and a restored queue agree, before slurmctld may act on either."""

from collections.abc import Collection

from labslurm.cluster.backup import Manifest
from labslurm.cluster.record import Record
from labslurm.engine.context import Context
from labslurm.engine.drains import StillBusy
from labslurm.errors import LabslurmError
from labslurm.hostlist import expand, fold
from labslurm.plan import recovery
from labslurm.plan.recovery import Present, Queued
from labslurm.polling import poll
from labslurm.slurm.first_start import slurmctld_under
from labslurm.transport.scripts import run_script
from labslurm.transport.session import Session

_QUEUE = ("squeue", "--all", "--noheader", "--Format", ",".join(f"{name}:|" for name in recovery.QUEUE_FIELDS))


def jobs_on(session: Session) -> dict[int, str | None]:
    return {int(id): owner for id, owner in run_script(session, "node_jobs", {"action": "present"}, 120).items()}


def clear_nodes(ctx: Context, nodes: Collection[str], surviving: Collection[int], patience: float | None) -> None:
    """Leave only the surviving jobs there. Without `patience` the others are killed; else they are waited for."""
    present: Present = ctx.pool.each(nodes, jobs_on)

    def quiet() -> bool:
        nonlocal present
        present = ctx.pool.each(nodes, jobs_on)
        phase.detail(", ".join(recovery.in_the_way(present, surviving)[:3]))
        return not recovery.in_the_way(present, surviving)

    if patience is not None and recovery.in_the_way(present, surviving):
        with ctx.report.phase("Waiting for the jobs that the restored controller would end") as phase:
            if not poll(quiet, patience, longest_pause=5):
                raise StillBusy(
                    f"jobs that slurmctld would end still run after {patience:.0f} s, so it has not been started",
                    "Run the same command again, later or with a longer --wait-limit. --kill-unknown-jobs ends them.",
                    recovery.in_the_way(present, surviving)[:10],
                )
    for job in recovery.in_the_way(present, surviving):
        ctx.report.warn(f"killing {job}")
    # What is left of a job that has ended would try for ever to report, perhaps to an address that is gone.
    ending = {node: ids for node, jobs in present.items() if (ids := [id for id in jobs if id not in surviving])}
    left = ctx.pool.each(ending, lambda it: run_script(it, "node_jobs", {"action": "end", "ids": ending[it.name]}, 120))
    if stuck := [node for node, ids in left.items() if ids]:
        raise LabslurmError(f"{fold(stuck)}: a job's processes do not end", "Reboot it, then run this again.")


def reconcile_queue(
    ctx: Context, record: Record, manifest: Manifest, nodes: Collection[str], surviving: Collection[int]
) -> None:
    controller = ctx.pool[record.controller]
    request = {"action": "logged", "log": f"{record.layout.log_dir}/slurmd.log", "since": manifest.time}
    logged = ctx.pool.each(nodes, lambda session: run_script(session, "node_jobs", request, 600))
    ran = {id for ids in logged.values() for id in ids}
    held, cancelled = list[str](), list[str]()
    # slurmctld keeps the next job id in its state, and forgets that the partitions were down.
    closed = recovery.closed_conf(record.files["slurm.conf"], max({manifest.next_job_id, *ran}))
    starting = slurmctld_under(controller, record, closed, "slurmctld does not start from the backup's state")
    with ctx.report.phase("Going through the restored queue"), starting:
        rows = [line.split("|") for line in controller.check_output(*_QUEUE).splitlines()]
        queue = [Queued(int(row[0]), row[1], row[2], tuple(expand(row[3])) if row[3] else ()) for row in rows]
        for job in recovery.overtaken(queue, manifest, ran, surviving, nodes):
            (held if _hold(controller, job) else cancelled).append(job.name.partition("_[")[0])
    if held:
        ctx.report.warn(
            f"these jobs have run since the backup, or may have, and are held so that they do not run twice: "
            f"{', '.join(held)}. Their owners can `scancel` them, or `scontrol release` them to run again"
        )
    if cancelled:
        ctx.report.warn(
            f"these jobs have ended since the backup, and are recorded as cancelled: {', '.join(cancelled)}"
        )


def _hold(controller: Session, job: Queued) -> bool:
    """False for a job that cannot be queued again, such as an interactive one."""
    name = job.name.partition("_[")[0]
    if job.state in recovery.STARTED and controller.run("scontrol", "requeuehold", name).ok:
        return True
    # A node that has registered meanwhile may have had the job requeued, or ended, already.
    if controller.run("squeue", "--all", "--noheader", f"--jobs={name}", "--states=PENDING,COMPLETING").stdout.strip():
        return controller.run("scontrol", "uhold", name).ok or job.state not in recovery.STARTED
    controller.run("scancel", name)
    return False
