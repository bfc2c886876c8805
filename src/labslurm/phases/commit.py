"""Recording a change that is in force, and saying how it has ended."""

from contextlib import suppress

from labslurm import slurm
from labslurm.checks.finding import INSTALL, refuse_faults
from labslurm.checks.queue import check_some_job_can_run
from labslurm.engine.change import Change, Outcome, Proposal
from labslurm.engine.contact import save_record
from labslurm.engine.context import author, now
from labslurm.errors import LabslurmError
from labslurm.hostlist import fold
from labslurm.slurm.controller import check_room
from labslurm.slurm.failed_jobs import BY_THE_CLUSTER, describe_failed, read_failed
from labslurm.slurm.registration import read_settled_state


def is_new_generation(proposal: Proposal) -> bool:
    """Otherwise the run only repairs, and there is no earlier state to go back to."""
    plan = proposal.plan
    changes = (plan.switch, plan.hardware, plan.added, plan.removed, plan.renamed, plan.settings, plan.turned_off)
    return any(changes) or proposal.target.record.files != proposal.situation.record.files


def commit_generation(ctx: Change) -> None:
    plan = ctx.plan
    ctx.record = ctx.record.with_hosts(plan.behind, behind=True)
    if is_new_generation(ctx.proposal):
        changes = (
            *([str(plan.switch)] if plan.switch else ()),
            *([f"added {fold(plan.added)}"] if plan.added else ()),
            *([f"removed {fold(plan.removed)}"] if plan.removed else ()),
            *(f"renamed {old} to {new}" for old, new in plan.renamed.items()),
            *([f"moved the controller to {ctx.record.controller}"] if ctx.options.moves_controller else ()),
            *(f"{name}: {line}" for name, lines in plan.hardware.items() for line in lines),
            *plan.settings,
            *(f"no longer {text}" for text in plan.turned_off),
        )
        ctx.record = ctx.record.with_generation(now(), author(), ctx.options.command, changes)
    save_record(ctx, ctx.record.controller, ctx.record)


def failed_meanwhile(ctx: Change) -> dict[str, str]:
    with suppress(LabslurmError):  # It must not hide the error that is being reported.
        if ctx.failed_before is not None and not ctx.pool.stopped():
            return {job: state for job, state in read_failed(ctx.controller).items() if job not in ctx.failed_before}
    return {}


def finish(ctx: Change) -> None:
    """Success means that a job can run, also where there was nothing to do."""
    controller, previous, record = ctx.controller, ctx.contact.record, ctx.record
    for line in describe_failed({job: it for job, it in failed_meanwhile(ctx).items() if it in BY_THE_CLUSTER}):
        ctx.report.warn(line)
    state, partitions = read_settled_state(controller), slurm.read_partitions(controller)
    stuck = slurm.read_stuck(controller) if any(job.state == "COMPLETING" for job in state.jobs) else ()
    findings = [
        *check_room(controller, record.layout.state_dir),
        *check_some_job_can_run(state, partitions, stuck, INSTALL),
    ]
    refuse_faults(findings, f"no job can run; {'the change stays in force' if ctx.has_work else 'nothing was changed'}")
    for feature in ctx.features:
        feature.act("finished", ctx)
    is_first = not any(host.verified for host in previous.hosts.values()) and len(previous.generations) <= 1
    cluster = ctx.proposal.target.cluster
    ctx.outcome = Outcome(ctx.has_work, is_first, record, cluster, state, ctx.tests, tuple(ctx.notes))
