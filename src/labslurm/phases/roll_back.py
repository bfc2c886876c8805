"""What follows a change that has failed."""

from dataclasses import replace

from labslurm.checks.finding import refuse_faults
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.record import Record
from labslurm.cluster.share_partitions import retired_partitions
from labslurm.engine.change import Change
from labslurm.engine.contact import save_record
from labslurm.engine.gather import gather_situation
from labslurm.engine.workflow import features_at
from labslurm.errors import LabslurmError
from labslurm.hostlist import fold
from labslurm.phases.commit import commit_generation, failed_meanwhile, is_new_generation
from labslurm.phases.daemons import restore_slurmd_timeout
from labslurm.phases.planning import plan_towards
from labslurm.phases.prepare import prepare_hosts
from labslurm.phases.removal import take_out
from labslurm.phases.renaming import release_renamed_jobs
from labslurm.phases.run_test_jobs import verify_and_resume
from labslurm.phases.switch import configure_hosts, drain_nodes, restart_daemons
from labslurm.render.slurm import with_partitions
from labslurm.slurm.failed_jobs import describe_failed
from labslurm.transport.unexpected import unexpected_errors

# The configuration comes first here, since it is what harms jobs.
_GOING_BACK = (
    drain_nodes, configure_hosts, features_at("configured"), restart_daemons, features_at("started"),
    release_renamed_jobs, restore_slurmd_timeout, prepare_hosts, commit_generation,
)  # fmt: skip


class RolledBack(LabslurmError):
    """The change failed, and was undone."""


def stop(ctx: Change, error: LabslurmError) -> LabslurmError:
    error.evidence += tuple(describe_failed(failed_meanwhile(ctx)))
    return error


def roll_back(ctx: Change, error: LabslurmError) -> LabslurmError:
    previous, agreed = ctx.contact.record, ctx.agreed
    # The earlier generation knows a renamed host by a name that the inventory no longer has.
    can_go_back = previous.installed and is_new_generation(agreed) and not agreed.plan.renamed
    if not (can_go_back and ctx.options.roll_back) or ctx.pool.stopped():
        return stop(ctx, error)
    ctx.report.warn(f"{error.cause}. Going back to generation {previous.generations[-1].number}.")
    # One that has dropped out may have the new files, and stays drained until a run has put them right.
    lost = [name for name in agreed.situation.facts if name in previous.hosts and not ctx.pool[name].alive]
    try:
        with unexpected_errors(ctx.pool.log):
            _go_back(ctx, keeping_shares(previous.with_hosts(lost, behind=True), agreed.target.record))
    except LabslurmError as second:
        evidence = (*error.evidence, f"Going back failed too: {second.cause}", *second.evidence)
        return stop(ctx, LabslurmError(error.cause, "Fix both, then run `labslurm install`.", evidence))
    but = f", but {fold(lost)} is behind" if lost else ""
    if failed := failed_meanwhile(ctx):
        cause = f"{error.cause} (the settings are as they were before{but}, and users' jobs have failed meanwhile)"
        return RolledBack(cause, error.remedy, (*error.evidence, *describe_failed(failed)))
    return RolledBack(f"{error.cause} (the cluster is as it was before{but})", error.remedy, error.evidence)


def _go_back(ctx: Change, previous: Record) -> None:
    plan, in_doubt = ctx.agreed.plan, ctx.agreed.target.in_doubt
    ctx.options = replace(ctx.options, remove=frozenset(), full=False, resume=False, switch=None)
    ctx.options = replace(ctx.options, accept_fewer_gpus=True, wait_seconds=60)
    take_out(ctx, previous, plan.added)
    save_record(ctx, ctx.contact.controller, previous)
    situation = gather_situation(ctx, ctx.contact, previous.config, previous, {*ctx.options.skip, *plan.added})
    ctx.propose(plan_towards(ctx, situation, ctx.options, previous, in_doubt.union(plan.hardware)))
    refuse_faults(ctx.plan.findings, "the new configuration stays")
    for phase in _GOING_BACK:
        phase(ctx)
    ctx.touched = set()
    verify_and_resume(ctx)


def keeping_shares(previous: Record, failed: Record) -> Record:
    """Jobs may have been submitted to the share partitions of a change that failed, and would end with them."""
    new = sorted(set(failed.share_partitions) - set(previous.share_partitions))
    text = with_partitions(previous.files["slurm.conf"], retired_partitions(new, cluster_of(previous).partitions))
    shares = tuple(sorted({*previous.share_partitions, *new}))
    return previous.but(files={**previous.files, "slurm.conf": text}, share_partitions=shares)
